"""A slice: the rows that share the values of some columns."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache

from monitor import limits

Cell = tuple[str | None, ...]
"""A value for every slice column, in order. SQL NULL is None."""

Crosses = tuple[tuple[str, ...], ...]
"""The columns of each."""

CLASS_COLUMN = "class"
"""In a multiclass monitor, the column that picks one class against the rest."""


class Slice(tuple[tuple[str, str | None], ...]):
    """(column, value) pairs in the order of `slice_by`. No pairs means overall."""

    @staticmethod
    @lru_cache(maxsize=2 * limits.SLICES)
    def of(columns: tuple[str, ...], values: Cell) -> "Slice":
        """The same object in window after window, so that its names are worked out once."""
        return Slice(zip(columns, values, strict=True))

    @staticmethod
    @lru_cache(maxsize=2 * limits.SLICES)
    def from_json(text: str) -> "Slice":
        pairs = json.loads(text)
        return Slice.of(tuple(pairs), tuple(pairs.values()))

    def to_json(self) -> str:
        return self._json

    @cached_property
    def _json(self) -> str:
        return json.dumps(dict(self))

    @cached_property
    def id(self) -> str:
        """A short, stable name that is safe in keys and URLs."""
        return hashlib.blake2b(self.to_json().encode(), digest_size=8).hexdigest()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple([column for column, _ in self])

    @cached_property
    def level(self) -> str:
        """`overall`, `segment`, `segment,channel` and so on."""
        return ",".join(self.columns) or "overall"

    def within(self, other: "Slice | Mapping[str, str | None]") -> bool:
        """Whether this slice has every value that the other one names."""
        pairs = other.items() if isinstance(other, Mapping) else other
        return all(pair in self for pair in pairs)

    def in_order(self, columns: Sequence[str]) -> "Slice":
        """With its pairs in the order of these columns, if it has no other column."""
        if len(self) < 2 or self.columns == columns or not set(self.columns) <= set(columns):
            return self
        return Slice(sorted(self, key=lambda pair: columns.index(pair[0])))

    def sort_key(self) -> tuple[int, tuple[str, ...], list[tuple[bool, str]]]:
        """Overall first, then each column, then the cross; NULL last."""
        return len(self), self.columns, value_order(value for _, value in self)

    def __str__(self) -> str:
        return ", ".join(f"{column}={spell(value)}" for column, value in self) or "overall"


OVERALL = Slice()


def spell(value: str | None) -> str:
    """A readable, reversible and never empty spelling of a slice value.

    NULL is `(null)` and '' is `(empty)`. A value that starts with `(` gains a second one.
    """
    if value is None:
        return "(null)"
    if value == "":
        return "(empty)"
    return f"({value}" if value.startswith("(") else value


def unspell(text: str) -> str | None:
    """The value that `spell` wrote as this text."""
    if text == "(null)":
        return None
    if text == "(empty)":
        return ""
    return text[1:] if text.startswith("((") else text


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that they neither act nor hide."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def crosses_of(columns: Sequence[str], picked: Crosses | None) -> Crosses:
    """Each once, and in the order of the columns. With none picked, that of all the columns."""
    crosses = [columns] if picked is None else picked
    ordered = {tuple(name for name in columns if name in cross) for cross in crosses}
    return tuple(sorted(cross for cross in ordered if len(cross) > 1))


def value_order(values: Iterable[str | None]) -> list[tuple[bool, str]]:
    """A key that sorts NULL last."""
    return [(value is None, value or "") for value in values]
