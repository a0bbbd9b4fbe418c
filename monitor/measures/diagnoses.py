"""Signs that a slice's curves should not be taken at face value."""

from itertools import compress

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.curves import Curves
from monitor.domain.table import Flags
from monitor.measures.rankings import Rankings

_INVERTED_Z = 3.0
_FEW_SCORES = 20
_ROWS_PER_SCORE = 5
_FEW_POSITIVES = 30


def diagnose(rankings: Rankings, curves: Curves, roc_auc: Floats) -> list[tuple[str, ...]]:
    """Each slice's keys of DIAGNOSES."""
    # The spread of ROC-AUC under chance. DeLong's would be zero for two unlucky rows.
    noise = np.sqrt(1 / (12 * rankings.pairs_size))
    found = {
        "inverted": roc_auc < 0.5 - _INVERTED_Z * noise,
        **_coarseness(rankings, curves),
        "few_positives": ~np.isnan(roc_auc) & (rankings.positives.mass.size < _FEW_POSITIVES),
    }
    return [tuple(compress(found, row)) for row in np.array([*found.values()]).T.tolist()]


def _coarseness(rankings: Rankings, curves: Curves) -> dict[str, Flags]:
    runs, distinct = curves.runs, curves.runs.lengths
    has_all = ~runs.reduce(np.logical_or, curves.spread != 0).any(axis=0)
    is_coarse = has_all & (distinct > 0) & (distinct <= _FEW_SCORES)
    if rankings.binned:
        # A bin stands for many scores, but bins are so fine that one alone means a constant.
        many = sum(stack.mass.size for stack in rankings.classes) >= 2 * _ROWS_PER_SCORE
        return {"constant_scores": is_coarse & (distinct == 1) & many}
    rows = sum(stack.runs.lengths for stack in rankings.classes)
    is_sure = is_coarse & (rows >= _ROWS_PER_SCORE * np.maximum(distinct, 2))
    is_0_or_1 = runs.reduce(np.logical_and, (curves.thresholds == 0) | (curves.thresholds == 1))
    return {
        "constant_scores": is_sure & (distinct == 1),
        "hard_predictions": (distinct == 2) & (is_sure | (is_coarse & is_0_or_1 & (rows > 2))),
        "few_scores": is_sure & (distinct > 2),
    }
