"""Shares one false-alarm rate among the figures, slices and spans of a window."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from monitor.domain.batch import Floats
from monitor.domain.table import Flags, Positions

_ROC_AUC_SHARES = 4
"""ROC-AUC gets this many shares of the budget, and every other bounded figure gets one."""
_SPAN_TESTS = 3
_VARIATION_TESTS = 64
"""What one window's variation is counted as, because its tails are far heavier than a normal's."""
_FREEDOM = 10
"""What the variation is taken to rest on. With fewer, its chance size would hide large drops."""


def by_metric(rate: float, metrics: Sequence[str]) -> dict[str, float]:
    shares = {metric: _ROC_AUC_SHARES if metric == "roc_auc" else 1 for metric in metrics}
    return {metric: rate * share / sum(shares.values()) for metric, share in shares.items()}


def critical_z(budget: Floats, judged: Flags, levels: Positions) -> Floats:
    """Bonferroni, in equal parts for each level, then for each of its slices, then for each span.

    So adding many small crosses costs the few large slices nothing.
    """
    counts = np.bincount(levels, judged)
    tests = np.maximum(counts[levels], 1) * max(np.count_nonzero(counts), 1) * _SPAN_TESTS
    z: Floats = -special.ndtri(budget / tests[:, None])
    return z


def critical_t(metric: str, budget: Floats, windows: Floats) -> Floats:
    """Student's t, because the variation is estimated from so few windows.

    A longer span's tests overlap from window to window, so it can have more of the budget. Its mean
    has lighter tails too, which ROC-AUC draws on: its t is 5.7 for one window, and 3 for eight.
    """
    share = windows ** (2 if metric == "roc_auc" else 1) / _VARIATION_TESTS
    # It is slow to work out, and most slices have the same few.
    tails, at = np.unique(np.minimum(budget * share, 0.25), return_inverse=True)
    t: Floats = -special.stdtrit(_FREEDOM, tails)[at]
    return t
