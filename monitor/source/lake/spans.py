"""The dates that a file's rows lie between: from its folder, its footer, or else its times."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from datetime import date, datetime
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from monitor.errors import InputError
from monitor.source.column_names import matches
from monitor.source.files.file import File
from monitor.source.files.reader import Wanted, read_table, readable
from monitor.source.lake.partitions import ANY_TIME, Span
from monitor.source.times import read_time
from monitor.threads import in_background

# Object storage takes tens of milliseconds to answer, however little is asked.
_AT_ONCE = 8


def spans_of(time: str, files: Sequence[File]) -> list[Span | InputError | None]:
    def span_or_fault(file: File) -> Span | InputError | None:
        try:
            return _span(time, file)
        except InputError as fault:
            return fault

    if len(files) < _AT_ONCE or files[0].filesystem.type_name == "local":
        return list(map(span_or_fault, files))
    shares = [map(span_or_fault, files[first::_AT_ONCE]) for first in range(_AT_ONCE)]
    outcomes: list[Future[list[Any]]] = [
        in_background("source", partial(list, share)) for share in shares
    ]
    wait(outcomes)
    return [outcomes[at % _AT_ONCE].result()[at // _AT_ONCE] for at in range(len(files))]


@lru_cache(100_000)
def _span(time: str, file: File) -> Span | None:
    if found := matches(time, [key for key, _ in file.partition]):
        ends = [value] if (value := file.partition[found[0]][1]) else []
    else:
        ends = _from_footer(time, file) or _from_rows(time, file)
    if not ends:
        return None
    try:
        dates = [_day(read_time(each)) for each in ends]
    except InputError:
        return ANY_TIME
    # Between the ends of a column that mixes forms or units lie times of any date.
    is_mixed = len({_form(each) for each in ends}) > 1
    is_placeholder = not all(1900 <= each.year < 3000 for each in dates)
    return ANY_TIME if is_mixed or is_placeholder else Span(min(dates), max(dates))


def _from_footer(time: str, file: File) -> list[Any]:
    with readable(file):
        if not file.is_parquet:
            return []
        with file.open() as opened:
            footer = pq.read_metadata(opened)
    found = matches(time, [column.path for column in footer.schema])
    groups = map(footer.row_group, range(footer.num_row_groups * len(found[:1])))
    known = [group.column(found[0]).statistics for group in groups if group.num_rows]
    try:
        has_all = all(each and each.has_min_max for each in known)
        return [end for each in known for end in (each.min, each.max)] if has_all else []
    except (OverflowError, ValueError):
        return [ANY_TIME]


def _from_rows(time: str, file: File) -> list[Any]:
    times = read_table(file, Wanted((time,), time=time))[time]
    if pa.types.is_dictionary(times.type):
        times = times.cast(times.type.value_type)
    try:
        return [end for end in pc.min_max(times).as_py().values() if end is not None]
    except (OverflowError, ValueError, pa.ArrowNotImplementedError):
        return [ANY_TIME] * (times.null_count < len(times))


def _day(time: date) -> date:
    return time.date() if isinstance(time, datetime) else time


def _form(value: Any) -> int:
    """0 for a date or a time, and otherwise the digits of a number, which give its unit."""
    text = str(value)
    return 0 if text[4:5] == "-" else len(text.partition(".")[0])
