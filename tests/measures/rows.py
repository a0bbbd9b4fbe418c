"""Rows for the tests of the maths, and the batches that hold them."""

from dataclasses import dataclass, field

import numpy as np

from monitor.config.measures import Measures
from monitor.domain.batch import Batch, Group
from monitor.domain.slices import OVERALL
from monitor.measures.comparisons import compare
from monitor.measures.window import measure

F_LABELS, F_SCORES = [0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]
EVERYTHING = {
    "threshold": 0.5,
    "costs": {"false_positive": 1, "false_negative": 4},
    "recommend": {"beta": 2, "recall": 0.8, "precision": 0.5, "fpr": 0.1},
    "top_k": [3, 20],
    "daily_capacity": [2],
    "missed_cases": 3,
    "calibration": True,
    "at_prevalence": 0.02,
    "max_fpr": 0.2,
    "score_drift": True,
    "estimate": True,
}


@dataclass
class Rows:
    """Aligned columns. A label of None is pending."""

    labels: np.ndarray
    scores: np.ndarray
    weights: np.ndarray | None = None
    segments: np.ndarray | None = None
    days: np.ndarray | None = None
    ids: np.ndarray | None = None
    others: dict = field(default_factory=dict)

    @property
    def w(self):
        return np.ones(len(self.scores)) if self.weights is None else np.asarray(self.weights)

    def take(self, index):
        def part(column):
            return None if column is None else np.asarray(column)[index]

        columns = {name: part(column) for name, column in vars(self).items() if name != "others"}
        return Rows(**columns, others={name: part(column) for name, column in self.others.items()})

    def batch(self, **fields):
        sliced = self.segments is not None
        members = {}
        for row, label in enumerate(self.labels):
            cell = (str(self.segments[row]),) if sliced else ()
            members.setdefault((cell, None if label is None else str(label)), []).append(row)
        groups = []
        for (cell, label), index in members.items():
            rows = self.take(index)
            scores = rows.scores.astype(float)
            groups.append(
                Group(cell, label, scores, rows.others, rows.weights, rows.ids, rows.days)
            )
        return Batch(("segment",) if sliced else (), groups, **fields)

    def results(self, overrides=(), precedents=None, baseline=None, **measures):
        settings = Measures(**measures)
        table = measure(self.batch(), settings, overrides, precedents or {})
        return compare(table, baseline or {}, settings)

    def overall(self, baseline=None, precedent=None, **measures):
        precedents, baseline = precedent and {OVERALL: precedent}, baseline and {OVERALL: baseline}
        return self.results((), precedents, baseline, **measures)[OVERALL]

    def curve(self):
        return self.overall().curves[""]


def awkward(seed):
    """A few rows of both classes with scores from 0 to 1; by turns tied, weighted or both."""
    rng = np.random.default_rng(seed)
    size = int(rng.integers(8, 150))
    labels = np.append([0, 0, 1, 1], rng.random(size - 4) < rng.uniform(0.05, 0.7)).astype(int)
    scores, rival = 1 / (1 + np.exp(-rng.normal(labels * rng.uniform(-1, 2), 1.5, (2, size))))
    if seed % 2:
        scores, rival = scores.round(1), rival.round(1)
    weights = None
    if seed % 4 >= 2:
        weights = rng.uniform(0.5, 3, size) * np.append([1] * 4, rng.random(size - 4) > 0.1)
    segments, days = rng.choice(["a", "b", "c"], size), rng.integers(0, 3, size)
    return Rows(labels, scores, weights, segments, days, np.arange(size), {"rival": rival})


def calibrated(seed, size, centre=-3.0):
    """Rows whose score is their true chance of being positive."""
    rng = np.random.default_rng(seed)
    scores = 1 / (1 + np.exp(-rng.normal(centre, 1.5, size)))
    return Rows((rng.random(size) < scores).astype(int), scores)


def pair_wins(labels, scores):
    """For each positive (row) and negative (column): 1, a half or 0."""
    gaps = scores[labels == 1][:, None] - scores[labels == 0]
    return (np.sign(gaps) + 1) / 2


def delong(wins, labels, weights):
    """The weighted mean of a table of pairs, and its variance from the placements."""
    up, down = weights[labels == 1], weights[labels == 0]
    mean = up @ wins @ down / up.sum() / down.sum()
    variance = 0.0
    for own, placements in ((up, wins @ down / down.sum()), (down, up @ wins / up.sum())):
        size = own.sum() ** 2 / (own**2).sum()
        variance += ((own * (placements - mean)) ** 2).sum() / own.sum() ** 2 * size / (size - 1)
    return mean, variance
