"""What a threshold does: the confusion counts and their ratios."""

from typing import NamedTuple

from monitor.config.measures import Costs, Measures
from monitor.domain.batch import Group
from monitor.domain.overrides import overrides_for
from monitor.domain.results import Figure
from monitor.domain.slices import Slice
from monitor.measures.interface import LotMeasure, Measured, SliceInput, WindowInput, slice_by_slice
from monitor.measures.intervals import normal, proportion, wilson
from monitor.measures.ranking import NOTHING, Mass, Ranking, ranking_of

_COUNTS = ("true_positives", "false_positives", "true_negatives", "false_negatives")


class Confusion(NamedTuple):
    tp: Mass = NOTHING
    fp: Mass = NOTHING
    tn: Mass = NOTHING
    fn: Mass = NOTHING
    pending_flagged: Mass = NOTHING
    pending_passed: Mass = NOTHING

    @property
    def precision(self) -> Figure:
        return proportion(self.tp, self.fp, "none_flagged")

    @property
    def recall(self) -> Figure:
        return proportion(self.tp, self.fn, "no_positives")

    @property
    def fpr(self) -> Figure:
        return proportion(self.fp, self.tn, "no_negatives")

    @property
    def counts(self) -> dict[str, float]:
        return {name: mass.weight for name, mass in zip(_COUNTS, self, strict=False)}

    def record(self, costs: Costs | None) -> dict[str, float | None]:
        ratios = {"precision": self.precision, "recall": self.recall, "fpr": self.fpr}
        record = {**self.counts, **{name: figure.value for name, figure in ratios.items()}}
        if costs:
            record["cost"] = self.cost(costs)
        return record

    def cost(self, costs: Costs) -> float:
        return self.fp.weight * costs.false_positive + self.fn.weight * costs.false_negative


def confusion_at(ranking: Ranking, threshold: float) -> Confusion:
    tp, fp, pending = (ranked.flagged(threshold) for ranked in ranking.classes)
    return Confusion(
        tp,
        fp,
        ranking.negatives.mass.minus(fp),
        ranking.positives.mass.minus(tp),
        pending,
        ranking.pending.mass.minus(pending),
    )


def measure(window: WindowInput) -> LotMeasure | None:
    default = window.measures.threshold
    overrides = [each for each in window.overrides if each.threshold is not None]

    def threshold_of(values: Slice, rows: SliceInput) -> float | None:
        applying = overrides_for(overrides, values, overall=rows.slice == window.suffix)
        return applying[-1].threshold if applying else default

    def of_slice(rows: SliceInput) -> Measured:
        by_threshold: dict[float | None, list[Group]] = {}
        for group in rows.groups if overrides else ():
            cell = Slice((*zip(window.batch.columns, group.cell, strict=True), *window.suffix))
            by_threshold.setdefault(threshold_of(cell, rows), []).append(group)
        by_threshold = by_threshold or {threshold_of(rows.slice, rows): list(rows.groups)}
        figures = operating_figures(rows.ranking, by_threshold, window.measures)
        return Measured(figures, thresholds=list(by_threshold))

    return slice_by_slice(of_slice) if overrides or default is not None else None


def operating_figures(
    ranking: Ranking, groups: dict[float | None, list[Group]], measures: Measures
) -> dict[str, Figure]:
    """The figures of the thresholds in use, given a slice's groups by their threshold.

    Bins give them exactly, because push-down cuts its bins at every threshold in use.
    """
    known = {threshold: rows for threshold, rows in groups.items() if threshold is not None}
    if len(known) < len(groups):
        undefined = Figure.undefined("no_threshold")
        return dict.fromkeys(["threshold", *_figures(Confusion(), measures)], undefined)
    if len(known) == 1:
        (threshold,) = known
        in_use, confusion = Figure(threshold), confusion_at(ranking, threshold)
    else:
        parts = [confusion_at(ranking_of(rows), threshold) for threshold, rows in known.items()]
        in_use, confusion = Figure.undefined("varies_by_slice"), Confusion()
        for part in parts:
            confusion = Confusion(*map(Mass.plus, confusion, part))
    figures = _figures(confusion, measures)
    if not ranking.labelled.weight:
        unlabelled = dict.fromkeys(figures, Figure(None, reason=ranking.lack))
        figures = unlabelled | {"flagged_share": figures["flagged_share"]}
    return {"threshold": in_use} | figures


def _figures(confusion: Confusion, measures: Measures) -> dict[str, Figure]:
    tp, fp, tn, fn, pending_flagged, pending_passed = confusion
    figures = {name: Figure(count) for name, count in confusion.counts.items()}
    figures |= {
        "precision": confusion.precision,
        "recall": confusion.recall,
        "specificity": proportion(tn, fp, "no_negatives"),
        "fpr": confusion.fpr,
        "f1": _f1(confusion),
        "accuracy": proportion(tp.plus(tn), fp.plus(fn), "no_labels"),
        "always_negative_accuracy": proportion(fp.plus(tn), tp.plus(fn), "no_labels"),
        "flagged_share": proportion(
            tp.plus(fp).plus(pending_flagged),
            fn.plus(tn).plus(pending_passed),
            "no_rows",
        ),
    }
    if measures.costs:
        figures["cost_per_row"] = _cost_per_row(confusion, measures.costs)
    if measures.at_prevalence:
        figures["restated_precision"] = _restated_precision(confusion, measures.at_prevalence)
    return figures


def _f1(confusion: Confusion) -> Figure:
    """F1 is 2J / (1 + J) for the proportion J = TP / (TP + FP + FN), and takes its interval."""
    jaccard = proportion(confusion.tp, confusion.fp.plus(confusion.fn), "no_positives")
    if jaccard.value is None:
        return jaccard
    value, low, high = (2 * j / (1 + j) for j in jaccard[:3] if j is not None)
    return Figure(value, low, high, jaccard.variance * 4 / (1 + jaccard.value) ** 4, jaccard.size)


def _cost_per_row(confusion: Confusion, costs: Costs) -> Figure:
    right = confusion.tp.plus(confusion.tn)
    whole = right.plus(confusion.fp).plus(confusion.fn)
    if not whole.weight:
        return Figure.undefined("no_labels")
    mean = confusion.cost(costs) / whole.weight
    scatter = (
        right.squares * mean**2
        + confusion.fp.squares * (costs.false_positive - mean) ** 2
        + confusion.fn.squares * (costs.false_negative - mean) ** 2
    )
    return normal(mean, scatter / whole.weight**2, whole.size)


def _restated_precision(confusion: Confusion, prevalence: float) -> Figure:
    recall, fpr = confusion.recall, confusion.fpr
    if recall.value is None or fpr.value is None:
        return Figure.undefined("one_class")
    tp, fp = prevalence * recall.value, (1 - prevalence) * fpr.value
    if not tp + fp:
        return Figure.undefined("none_flagged")
    precision = tp / (tp + fp)
    variance = (
        recall.variance * (prevalence * (1 - precision)) ** 2
        + fpr.variance * ((1 - prevalence) * precision) ** 2
    ) / (tp + fp) ** 2
    return wilson(precision, variance, confusion.precision.size)
