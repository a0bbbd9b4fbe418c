"""The review queue: the k highest-scored labelled rows of a window, or of each day."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from monitor.domain.batch import POSITIVE, Batch, Floats, Group
from monitor.domain.results import Figure
from monitor.domain.runs import Indices
from monitor.measures.interface import LotMeasure, Measured, SliceInput, WindowInput, slice_by_slice
from monitor.measures.intervals import proportion, scaled
from monitor.measures.ranking import Mass, Ranking, rank, run_starts

_FIGURES = ("precision", "recall", "lift", "found", "queue_share")


def measure(window: WindowInput) -> LotMeasure | None:
    kinds = ((window.measures.top_k, False), (window.measures.daily_capacity, True))
    queues = [Queue(window.batch, sizes, daily) for sizes, daily in kinds if sizes]

    def of_slice(rows: SliceInput) -> Measured:
        parts = [queue.measure(rows.groups, rows.ranking) for queue in queues]
        return Measured(
            {name: figure for figures, _ in parts for name, figure in figures.items()},
            {"queues": [row for _, table in parts for row in table]},
        )

    return slice_by_slice(of_slice) if queues else None


class Queue:
    """The rows that could reach any slice's queue, best first within each day.

    A slice's top k lies within the top k of each of its groups, so only those are kept.
    Rows tied at the cut share the places left in proportion to their weight.
    """

    def __init__(self, batch: Batch, sizes: Sequence[int], daily: bool) -> None:
        self._sizes = sorted(set(sizes))
        self._kind = "capacity" if daily else "k"
        self._lack = "binned" if batch.binned else None
        groups = [group for group in batch.groups if group.label is not None]
        if daily and not self._lack and any(group.days is None for group in groups):
            self._lack = "no_time"
        if self._lack:
            return
        heads = [_head(group, self._sizes[-1], daily) for group in groups]
        table = np.concatenate([np.empty((5, 0)), *heads], axis=1)
        order = np.lexsort((-table[1], table[0]))
        self._days, self._scores, self._weights, self._squares, self._positive = table[:, order]
        places = np.split(order.argsort(), np.cumsum([head.shape[1] for head in heads]))
        self._places = {id(group): rows for group, rows in zip(groups, places, strict=False)}
        reached, taken = self._taken(np.arange(len(order)))
        self._overall = np.zeros((len(taken), len(order)))
        self._overall[:, reached] = taken
        self._overall_mass = [Mass.plus(*self._masses(reached, each)) for each in taken]

    def measure(
        self, groups: Sequence[Group], ranking: Ranking
    ) -> tuple[dict[str, Figure], list[dict[str, Any]]]:
        """A slice's figures, and a table of its own queue and its part of the overall one."""
        names = [[f"{stem}_at_{self._kind}:{size}" for stem in _FIGURES] for size in self._sizes]
        if self._lack or not ranking.labelled.weight:
            undefined = Figure(None, reason=self._lack or ranking.lack)
            return {name: undefined for row in names for name in row}, []
        rows = np.concatenate([self._places[id(g)] for g in groups if g.label is not None])
        rows.sort()
        positives = ranking.positives.mass
        figures: dict[str, Figure] = {}
        table = []
        # A row that is in the overall queue is in its own slice's too.
        rows, shares = self._taken(rows)
        for index, taken in enumerate(shares):
            found, wasted = self._masses(rows, taken)
            found_overall, wasted_overall = self._masses(rows, self._overall[index][rows])
            share = found_overall.plus(wasted_overall)
            precision = proportion(found, wasted, "no_labels")
            values = (
                precision,
                proportion(found, positives.minus(found), "no_positives"),
                scaled(precision, ranking.labelled.weight / positives.weight)
                if positives.weight
                else Figure.undefined("no_positives"),
                Figure(found.weight),
                proportion(share, self._overall_mass[index].minus(share), "no_labels"),
            )
            figures.update(zip(names[index], values, strict=True))
            table.append(
                {
                    "per": "window" if self._kind == "k" else "day",
                    "size": self._sizes[index],
                    "reviewed": found.weight + wasted.weight,
                    "found": found.weight,
                    "reviewed_in_overall_queue": share.weight,
                    "found_in_overall_queue": found_overall.weight,
                }
            )
        return figures, table

    def _taken(self, rows: Indices) -> tuple[Indices, list[Floats]]:
        """Those of the rows that reach their own queue, and for each size, the share it takes."""
        new_day = run_starts(self._days[rows])
        new_tie = new_day | run_starts(self._scores[rows])
        tie = new_tie.cumsum() - 1
        weights = np.bincount(tie, self._weights[rows])
        ahead = weights.cumsum() - weights
        ahead = ahead - np.maximum.accumulate(ahead * new_day[new_tie])
        reached = (ahead < self._sizes[-1])[tie].nonzero()[0]
        ahead, weights = ahead[tie[reached]], weights[tie[reached]]
        return rows[reached], [((size - ahead) / weights).clip(0, 1) for size in self._sizes]

    def _masses(self, rows: Indices, taken: Floats) -> tuple[Mass, Mass]:
        """The positives and the negatives that are taken."""
        weights, squares = self._weights[rows], self._squares[rows]
        positive = taken * self._positive[rows]
        found, wasted = (
            Mass(float((share * weights).sum()), float((share * squares).sum()))
            for share in (positive, taken - positive)
        )
        return found, wasted


def _head(group: Group, size: int, daily: bool) -> Floats:
    """Day, score, weight, squares and label of the top distinct scores of each day."""
    heads = [np.empty((5, 0))]
    for day, rows in _by_day(group) if daily else [(0, group)]:
        ranked = rank([rows])
        start = ranked.top(size)
        edges = np.append(
            run_starts(ranked.scores[start:]).nonzero()[0] + start, len(ranked.scores)
        )
        weights, squares = ranked.weight_from(edges), ranked.squares_from(edges)
        head = np.empty((5, len(edges) - 1))
        head[0], head[1], head[4] = day, ranked.scores[edges[:-1]], group.label == POSITIVE
        head[2], head[3] = weights[:-1] - weights[1:], squares[:-1] - squares[1:]
        heads.append(head[:, head[2] > 0])
    return np.concatenate(heads, axis=1)


def _by_day(group: Group) -> Iterator[tuple[int, Group]]:
    if group.days is None or not len(group.days):
        return
    # A stable sort of small integers is a radix sort.
    days = group.days.astype(np.min_scalar_type(group.days.max()))
    order = days.argsort(kind="stable")
    for rows in np.split(order, run_starts(days[order]).nonzero()[0][1:]):
        weights = None if group.weights is None else group.weights[rows]
        yield int(days[rows[0]]), replace(group, scores=group.scores[rows], weights=weights)
