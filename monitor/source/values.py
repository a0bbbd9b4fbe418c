"""Turns values, as databases and files give them, into text and numbers that agree."""

from collections.abc import Sequence
from datetime import UTC, datetime, time
from decimal import Decimal
from hashlib import sha256
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from monitor import limits
from monitor.domain.batch import Floats

# The reason why a number is missing travels in the spare bits of a NaN, so that it needs no
# array of its own.
NULL, UNREADABLE = np.array([0x7FF8_0000_0000_0001, 0x7FF8_0000_0000_0002]).view(np.float64)

# Far above any real weight, and low enough that sums of its powers stay finite.
HEAVIEST_WEIGHT = 1e30

ONE_NUMBER = (
    "If it lists a probability for each class, give the positive class's in a column of its own, "
    "as predict_proba(X)[:, 1] does."
)

_HASH_DIGITS = 12


def text_of(value: Any) -> str | None:
    """The one spelling of a slice value, label, version or id. NULL and NaN are None."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating | Decimal):
        number = Decimal(str(value))
        if number.is_nan():
            return None
        digits = f"{number:f}" if number else "0"
        return digits.rstrip("0").removesuffix(".") if "." in digits else digits
    if isinstance(value, datetime):
        plain = value.astimezone(UTC).replace(tzinfo=None) if value.tzinfo else value
        return str(plain.date() if plain.time() == time() else plain)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value)


def name_of(value: Any) -> str | None:
    """A value's text, in a form that any store and receiver can take. Distinct ones stay so."""
    if (text := text_of(value)) is None:
        return None
    if len(text) <= limits.VALUE_LENGTH and text.isprintable():
        return text
    encoded = text.replace("\0", r"\x00").encode(errors="backslashreplace")
    text = encoded.decode()
    if len(text) <= limits.VALUE_LENGTH:
        return text
    ending = f"…{sha256(encoded).hexdigest()[:_HASH_DIGITS]}"
    return text[: limits.VALUE_LENGTH - len(ending)] + ending


def trimmed_name_of(value: Any) -> str | None:
    """A label or version, in which surrounding space means nothing. A blank is None."""
    return name_of((text_of(value) or "").strip() or None)


def numbers_of(values: Sequence[Any] | NDArray[Any]) -> Floats:
    """Each value as a number, or as NULL or UNREADABLE."""
    try:
        numbers = np.fromiter(values, np.float64, len(values))
    except (TypeError, ValueError, OverflowError):
        return np.fromiter(map(_number_of, values), np.float64, len(values))
    missing = np.flatnonzero(np.isnan(numbers)).tolist()
    numbers[[row for row in missing if values[row] is None]] = NULL
    return numbers


def _number_of(value: Any) -> Any:
    if value is None or (isinstance(value, str | bytes) and not value.strip()):
        return NULL
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return UNREADABLE


def widen(numbers: NDArray[Any]) -> Floats:
    """Single- or half-precision numbers as the short decimals that they stand for.

    A plain cast turns 0.7 into 0.69999999, which a threshold of 0.7 would not flag. The order
    of the numbers is kept, and so are NULL and UNREADABLE.
    """
    if numbers.dtype == np.float16:
        distinct, positions = np.unique(numbers, return_inverse=True)
        return np.array([float(str(number)) for number in distinct])[positions]
    wide = numbers.astype(np.float64)
    for start in range(0, len(wide), 32_768):
        block = wide[start : start + 32_768]
        rows = np.flatnonzero(np.isfinite(block) & (block != 0))
        exact = block[rows]
        single = exact.astype(np.float32)
        scale = _POWERS_OF_TEN[np.clip(5 - np.floor(np.log10(np.abs(exact))), 0, 55).astype(int)]
        shortest = exact
        for more_digits in (1000, 100, 10, 1):
            decimal = np.rint(exact * (scale * more_digits)) / (scale * more_digits)
            shortest = np.where(decimal.astype(np.float32) == single, decimal, shortest)
        block[rows] = shortest
    return wide


_POWERS_OF_TEN = np.array([float(10**power) for power in range(56)])


def ids_of(values: Sequence[Any] | NDArray[Any]) -> NDArray[Any]:
    """Whole numbers as int64 where they all fit; else objects: whole numbers, text and None."""
    if set(map(type, values)) == {int} and max(map(abs, values)) < 2**63:
        return np.array(values, np.int64)
    return np.fromiter(map(_id_of, values), object, len(values))


def _id_of(value: Any) -> int | str | None:
    if type(value) is int:
        return value
    if isinstance(value, float | Decimal) and float(value).is_integer():
        return int(value)
    if isinstance(value, bytes) and not (value.isascii() and value.decode().isprintable()):
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
    return text_of(value)


def listed(values: Sequence[str], most: int = 12) -> str:
    """The first values, quoted and cut short, for a message."""
    shown = ", ".join(repr(value[:60]) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
