"""The base of every config section, and the rules that all sections share in a config file.

Those rules apply when validation is given the file's folder as its context. Values from Python
have no context, and are taken as they are.
"""

from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic.fields import FieldInfo

from monitor.config.faults import UNNAMED, choices, nearest
from monitor.config.values import BLANK, OFF, as_word
from monitor.domain.slices import unspell


class Section(BaseModel):
    """Refuses unknown keys. A field's docstring is its entry in the config reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
        validate_by_name=True,
        defer_build=True,
    )

    @classmethod
    def fields_by_key(cls) -> dict[str, FieldInfo]:
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @classmethod
    def how_to_write(cls, *words: str) -> str:
        pairs = f"`key: value` pairs from: {', '.join(cls.fields_by_key())}"
        return f"write {', or '.join([*words, pairs])}"

    @classmethod
    def as_meant(cls, written: dict[str, Any]) -> dict[str, Any]:
        """The keys that set something. An unknown key holds its fix, for pydantic to refuse."""
        fields, meant = cls.fields_by_key(), dict[str, Any]()
        for key, value in written.items():
            if key not in fields:
                # `{token: a,b}` makes a key with no value out of the tail of a secret.
                secret = value is BLANK and not nearest(key, fields)
                meant[UNNAMED if secret else key] = f"unknown key; {choices(key, fields)}"
                # Reading on as the likely key finds deeper faults, and spares a "missing" one.
                key = nearest(key, fields.keys() - written.keys()) or ""
            field, word = fields.get(key), as_word(value)
            if field and value not in (None, BLANK) and not (word in OFF and takes_off(field)):
                meant[key] = word if get_origin(field.annotation) is Literal else value
        return meant

    @model_validator(mode="before")
    @classmethod
    def _read_section(cls, written: Any, info: ValidationInfo) -> Any:
        if not info.context:
            return written
        if not isinstance(written, dict):
            raise ValueError(cls.how_to_write())
        return cls.as_meant(written)

    @field_validator("slice", mode="before", check_fields=False)
    @classmethod
    def _read_slice(cls, values: Any, info: ValidationInfo) -> Any:
        if not (info.context and isinstance(values, dict)):
            return values
        return {
            column: unspell(value) if isinstance(value, str) else None if value is BLANK else value
            for column, value in values.items()
        }


def takes_off(field: FieldInfo) -> bool:
    """Whether `off` unsets it: it is optional, and not text, in which `off` is just a word."""
    members = get_args(field.annotation)
    kinds = [get_args(kind)[0] if get_origin(kind) is Annotated else kind for kind in members]
    return NoneType in kinds and not any(text in kinds for text in (str, SecretStr, Path))
