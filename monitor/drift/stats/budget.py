"""Shares one false-alarm rate among the figures, slices and spans of a window."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import special

from monitor.domain.batch import Floats
from monitor.domain.metrics import HEADLINE
from monitor.drift.stats.spans import SPANS

_ROC_AUC_SHARES = 4
"""ROC-AUC gets this many shares of the budget, and every other bounded figure gets one."""
_VARIATION_TESTS = 8
"""Slices rise and fall together, so their variation spends the budget like a few tests, not all."""
_LEAST_FREEDOM = 10
"""With fewer degrees of freedom, a short baseline's chance variation would hide large drops."""
_LEAST_FREEDOM_OF_OTHERS = 5
"""Other figures mostly move with the headline ones, so they can afford to ask for more."""


def by_metric(rate: float, metrics: Sequence[str]) -> dict[str, float]:
    shares = {metric: _ROC_AUC_SHARES if metric == "roc_auc" else 1 for metric in metrics}
    return {metric: rate * share / sum(shares.values()) for metric, share in shares.items()}


def critical_z(budget: Floats, judged: np.ndarray, levels: Sequence[str]) -> Floats:
    """Bonferroni, in equal parts for each level, then for each of its slices, then for each span.

    So adding many small crosses costs the few large slices nothing.
    """
    counts = Counter(level for level, counted in zip(levels, judged, strict=True) if counted)
    tests = np.array([max(counts[level], 1) for level in levels]) * max(len(counts), 1) * len(SPANS)
    z: Floats = -special.ndtri(budget / tests[:, None])
    return z


def critical_t(metric: str, budget: Floats, windows: Floats) -> Floats:
    """Student's t, because the variation is estimated from so few windows."""
    least = _LEAST_FREEDOM if metric in HEADLINE else _LEAST_FREEDOM_OF_OTHERS
    t: Floats = -special.stdtrit(np.maximum(windows - 1, least), budget / _VARIATION_TESTS)
    return t
