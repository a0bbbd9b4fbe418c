"""Every figure of one slice of a binary batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from monitor.domain.batch import POSITIVE, Group
from monitor.domain.curves import Curve
from monitor.domain.results import Figure, Result
from monitor.domain.slices import Slice
from monitor.measures import (
    advice,
    calibration,
    challengers,
    missed,
    operating,
    partial,
    queue,
    rules,
)
from monitor.measures.areas import area_figures
from monitor.measures.curves import curve_of
from monitor.measures.diagnoses import diagnose
from monitor.measures.interface import Measure, SliceInput, WindowInput
from monitor.measures.intervals import proportion
from monitor.measures.pooling import pr_auc_by_odds, score_regression
from monitor.measures.ranking import Ranking, ranking_of

OPTIONAL: tuple[Measure, ...] = (
    operating.measure,
    rules.measure,
    advice.measure,
    calibration.measure,
    queue.measure,
    missed.measure,
    partial.measure,
    challengers.measure,
)


class Measurer:
    """Holds what a batch's slices share. `result` changes none of it, so threads may call it."""

    def __init__(self, window: WindowInput) -> None:
        self._window = window
        self._optional = [each for measure in OPTIONAL if (each := measure(window))]

    def result(self, slice_: Slice, groups: Sequence[Group], excluded: Mapping[str, int]) -> Result:
        slice_ = Slice(slice_ + self._window.suffix)
        ranking = ranking_of(groups, self._window.batch.binned)
        figures = _default_figures(ranking)
        roc_auc, pr_auc = figures["roc_auc"].value, figures["pr_auc"].value
        thresholds = [figures["youden_threshold"].value]
        details: dict[str, Any] = {}
        other_curves: dict[str, Curve] = {}
        for measure in self._optional:
            measured = measure(SliceInput(slice_, groups, ranking, roc_auc))
            figures.update(measured.figures)
            details.update(measured.details)
            thresholds += measured.thresholds
            other_curves.update(measured.curves)
        curve = curve_of(ranking, [each for each in thresholds if each is not None])

        rows = {POSITIVE: 0, None: 0}
        scored = 0
        for group in groups:
            scored += (count := group.rows)
            if group.label in rows:
                rows[group.label] += count
        mean_score, score_slope = score_regression(curve) if curve else (None, None)
        return Result(
            slice_,
            rows=scored + sum(excluded.values()),
            labelled=scored - rows[None],
            positives=rows[POSITIVE],
            figures=figures,
            pending=rows[None],
            excluded=dict(sorted(excluded.items())),
            diagnoses=diagnose(ranking, curve, roc_auc),
            pr_auc_by_odds=pr_auc_by_odds(curve, pr_auc) if curve and pr_auc else (),
            details=details,
            curves=({"": curve} if curve else {}) | other_curves,
            effective_rows=ranking.scored.size,
            mean_score=mean_score,
            score_slope=score_slope,
        )


def _default_figures(ranking: Ranking) -> dict[str, Figure]:
    prevalence = proportion(ranking.positives.mass, ranking.negatives.mass, ranking.lack or "")
    areas = area_figures(ranking)
    return {
        "roc_auc": areas.pop("roc_auc"),
        "pr_auc": areas.pop("pr_auc"),
        "prevalence": prevalence,
        "no_skill_pr_auc": Figure(prevalence.value, reason=prevalence.reason),
        **areas,
    }
