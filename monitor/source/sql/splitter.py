"""Shares out the rows of several windows that were read in one scan."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.config.data import Labels
from monitor.domain.runs import Runs
from monitor.source.collector import Collector, order_of
from monitor.source.projection import Arrays, GroupKey, Projection, take


class Splitter(Collector):
    """Stands in for a collector, and fills one for each window. Rows must bring days and ids."""

    def __init__(self, projection: Projection, labels: Labels, days_in_each: Sequence[int]) -> None:
        super().__init__(projection, labels)
        self.collectors = [Collector(projection, labels) for _ in days_in_each]
        self._first_days = [0, *accumulate(days_in_each)]
        self._window_of_day = np.repeat(np.arange(len(days_in_each)), days_in_each)

    def add_runs(self, keys: Sequence[GroupKey], lengths: Sequence[int], arrays: Arrays) -> None:
        for key in keys:
            self.admit(key)
        windows = self._window_of_day[arrays["days"]]
        order, codes = order_of(windows), np.arange(len(keys)).repeat(lengths)
        runs = Runs(np.bincount(windows, minlength=len(self.collectors)))
        for collector, first_day, (start, stop) in zip(
            self.collectors, self._first_days, runs, strict=False
        ):
            if start == stop:
                continue
            part = take(arrays, rows := order[start:stop])
            days = part.pop("days")
            if self._projection.keep_days:
                part["days"] = days - first_day
            if self._projection.id:
                collector.add_ids(part["ids"] if self._projection.keep_ids else part.pop("ids"))
            found, counts = np.unique(codes[rows], return_counts=True)
            collector.add_runs([keys[code] for code in found.tolist()], counts.tolist(), part)

    def add_ids(self, ids: NDArray[Any]) -> None:
        """An id may repeat from one window to the next, so ids are counted in `add_runs`."""
