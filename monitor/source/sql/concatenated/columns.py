"""How a column's values are written as tokens, for the database to concatenate.

A usual value has a token that stands for it exactly. Any other leaves a mark, and comes beside the
tokens as the object that the driver would have made of it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.source.sql.terms import Expression, constant
from monitor.source.values import NULL, numbers_of

COMMA, NUL = b",", b"\0"
# No UTF-8 holds these bytes.
ODD_TEXT, NULL_TEXT = b"\xfe", b"\xff"
ODD_INTEGER, NULL_INTEGER = 0, 1

# Printing a double is slow, and in SQLite it loses digits. But one in the eight binades below
# 2 ** top, times 2 ** (63 - top), is a 64-bit multiple of 8, whose last bits can tell the top.
_TOPS = (0, -8, 8, -16, 16, -24, -32, -40)
_UNITS = np.ldexp(1.0, np.array(_TOPS) - 63)

Spelling = tuple[Expression, Expression]
"""A condition, and the token of a value that meets it."""


@dataclass(frozen=True)
class Column:
    value: Expression
    spellings: Sequence[Spelling] = ()
    is_text: bool = False
    """Otherwise its tokens are integers."""

    def token(self, note: Expression | None = None) -> Expression:
        """`note` is evaluated for each odd value, and gives NULL."""
        odd, null = (
            map(byte_literal, (ODD_TEXT, NULL_TEXT))
            if self.is_text
            else map(constant, (ODD_INTEGER, NULL_INTEGER))
        )
        rest = odd if note is None else sa.func.coalesce(note, odd)
        return sa.case(*self.spellings, (self.value.is_(None), null), else_=rest)


class Concatenated(NamedTuple):
    """A column of one piece: its tokens between separators, and its odd values in their order."""

    tokens: bytes
    separator: bytes
    odd: list[Any]


class Garbled(Exception):
    """The tokens do not match the rows: they were cut short, or a value holds the separator."""


def double_spellings(value: Expression, integer: Any) -> list[Spelling]:
    """`integer` is the database's type of 64 bits."""
    spellings: list[Spelling] = []
    for tag, top in enumerate(_TOPS):
        # As parameters, since SQLite may misread the last digit of a literal.
        low, high, scale = 2.0 ** (top - 8), math.nextafter(2.0**top, 0), 2.0 ** (63 - top)
        is_in_band = value.between(low, high) | value.between(-high, -low)
        spellings.append((is_in_band, sa.cast(value * scale, integer) + constant(tag)))
    return spellings


def doubles_from(tokens: NDArray[np.int64], odd: list[Any]) -> Floats:
    doubles: Floats = (tokens & ~7) * _UNITS[tokens & 7]
    doubles[tokens == NULL_INTEGER] = NULL
    doubles[odd_rows(tokens == ODD_INTEGER, odd)] = numbers_of(odd)
    return doubles


def is_own_token(integer: Expression) -> Expression:
    return integer.between(constant(NULL_INTEGER + 1), constant(2**63 - 1))


def odd_rows(is_marked: NDArray[np.bool_], odd: list[Any]) -> NDArray[np.intp]:
    if len(rows := np.flatnonzero(is_marked)) != len(odd):
        raise Garbled
    return rows


def byte_literal(value: bytes) -> Expression:
    return sa.literal_column(f"x'{value.hex()}'")
