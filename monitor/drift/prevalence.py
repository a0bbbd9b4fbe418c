"""The harmless causes that a move in prevalence may have."""

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.table import Flags
from monitor.drift.history import Panel
from monitor.drift.inputs import DriftInput
from monitor.drift.stats.spans import SPANS, Spans


def doubt(inputs: DriftInput, spans: Spans, learnt: Flags, side: int) -> Floats:
    """How much of each span's move on this side they could account for."""
    # Every label that is overdue may yet prove positive.
    late = inputs.overdue_share if side < 0 else 0.0
    harmless = np.fmax(side * _foreseen(inputs, spans), 0.0)
    doubted: Floats = late + harmless * learnt
    return doubted


def _foreseen(inputs: DriftInput, spans: Spans) -> Floats:
    """The move that the scores foresaw: that of their mean, times the baseline's slope on it."""
    revisions = inputs.history.revisions
    if len({revisions[s].version for s in (*inputs.starts[:1], *inputs.baseline.windows)}) > 1:
        return np.zeros_like(spans.value)
    reference = inputs.reference
    slope = _mean(reference, reference.gather(lambda table: table.score_slope, np.nan))[:1]
    before = _mean(reference, reference.gather(lambda table: table.mean_score, np.nan))
    size = spans.samples.size
    scores = inputs.recent.gather(lambda table: table.mean_score, np.nan)[:, : SPANS[-1]]
    means = np.where(size > 0, size * scores, 0.0).cumsum(axis=1) / size.cumsum(axis=1)
    foreseen: Floats = slope * (means[:, [span - 1 for span in SPANS]] - before)
    return foreseen


def _mean(panel: Panel, values: Floats) -> Floats:
    weights = panel.labelled * np.isfinite(values)
    means: Floats = (np.nan_to_num(values) * weights).sum(axis=1) / weights.sum(axis=1)
    return means[:, None]
