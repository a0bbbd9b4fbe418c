"""Reads single time values: dates, times with or without a zone, ISO 8601 text and epochs."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from monitor.errors import InputError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EPOCH_SCALES = (1, 10**3, 10**6, 10**9)
"""Ticks in a second. A number's size tells its unit, since no two units overlap in EPOCH_RANGE."""
EPOCH_RANGE = (10**8, 10**10)
"""The seconds that are taken for a time: the years 1973 to 2286."""
COMPACT_DATES = (1900_00_00, 3000_00_00)

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NUMBER = re.compile(r"\d+(\.\d*)?")


def read_time(value: Any) -> date | datetime:
    """A date, or a time that has a zone only if the value gave one."""
    if isinstance(value, date):
        return value
    with suppress(ValueError, ArithmeticError):
        if isinstance(value, str) and _ISO_DATE.match(value):
            text = value.rstrip().upper().replace("UTC", "Z").replace(" Z", "Z")
            return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
        if _NUMBER.fullmatch(str(value)) or isinstance(value, float | Decimal):
            number = Decimal(str(value))
            if is_compact_date(number):
                return date.fromisoformat(str(int(number)))
            return EPOCH + timedelta(microseconds=int(number * 10**6 / _epoch_scale(number)))
    raise unreadable_time(value)


def is_compact_date(number: Any) -> bool:
    """Whether it is a date written as a number, such as 20260105."""
    return bool(COMPACT_DATES[0] < number < COMPACT_DATES[1])


def _epoch_scale(number: Any) -> int:
    for scale in EPOCH_SCALES:
        if EPOCH_RANGE[0] * scale <= number < EPOCH_RANGE[1] * scale:
            return scale
    raise unreadable_time(number)


def unreadable_time(value: Any) -> InputError:
    return InputError(
        f"columns.time holds {str(value)[:60]!r}, which cannot be read as a time. It takes dates, "
        "timestamps, text such as 2026-01-05 09:30:00+01:00, and seconds or milliseconds since "
        "1970. Mend such values in the file or table, or convert them in source.query."
    )
