"""Where in a DataFrame a drop in ROC-AUC lies."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from monitor.api.options import Options, When, labels_of, read_date, section
from monitor.config.data import Columns, Windows
from monitor.domain.periods import ALWAYS, DateRange
from monitor.domain.windows import Calendar, Period, Weekday, Window
from monitor.drift.causes.places import Place
from monitor.drift.causes.search import find_places
from monitor.errors import InputError
from monitor.measures.binning import bin_sample
from monitor.source.arguments import Arguments, as_frame
from monitor.source.column_names import find_column
from monitor.source.frame_times import FrameTimes
from monitor.source.labelled_frames import labelled_from_frame

Stretch = When | tuple[When, When]
"""The window that holds a date, or the days from a first to a last, both included."""


def explain(
    data: pd.DataFrame,
    *,
    reference: pd.DataFrame | Stretch | None = None,
    score: str,
    label: str,
    features: str | Sequence[str] = (),
    slice_by: str | Sequence[str] = (),
    weight: str | None = None,
    positive: object = None,
    negative: object = None,
    time: str | None = None,
    window: Stretch | None = None,
    period: Period = "week",
    starts: Weekday = "monday",
    timezone: str = "UTC",
) -> pd.DataFrame:
    """Where ROC-AUC fell from `reference` to `data`: a row for each place, best first.

    With `time` and `window`, only that stretch of `data` is explained. `reference` may then be
    another stretch of it, and by default is all the rows before the window.

    The columns are the fields of `rocwatch explain --format json`. It has no rows if the drop has
    no place. Raises InputError if the arguments or the data cannot be used.
    """
    if time is not None and window is not None:
        calendar = section(Windows, period=period, starts=starts, timezone=timezone).calendar
        data, reference = _split(as_frame("data", data), time, window, reference, calendar)
    elif time is not None or window is not None or not hasattr(reference, "columns"):
        raise InputError("Give either reference, as a DataFrame, or both time and window.")
    given: Options = {
        "reference": reference,
        "slice_by": slice_by,
        "weight": weight,
        "positive": positive,
        "negative": negative,
    }
    places = explain_rows(data, score, label, features, given)
    names = [each.name for each in fields(Place)]
    table = pd.DataFrame([place.record() for place in places], columns=names)
    return table.astype({"roc_auc": float, "baseline_roc_auc": float})


def explain_rows(data: Any, score: Any, label: Any, features: Any, options: Options) -> list[Place]:
    """The places behind `explain`, and behind `evaluate --feature`."""
    if isinstance(score, Mapping):
        raise InputError("A drop is explained for one class at a time: give that class's score.")
    frames = {"data": as_frame("data", data), "reference": options.get("reference")}
    features, slice_by = (
        Arguments(data).names(key, list(names) if isinstance(names, Mapping | pd.Index) else names)
        for key, names in (("features", features), ("slice_by", options.get("slice_by", ())))
    )
    if not (features or slice_by):
        raise InputError("features: name the columns to search.")
    columns = section(
        Columns,
        time="time",
        score=score,
        label=label,
        weight=options.get("weight"),
        features=features,
    )
    binned = []
    for key, frame in frames.items():
        frame = as_frame(key, frame)
        try:
            rows = bin_sample(labelled_from_frame(frame, columns, slice_by, labels_of(options)))
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        if not rows.has_both_classes:
            raise InputError(f"{key}: ROC-AUC needs scored rows of both classes.")
        binned.append([rows])
    return [found.place for found in find_places(binned[0], binned[1])]


def _split(
    frame: pd.DataFrame, time: str, window: Stretch, reference: Any, calendar: Calendar
) -> tuple[pd.DataFrame, pd.DataFrame]:
    name = find_column(str(time), "time", list(frame.columns))
    times = FrameTimes(frame[name], calendar.timezone)

    def rows(key: str, span: Window) -> pd.DataFrame:
        if not len(found := times.rows_in(span)):
            raise InputError(f"{key}: data has no rows in that time.")
        return frame.iloc[np.sort(found)]

    later = _span("window", window, calendar)
    if hasattr(reference, "columns"):
        return rows("window", later), reference
    earlier = Window(ALWAYS.start, later.start)
    if reference is not None:
        earlier = _span("reference", reference, calendar)
    if earlier.start < later.end and later.start < earlier.end:
        raise InputError("reference: it overlaps the window.")
    return rows("window", later), rows("reference", earlier)


def _span(key: str, stretch: Stretch, calendar: Calendar) -> Window:
    if not isinstance(stretch, tuple | list):
        return calendar.window_of(read_date(key, stretch))
    if len(stretch) != 2:
        raise InputError(f"{key}: give one date, or a first and a last.")
    return DateRange(*(read_date(key, each) for each in stretch)).span(calendar)
