"""How far the distribution of scores has moved from the baseline's. It needs no labels."""

from math import log, sqrt

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.measures.intervals import normal
from monitor.measures.pooling import counts_at

_DECILES = np.arange(1, 10) / 10
_HEAVY_TIE = 0.1
# For a small shift, the Jensen-Shannon divergence in bits is PSI times this.
_BITS_PER_PSI = 1 / (8 * log(2))


def score_drift(own: Curve | None, size: float, baseline: Curve | None) -> dict[str, Figure]:
    """PSI and the Jensen-Shannon distance over the baseline's deciles, less what noise adds."""
    if own is None or baseline is None:
        undefined = Figure.undefined("no_baseline" if own else "no_rows")
        return {"psi": undefined, "jensen_shannon": undefined}
    before, now = _histograms(own, baseline) * size / own.weight
    noise = float(1 / max(before.sum(), 1.0) + 1 / size)
    freedom = len(before) - 1
    # Half a row in each bin keeps an empty one finite.
    before, now = ((rows + 0.5) / (rows + 0.5).sum() for rows in (before, now))
    middle = (before + now) / 2
    psi = float(((now - before) * np.log(now / before)).sum())
    bits = float((now * np.log2(now / middle) + before * np.log2(before / middle)).sum()) / 2
    # PSI / noise is a noncentral chi-square, which gives both its bias and its variance.
    psi = max(psi - freedom * noise, 0.0)
    distance = sqrt(max(bits - freedom * noise * _BITS_PER_PSI, 0.0))
    return {
        "psi": normal(psi, 4 * psi * noise + 2 * freedom * noise**2, size),
        "jensen_shannon": normal(distance, 2 * noise * _BITS_PER_PSI, size, highest=1.0),
    }


def _histograms(own: Curve, baseline: Curve) -> Floats:
    """The baseline's weight and the window's in each bin. A heavy tie is a bin of its own."""
    flagged = np.sum(baseline.counts, axis=0)
    edges = baseline.thresholds[np.unique(flagged.searchsorted(_DECILES * flagged[-1]))]
    at, above = (counts.sum(axis=0) for counts in counts_at(baseline, edges))
    cuts = np.empty((2, 2 * len(edges)))
    cuts[0, ::2], cuts[0, 1::2] = above, at
    cuts[1, 1::2], cuts[1, ::2] = (counts.sum(axis=0) for counts in counts_at(own, edges))
    kept = np.ones(cuts.shape[1], dtype=np.bool_)
    kept[::2] = at - above >= _HEAVY_TIE * flagged[-1]
    totals = [[flagged[-1]], [own.weight]]
    bins: Floats = np.diff(cuts[:, kept], prepend=0.0, append=totals).clip(min=0)
    return bins[:, bins.any(axis=0)]
