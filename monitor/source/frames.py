"""Makes a batch of a pandas DataFrame, for files and the Python API."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.config.data import Columns, Labels
from monitor.domain.batch import Batch
from monitor.domain.sample import Sample
from monitor.domain.slices import Crosses
from monitor.errors import InputError
from monitor.source.collector import Collector
from monitor.source.features import feature_column, key_column
from monitor.source.projection import Projection
from monitor.source.series import add_columns, column_names, factorize, key_values, numbers_in
from monitor.source.times import read_times, unreadable_time


def batch_from_frame(
    frame: pd.DataFrame,
    monitor_columns: Columns,
    slice_by: Sequence[str],
    labels: Labels,
    *,
    keep_ids: bool = False,
    keep_days: bool = False,
    timezone: str = "UTC",
    crosses: Crosses | None = None,
) -> Batch:
    """All of the frame's rows as one window. The frame is not changed.

    The time column is read only for `keep_days`. Days are then cut in `timezone`, which is also
    the zone of times that have none.
    """
    frame = with_plain_names(frame)
    names = list(frame.columns)
    projection = Projection(monitor_columns, tuple(slice_by), names, keep_ids, keep_days, crosses)
    collector = Collector(projection, labels)
    days = None
    if keep_days and len(frame):
        dates = _dates(frame[projection.time], ZoneInfo(timezone)).view(np.int64)
        days = dates - dates.min()
    add_columns(collector, projection, [frame[name] for name in column_names(projection)], days)
    return collector.finish(days=1 if days is None else int(days.max()) + 1)


def sample_from_frame(
    frame: pd.DataFrame, columns: Columns, slice_by: Sequence[str], days: NDArray[np.int64]
) -> Sample:
    """All of the frame's rows, each with its day."""
    frame = with_plain_names(frame)
    names = list(frame.columns)
    projection = Projection(columns, tuple(slice_by), names, keep_ids=False, keep_days=False)
    scores = numbers_in(frame[projection.numbers[0]])

    def values(name: str) -> list[Any]:
        own: list[Any] = key_values(frame[name]).tolist()
        return own

    return Sample(
        np.where(np.isfinite(scores), scores, np.nan),
        np.ones(len(frame)),
        days,
        {name: key_column(values(own)) for name, own in projection.named_keys.items()},
        {name: feature_column(values(own)) for name, own in projection.features.items()},
    )


def with_plain_names(frame: pd.DataFrame) -> pd.DataFrame:
    """Names as text. A column that a join has repeated, with the same values, is kept once."""
    names = [str(name) for name in frame.columns]
    kept = [
        at
        for at, first in enumerate(map(names.index, names))
        if at == first or not frame.iloc[:, at].equals(frame.iloc[:, first])
    ]
    frame = frame.set_axis(names, axis="columns")
    return frame if len(kept) == len(names) else frame.iloc[:, kept]


def _dates(column: pd.Series, zone: ZoneInfo) -> NDArray[np.datetime64]:
    """Each row's local date."""
    if column.hasnans:
        empty = np.flatnonzero(column.isna())
        raise InputError(
            f"columns.time: {column.name!r} is empty in some rows: {len(empty):,}, from row "
            f"{empty[0] + 1:,}. Fill them in, or remove them if they are notes or units."
        )
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        column = column.dt.tz_convert(zone).dt.tz_localize(None)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "M":
        return np.asarray(column).astype("datetime64[D]")
    positions, values = factorize(column)
    written = values.tolist()
    times = [t or _refuse(value) for t, value in zip(read_times(written), written, strict=True)]
    local = [t.astimezone(zone) if isinstance(t, datetime) and t.tzinfo else t for t in times]
    ordinals = np.array([time.toordinal() for time in local])
    dates: NDArray[np.datetime64] = np.datetime64("0000-12-31") + ordinals[positions]
    return dates


def _refuse(value: Any) -> NoReturn:
    raise unreadable_time(value)
