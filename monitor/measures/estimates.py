"""ROC-AUC and PR-AUC expected from the scores alone (confidence-based performance estimation)."""

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curve
from monitor.domain.results import Figure
from monitor.measures.areas import area_figures
from monitor.measures.ranking import Ranked, Ranking

_BINS = 4096


def estimates(ranking: Ranking, own: Curve | None, baseline: Curve | None) -> dict[str, Figure]:
    """The areas if each row were positive as often as the baseline's rows with its score.

    The interval is where the measured value should fall, if that still holds.
    """
    if own is None or baseline is None or not (baseline.positives and baseline.negatives):
        reason = "no_rows" if own is None else "no_baseline"
        return dict.fromkeys(("estimated_roc_auc", "estimated_pr_auc"), Figure.undefined(reason))
    edges, rates = _calibrate(baseline)
    fine = [ranked.scores[:: 1 + len(ranked.scores) // _BINS] for ranked in ranking.classes]
    scores = np.unique(np.concatenate([edges, own.thresholds, *fine]))
    chances = rates[np.maximum(edges.searchsorted(scores, "right") - 1, 0)]
    weights, squares = np.zeros((2, len(scores)))
    for ranked in ranking.classes:
        starts = np.append(ranked.scores.searchsorted(scores), len(ranked.scores))
        weights -= np.diff(ranked.weight_from(starts))
        squares -= np.diff(ranked.squares_from(starts))
    positives, negatives, pending = (
        Ranked(scores[kept], (weights * share)[kept], (squares * share)[kept])
        for share in (chances, 1 - chances, np.zeros(len(scores)))
        for kept in [squares * share > 0]
    )
    areas = area_figures(Ranking(positives, negatives, pending))
    return {"estimated_roc_auc": areas["roc_auc"], "estimated_pr_auc": areas["pr_auc"]}


def _calibrate(baseline: Curve) -> tuple[Floats, Floats]:
    """Isotonic regression: ascending scores, and the rate of positives from each one up."""
    tp, fp = (np.diff(counts, prepend=0.0)[::-1].tolist() for counts in baseline.counts[:2])
    blocks: list[tuple[float, float, float]] = []
    for score, hits, misses in zip(baseline.thresholds[::-1].tolist(), tp, fp, strict=True):
        rows = hits + misses
        if rows <= 0:
            continue
        while blocks and blocks[-1][1] * rows >= hits * blocks[-1][2]:
            score, earlier_hits, earlier_rows = blocks.pop()
            hits, rows = hits + earlier_hits, rows + earlier_rows
        blocks.append((score, hits, rows))
    edges, positives, totals = np.array(blocks).T
    return edges, (positives / totals).clip(0, 1)
