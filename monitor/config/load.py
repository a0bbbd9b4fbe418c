"""A config file to a checked `Config`, or to one error that lists every fault."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import SecretStr, TypeAdapter, ValidationError

from monitor import redact
from monitor.config.checks import Sound, cross_check
from monitor.config.document import Node, read_document
from monitor.config.faults import Fault, KeyPath
from monitor.config.interpret import UNREADABLE, Interpreter
from monitor.config.model import Config, Monitor
from monitor.config.receivers import Receiver
from monitor.config.section import Section
from monitor.errors import InputError

_MOST_FAULTS_LISTED = 100
_RELATIVE_DATABASE = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///(file:)?+)(~/)?([^/:?].*)", re.S)
_NUMBER = "write a plain number, such as 0.25"
_DATE = "write a date as YYYY-MM-DD"
_WORDING = {
    "missing": "is required",
    "float_parsing": _NUMBER,
    "finite_number": _NUMBER,
    "int_parsing": "write a whole number",
    "bool_parsing": "write true or false",
    "date_from_datetime_parsing": _DATE,
    "date_from_datetime_inexact": _DATE,
    "byte_size": "write a size, such as 500MB or 2GB",
    "byte_size_unit": "write a size, such as 500MB or 2GB",
    "too_long": "has {actual_length} entries; the limit is {max_length}",
    "too_short": "needs at least {min_length}",
    "value_error": "{error}",
}


def load_config(path: Path) -> Config:
    """Read and check a config. Its relative paths come back absolute. Raises InputError."""
    document, folder = read_document(path), path.absolute().parent
    interpreter = Interpreter(folder)
    data = interpreter.read(document, Config)
    faults = interpreter.faults
    try:
        config = Config.model_validate(data)
    except ValidationError as error:
        faults += _model_faults(error, data)
        if isinstance(data, dict):
            faults += cross_check(
                _sound_keys(Config, data),
                _each_sound(Monitor, data.get("monitors")),
                _each_sound(Receiver, data.get("receivers")),
            )
        raise _refusal(path, document, faults) from None
    faults += cross_check(
        dict(config), [*map(dict, config.monitors)], [*map(dict, config.receivers)]
    )
    if faults:
        raise _refusal(path, document, faults)
    return _with_absolute_databases(config, folder).loaded_from(path)


def _model_faults(error: ValidationError, data: Any) -> Iterator[Fault]:
    details = [(_key_path(each["loc"], data, each["type"]), each) for each in error.errors()]
    parents = {path[:length] for path, _ in details for length in range(len(path))}
    for path, detail in details:
        kind = detail["type"]
        # Shapes and words were checked on reading: these come from the other side of a union.
        other_side = kind in ("string_type", "literal_error")
        emptied_by_faults = kind == "too_short" and path in parents
        if not (detail["input"] is UNREADABLE or other_side or emptied_by_faults):
            wording = _WORDING.get(kind, "").format_map(detail.get("ctx", {}))
            yield Fault(path, wording or re.sub(r"^\w+ should", "must", detail["msg"]))


def _key_path(location: KeyPath, data: Any, kind: str) -> KeyPath:
    """Pydantic's location, without the names that it gives to the members of a union."""
    path = []
    for step in location:
        if isinstance(data, list) or (isinstance(data, dict) and step in data):
            path.append(step)
            data = data[step]  # type: ignore[index]
    return (*path, location[-1]) if kind == "missing" else tuple(path)


def _each_sound(section: type[Section], items: Any) -> list[Sound]:
    return [_sound_keys(section, item) if isinstance(item, dict) else {} for item in items or ()]


def _sound_keys(section: type[Section], data: dict[str, Any]) -> Sound:
    sound = {}
    for key, field in section.model_fields.items():
        if key in data:
            with suppress(ValidationError):
                sound[key] = _adapter(section, key).validate_python(data[key])
        elif not field.is_required():
            sound[key] = field.get_default(call_default_factory=True)
    return sound


@cache
def _adapter(section: type[Section], key: str) -> TypeAdapter[Any]:
    return TypeAdapter(section.model_fields[key].rebuild_annotation())


def _refusal(path: Path, document: Node, faults: list[Fault]) -> InputError:
    located = sorted({(document.line_of(fault.path), str(fault)) for fault in faults})
    lines = [f"{path} has {len(located)} {'fault' if len(located) == 1 else 'faults'}:"]
    lines += [f"  line {line}: {text}" for line, text in located[:_MOST_FAULTS_LISTED]]
    if len(located) > _MOST_FAULTS_LISTED:
        lines.append(f"  and {len(located) - _MOST_FAULTS_LISTED} more")
    return InputError(redact.scrub("\n".join(lines)))


def _with_absolute_databases(config: Config, folder: Path) -> Config:
    def moved(monitor: Monitor) -> Monitor:
        source = monitor.source.model_copy(update={"url": _absolute(monitor.source.url, folder)})
        return monitor.model_copy(update={"source": source})

    monitors = tuple(map(moved, config.monitors))
    return config.model_copy(
        update={"monitors": monitors, "store": _absolute(config.store, folder)}
    )


def _absolute(url: SecretStr, folder: Path) -> SecretStr:
    return SecretStr(absolute_database_url(url.get_secret_value(), folder))


def absolute_database_url(url: str, folder: Path) -> str:
    """The URL, with any relative path to a database file taken from this folder."""
    if not (match := _RELATIVE_DATABASE.fullmatch(url)):
        return url
    start, is_uri, in_home, rest = match.groups()
    base = (Path.home() if in_home else folder).as_posix().rstrip("/")
    # SQLAlchemy decodes the path, and SQLite decodes a `file:` URI once more.
    for _ in range(2 if is_uri else 1):
        base = re.sub(r"[%?#]", lambda special: quote(special[0]), base)
    return f"{start}{base}/{rest}"
