"""A monitor's rows in a DataFrame."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from monitor.config.model import Monitor
from monitor.domain.batch import Batch, Floats
from monitor.domain.binned import ClassRates, LabelledSample
from monitor.domain.sample import Sample
from monitor.domain.windows import Window
from monitor.errors import InputError, SourceUnavailable
from monitor.source.collector import Collector
from monitor.source.column_names import find_column
from monitor.source.frame_times import FrameTimes
from monitor.source.frames import sample_from_frame, with_plain_names
from monitor.source.labelled import classes_of, labelled
from monitor.source.labels import LabelRows
from monitor.source.projection import Projection
from monitor.source.series import add_columns, column_names, key_values, numbers_in
from monitor.source.values import trimmed_name_of


class FrameSource:
    """A `Source` that needs no database. Of `monitor.source`, nothing is read.

    Its samples are seeded, so that a replay gives the same result each time.
    """

    def __init__(self, frame: pd.DataFrame, monitor: Monitor) -> None:
        frame = with_plain_names(frame)
        names = list(frame.columns)
        self._projection = own = Projection.of(monitor, names)
        features = [find_column(name, "features", names) for name in monitor.columns.features]
        used = [*column_names(own), *features]
        self._frame, self._monitor = frame[list(dict.fromkeys(used))], monitor
        self.times = FrameTimes(frame[own.time], monitor.window.timezone)
        self._label_rows: LabelRows | None = None
        self._is_cancelled = False

    def probe(self) -> None:
        if self._is_cancelled:
            raise SourceUnavailable("Reading the source was cancelled.")

    def first_time(self) -> datetime | None:
        return self.times.first()

    def last_time(self, period: Window) -> datetime | None:
        return self.times.last(period)

    def expect(self, windows: Sequence[Window]) -> None:
        """A read touches only its own rows, so windows have no scan to share."""

    def read(self, window: Window, negative: str | None = None) -> Batch:
        own, rows = self._projection, self._rows(window)
        collector = Collector(own, self._monitor.labels)
        row_days = self.times.days_in(window) if own.keep_days else None
        add_columns(collector, own, [rows[name] for name in column_names(own)], row_days)
        days = len(self._monitor.window.calendar.midnights(window)) - 1
        return collector.finish(negative, days, self._all_labels)

    def sample(self, period: Window, wanted: int, expected: float) -> Sample:
        count = len(self.times.rows_in(period))
        rate = min(wanted / max(count, 1), 1.0)
        sample = self._sample(period, _draw(period, np.full(count, rate)))
        sample.weights[:] = 1 / rate
        return sample

    def labelled_sample(
        self, window: Window, rates: ClassRates, most: int, negative: str | None = None
    ) -> LabelledSample:
        own, rows = self._projection, self._rows(window)
        values = key_values(rows[own.label]).tolist()
        classes = classes_of(values, self._monitor.labels, negative, self._all_labels)
        chances = np.array([rates.negative, rates.positive, 0.0])[classes]
        if len(drawn := _draw(window, chances)) > most:
            raise InputError("The window has far more rows than when it was measured.")
        weight = own.numbers.get("weights")
        weights = numbers_in(rows[weight])[drawn] if weight else None
        return labelled(self._sample(window, drawn), classes[drawn], chances[drawn], weights)

    def missing_index(self) -> None:
        return None

    def cancel(self) -> None:
        self._is_cancelled = True

    def _rows(self, period: Window, among: NDArray[np.intp] | slice = slice(None)) -> pd.DataFrame:
        self.probe()
        return self._frame.iloc[self.times.rows_in(period)[among]]

    def _sample(self, period: Window, drawn: NDArray[np.intp]) -> Sample:
        monitor, days = self._monitor, self.times.days_in(period)[drawn]
        return sample_from_frame(self._rows(period, drawn), monitor.columns, monitor.slice_by, days)

    def _all_labels(self) -> LabelRows:
        if self._label_rows is None:
            self._label_rows = rows = Counter[str | None]()
            for value, count in Counter(key_values(self._frame[self._projection.label])).items():
                rows[trimmed_name_of(value)] += count
        return self._label_rows


def _draw(period: Window, chances: Floats) -> NDArray[np.intp]:
    random = np.random.default_rng(period.start.toordinal())
    return np.flatnonzero(random.random(len(chances)) < chances)
