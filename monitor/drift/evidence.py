"""Lays a case out as arrays: for one figure, the recent windows beside what is normal."""

from math import isfinite
from typing import NamedTuple

import numpy as np

from monitor.config.judging import Setting
from monitor.domain.metrics import METRICS, family
from monitor.drift.case import SPANS, Case
from monitor.drift.norms import Norm, learn_norm
from monitor.drift.samples import Table, gather
from monitor.drift.scales import scale_of
from monitor.drift.spans import Spans, add_up


class Evidence(NamedTuple):
    """Each array has a row for each slice."""

    spans: Spans
    norm: Norm
    """Its arrays are columns here, so that they spread over the spans."""
    ready: np.ndarray
    """Whether the slice's baseline is complete."""


class Tables:
    """The results that every figure is gathered from, with a row for each slice that has rows."""

    def __init__(self, case: Case) -> None:
        results = case.revision.results
        self.slices = [slice for slice, result in results.items() if result.rows]
        self.levels = [slice.level for slice in self.slices]
        self._case = case
        revisions = case.recent[: case.usable]
        self._recent = [[each.results.get(slice) for each in revisions] for slice in self.slices]
        self._normal = [case.normal.get(slice, ()) for slice in self.slices]
        self._covered_recent = self._covered(self._recent)
        self._covered_normal = self._covered(self._normal)
        self._width = max([1, *map(len, self._normal)])

    def evidence(self, metric: str, settings: list[Setting]) -> Evidence:
        """`settings` has each slice's bound."""
        case, nature, scale = self._case, METRICS[family(metric)], scale_of(metric)
        recent, normal = self._covered_recent, self._covered_normal
        if nature.label_free:
            recent, normal = self._recent, self._normal
        usual = restate = None
        if metric == "pr_auc":
            usual = self._usual_prevalence()
            pairs = zip(usual, settings, strict=True)
            restate = [prevalence if setting == "learnt" else 0.0 for prevalence, setting in pairs]
        norm = learn_norm(scale, gather(metric, normal, self._width, restate), self.levels)
        ready = np.array([slice in case.ready for slice in self.slices])
        if case.file and (nature.prevalence_free or metric == "pr_auc"):
            # The file may be class-balanced and has no weekly spread, so live windows give those.
            table = [[case.file.get(slice)] for slice in self.slices]
            filed = learn_norm(scale, gather(metric, table, 1, usual), self.levels)
            filed = filed._replace(windows=norm.windows, wobble=norm.wobble)
            in_file = filed.size > 0
            norm = Norm(*(np.where(in_file, *pair) for pair in zip(filed, norm, strict=True)))
            ready |= in_file
        spans = add_up(scale, gather(metric, recent, SPANS[-1], restate), norm)
        return Evidence(spans, Norm(*(array[:, None] for array in norm)), ready[:, None])

    def _covered(self, table: Table) -> Table:
        is_covered = self._case.is_covered
        return [[item if item and is_covered(item) else None for item in row] for row in table]

    def _usual_prevalence(self) -> list[float]:
        """The baseline's, or the window's own until there is one."""
        samples = gather("prevalence", self._covered_normal, self._width)
        usual = learn_norm(scale_of("prevalence"), samples, self.levels).value.tolist()
        results = self._case.revision.results
        return [
            value if isfinite(value) else results[slice].value("prevalence") or 0.0
            for slice, value in zip(self.slices, usual, strict=True)
        ]
