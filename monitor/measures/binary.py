"""Every measure of one slice of a binary batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from monitor.config.judging import Override
from monitor.config.measures import Measures
from monitor.domain.batch import POSITIVE, Batch, Group
from monitor.domain.results import Figure, Result
from monitor.domain.slices import OVERALL, Slice
from monitor.measures.advice import advice
from monitor.measures.areas import area_figures
from monitor.measures.calibration import calibration
from monitor.measures.challengers import challenge
from monitor.measures.curves import curve_of
from monitor.measures.diagnoses import diagnose
from monitor.measures.estimates import estimates
from monitor.measures.intervals import proportion
from monitor.measures.missed import MissedCases
from monitor.measures.operating import operating_figures, threshold_for
from monitor.measures.partial import partial_roc_auc, restated_pr_auc
from monitor.measures.pooling import pr_auc_by_odds
from monitor.measures.queue import Queue
from monitor.measures.ranking import Ranking, ranking_of, rows_in
from monitor.measures.reference import Reference
from monitor.measures.rules import recommended
from monitor.measures.score_drift import score_drift

_MARKED = ("youden_threshold", "recommended_threshold", "advised_threshold")


class Measurer:
    """Holds what a batch's slices share. `result` changes none of it, so threads may call it.

    `suffix` ends every slice's name: in a multiclass monitor, the class.
    """

    def __init__(
        self,
        batch: Batch,
        measures: Measures,
        overrides: Sequence[Override],
        references: Mapping[Slice, Reference],
        suffix: Slice = OVERALL,
    ) -> None:
        self._batch, self._measures = batch, measures
        self._references, self._suffix = references, suffix
        self._overrides = [override for override in overrides if override.threshold is not None]
        self._challengers = list(batch.groups[0].others) if batch.groups else []
        self._queues = [
            Queue(batch, sizes, daily)
            for sizes, daily in ((measures.top_k, False), (measures.daily_capacity, True))
            if sizes
        ]
        self._missed = MissedCases(batch, measures.missed_cases) if measures.missed_cases else None

    def result(self, slice_: Slice, groups: Sequence[Group], excluded: Mapping[str, int]) -> Result:
        slice_ = Slice(slice_ + self._suffix)
        reference = self._references.get(slice_) or Reference()
        ranking = ranking_of(groups, self._batch.binned)
        figures = _default_figures(ranking)
        roc_auc, pr_auc = figures["roc_auc"].value, figures["pr_auc"].value
        by_threshold = self._by_threshold(slice_, groups)
        if by_threshold:
            figures |= operating_figures(ranking, by_threshold, self._measures)
        details = self._add_optional(figures, groups, ranking, reference)

        marked = [figure.value for name, figure in figures.items() if name.startswith(_MARKED)]
        curve = curve_of(ranking, [t for t in (*marked, *by_threshold) if t is not None])
        curves = {"": curve} if curve else {}
        if self._measures.estimate:
            figures |= estimates(ranking, curve, reference.baseline)
        if self._challengers:
            rival_figures, rival_curves = challenge(groups, ranking, roc_auc, self._challengers)
            figures |= rival_figures
            curves |= rival_curves

        rows = {POSITIVE: 0, None: 0}
        scored = 0
        for group in groups:
            scored += (count := rows_in(group))
            if group.label in rows:
                rows[group.label] += count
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
            curves=curves,
        )

    def _by_threshold(
        self, slice_: Slice, groups: Sequence[Group]
    ) -> dict[float | None, list[Group]]:
        """The slice's groups by their threshold in use; empty if the monitor has none."""
        default = self._measures.threshold
        if not self._overrides:
            return {} if default is None else {default: list(groups)}
        overrides = [o for o in self._overrides if o.slice or slice_ == self._suffix]
        if not groups:
            return {threshold_for(slice_, default, overrides): []}
        by_threshold: dict[float | None, list[Group]] = {}
        for group in groups:
            cell = Slice((*zip(self._batch.columns, group.cell, strict=True), *self._suffix))
            by_threshold.setdefault(threshold_for(cell, default, overrides), []).append(group)
        return by_threshold

    def _add_optional(
        self,
        figures: dict[str, Figure],
        groups: Sequence[Group],
        ranking: Ranking,
        reference: Reference,
    ) -> dict[str, Any]:
        """Adds the figures that `measures` turns on, and returns their tables."""
        measures = self._measures
        parts = []
        if measures.recommend:
            parts.append(recommended(ranking, measures.recommend, measures.costs))
            parts.append(advice(ranking, reference, measures.recommend, measures.costs))
        if measures.calibration:
            parts.append(calibration(ranking))
        details: dict[str, Any] = {}
        for more, tables in parts:
            figures |= more
            details |= tables
        for queue in self._queues:
            more, table = queue.measure(groups, ranking)
            figures |= more
            details.setdefault("queues", []).extend(table)
        if self._missed and not ranking.binned:
            details["missed_cases"] = self._missed.among(groups)
        if measures.at_prevalence:
            figures["restated_pr_auc"] = restated_pr_auc(ranking, measures.at_prevalence)
        if measures.max_fpr:
            figures["partial_roc_auc"] = partial_roc_auc(ranking, measures.max_fpr)
        if measures.score_drift:
            figures |= score_drift(ranking, reference.baseline)
        return details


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
