"""Signs that a slice's curves should not be taken at face value."""

from math import sqrt

from monitor.domain.curves import Curve
from monitor.measures.ranking import Ranking

_INVERTED_Z = 3.0
_FEW_SCORES = 20
_ROWS_PER_SCORE = 5
_FEW_POSITIVES = 30


def diagnose(ranking: Ranking, curve: Curve | None, roc_auc: float | None) -> tuple[str, ...]:
    """Keys of DIAGNOSES."""
    found = []
    if roc_auc is not None:
        # The spread of ROC-AUC under chance. DeLong's would be zero for two unlucky rows.
        noise = sqrt(1 / (12 * ranking.pairs_size))
        if roc_auc < 0.5 - _INVERTED_Z * noise:
            found.append("inverted")
    if curve is not None and (coarse := _coarseness(ranking, curve)):
        found.append(coarse)
    if roc_auc is not None and ranking.positives.mass.size < _FEW_POSITIVES:
        found.append("few_positives")
    return tuple(found)


def _coarseness(ranking: Ranking, curve: Curve) -> str | None:
    distinct = len(curve.thresholds)
    if distinct > _FEW_SCORES or (curve.spread is not None and curve.spread.any()):
        return None
    if ranking.binned:
        # A bin stands for many scores, but bins are so fine that one alone means a constant.
        many = sum(ranked.mass.size for ranked in ranking.classes) >= 2 * _ROWS_PER_SCORE
        return "constant_scores" if distinct == 1 and many else None
    rows = sum(len(ranked.scores) for ranked in ranking.classes)
    if rows > 2 and curve.thresholds.tolist() == [1.0, 0.0]:
        return "hard_predictions"
    if rows < _ROWS_PER_SCORE * max(distinct, 2):
        return None
    return {1: "constant_scores", 2: "hard_predictions"}.get(distinct, "few_scores")
