"""Every figure of some slices of a binary batch."""

from collections.abc import Sequence

import numpy as np

from monitor.domain.slices import Slice
from monitor.domain.table import FigureColumn, ResultTable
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
from monitor.measures.curves import curves_of
from monitor.measures.diagnoses import diagnose
from monitor.measures.interface import Lot, Measure, Measured, WindowInput
from monitor.measures.intervals import proportions
from monitor.measures.members import Members
from monitor.measures.pooling import pr_auc_by_odds, score_regression
from monitor.measures.ranking import ranking_of
from monitor.measures.rankings import Rankings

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
    """Holds what a batch's slices share. `table` changes none of it, so threads may call it."""

    def __init__(self, window: WindowInput) -> None:
        self._window = window
        self._optional = [each for measure in OPTIONAL if (each := measure(window))]

    def table(self, members: Sequence[Members]) -> ResultTable:
        suffix, binned = self._window.suffix, self._window.batch.binned
        slices = [Slice(each.slice + suffix) if suffix else each.slice for each in members]
        rankings = Rankings([ranking_of(each.groups, binned) for each in members])
        figures = _default_figures(rankings)
        roc_auc, pr_auc = figures["roc_auc"].value, figures["pr_auc"].value
        lot = Lot(slices, [each.groups for each in members], rankings, roc_auc)
        optional = [Measured.of(parts) for parts in zip(*(m(lot) for m in self._optional))]  # noqa: B905
        figures |= FigureColumn.by_metric([each.figures for each in optional])
        optional = optional or [Measured()] * len(slices)
        marked = zip(figures["youden_threshold"].value.tolist(), optional, strict=True)
        curves = curves_of(rankings, [(youden, *each.thresholds) for youden, each in marked])

        positives, negatives, pending = np.array([each.scored for each in members], np.int64).T
        excluded = np.array([sum(each.excluded.values()) for each in members], np.int64)
        with np.errstate(all="ignore"):
            return ResultTable(
                slices,
                positives + negatives + pending + excluded,
                positives + negatives,
                positives,
                pending,
                rankings.scored.size,
                *score_regression(curves),
                pr_auc_by_odds(curves, pr_auc),
                [each.excluded for each in members],
                diagnose(rankings, curves, roc_auc),
                [dict(each.details) for each in optional],
                [
                    {"": own, **each.curves} if own else dict(each.curves)
                    for own, each in zip(curves, optional, strict=True)
                ],
                figures,
                {},
            )


def _default_figures(rankings: Rankings) -> dict[str, FigureColumn]:
    with np.errstate(all="ignore"):
        prevalence = proportions(rankings.positives.mass, rankings.negatives.mass, rankings.lack)
    areas = area_figures(rankings)
    return {
        "roc_auc": areas.pop("roc_auc"),
        "pr_auc": areas.pop("pr_auc"),
        "prevalence": prevalence,
        "no_skill_pr_auc": FigureColumn.unless(prevalence.reason, prevalence.value),
        **areas,
    }
