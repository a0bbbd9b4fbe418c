"""A multiclass window as one binary problem a class, and the averages over them."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt

from monitor.domain.batch import NEGATIVE, POSITIVE, Batch, Group
from monitor.domain.results import Figure, Result
from monitor.measures.areas import RocArea, add_up
from monitor.measures.intervals import normal
from monitor.measures.ranking import Ranking, rank
from monitor.measures.rankings import Rankings, in_lots

_AVERAGES = (
    "roc_auc",
    "pr_auc",
    "weighted_roc_auc",
    "weighted_pr_auc",
    "ovo_roc_auc",
    "weighted_ovo_roc_auc",
)


def against_the_rest(batch: Batch, name: str) -> Batch:
    """The binary batch in which this class is positive. It shares the arrays."""
    labels = dict.fromkeys(batch.classes, NEGATIVE) | {name: POSITIVE}
    groups = [
        replace(
            group,
            label=None if group.label is None else labels[group.label],
            scores=group.others[name],
            others={},
        )
        for group in batch.groups
    ]
    return replace(batch, groups=groups, classes=())


def averages(groups: Sequence[Group], by_class: dict[str, Result]) -> dict[str, Figure]:
    """One slice's averages over classes, from its groups and each class's result."""
    prevalences = {name: result.figures["prevalence"] for name, result in by_class.items()}
    shares = {name: figure.value for name, figure in prevalences.items() if figure.value}
    figures = {"prevalence": Figure.undefined("multiclass")}
    if len(shares) < 2:
        reason = "one_class" if shares else next(iter(prevalences.values())).reason
        return dict.fromkeys(_AVERAGES, Figure(None, reason=reason)) | figures
    for area in ("roc_auc", "pr_auc"):
        parts = [by_class[name].figures[area] for name in shares]
        # A mean over fewer classes is another quantity, and would look like drift.
        complete = len(shares) == len(by_class)
        figures[area] = (
            _mean(parts, [1.0] * len(parts)) if complete else Figure.undefined("missing_class")
        )
        figures[f"weighted_{area}"] = _mean(parts, list(shares.values()))
    duels = _one_against_one(groups, list(shares))
    figures["ovo_roc_auc"] = _mean(list(duels.values()), [1.0] * len(duels))
    figures["weighted_ovo_roc_auc"] = _mean(
        list(duels.values()), [shares[a] + shares[b] for a, b in duels]
    )
    return figures


def _one_against_one(groups: Sequence[Group], names: list[str]) -> dict[tuple[str, str], Figure]:
    """For each ordered pair of classes, how well the first one's score tells them apart."""
    members = {name: [group for group in groups if group.label == name] for name in names}
    duels: dict[tuple[str, str], Figure] = {}
    for name in names:
        ranked = {
            label: rank([replace(group, scores=group.others[name]) for group in rows])
            for label, rows in members.items()
        }
        own = ranked.pop(name)
        # One class's duels hold its rows once for each rival, so large ones are fought in turn.
        for rivals in in_lots(ranked, (len(own.scores) + len(r.scores) for r in ranked.values())):
            rankings = Rankings([Ranking(own, ranked[label], rank([])) for label in rivals])
            figures = add_up(rankings, RocArea(rankings))[0].figures()
            duels |= {(name, label): f for label, f in zip(rivals, figures, strict=True) if f}
    return duels


def _mean(figures: Sequence[Figure], weights: Sequence[float]) -> Figure:
    """The parts share their rows, so their errors are taken to move together: an upper bound."""
    value = error = smallness = 0.0
    total = sum(weights)
    for figure, weight in zip(figures, weights, strict=True):
        value += (figure.value or 0.0) * weight / total
        error += sqrt(figure.variance) * weight / total
        smallness += weight / total / sqrt(figure.size)
    return normal(value, error**2, 1 / smallness**2, highest=1.0)
