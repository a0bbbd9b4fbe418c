"""A seeded, made-up model, and rocwatch's own measuring, judging and paging run on it."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from scipy import special

from monitor.config.model import Monitor
from monitor.domain.batch import NEGATIVE, POSITIVE, Batch, Group
from monitor.domain.revisions import Revision
from monitor.domain.windows import Window
from monitor.drift.history import History
from monitor.drift.judge import JudgingState, judge
from monitor.drift.membership import start_baseline
from monitor.measures.window import measure
from monitor.notify.news import Pager

START = datetime(2024, 1, 1, tzinfo=UTC)
WEEK = timedelta(weeks=1)
ROC_AUC = 0.85
LABEL_LAG_DAYS = 21
RING_SIZES = np.arange(1, 61)
RING_CHANCES = RING_SIZES**-2.2 / (RING_SIZES**-2.2).sum()


@dataclass(frozen=True)
class World:
    segments: int = 8
    channels: int = 4
    rows: int = 50_000
    prevalence: float = 0.02
    wobbly: bool = False
    """Adds a shared and a per-cell shock each week: SD 0.015 in ROC-AUC, 0.2 in log prevalence."""
    autocorrelation: float = 0.0
    rough: bool = False
    """Adds a shared shock each week, with an SD of 0.035 in ROC-AUC."""
    rings: bool = False
    """Positives come in bursts that share a cell and nearly a score: Zipf 2.2, up to 60."""


class Model:
    """Binormal scores in cells whose shares are proportional to 1 / rank."""

    def __init__(self, world, seed):
        self.world, self.random = world, np.random.default_rng(seed)
        self.cells = [
            (f"s{segment}", f"c{channel}")
            for segment in range(1, world.segments + 1)
            for channel in range(1, world.channels + 1)
        ]
        shares = np.array(
            [1 / int(segment[1:]) / int(channel[1:]) for segment, channel in self.cells]
        )
        self.shares = shares / shares.sum()
        self.shocks = self.random.normal(size=(2, 1 + len(self.cells)))

    def week(self, drop=0.0, where=None):
        """One week's groups. ROC-AUC is lower by `drop` in the cells with the value `where`."""
        world, random, rho = self.world, self.random, self.world.autocorrelation
        self.shocks = rho * self.shocks + np.sqrt(1 - rho**2) * random.normal(
            size=self.shocks.shape
        )
        shock = (self.shocks[:, :1] + self.shocks[:, 1:]) * world.wobbly
        hit = np.array([where is None or where in cell for cell in self.cells])
        roc_auc = ROC_AUC + 0.015 * shock[0] + 0.035 * world.rough * self.shocks[0, 0] - drop * hit
        apart = np.sqrt(2) * special.ndtri(np.minimum(roc_auc, 0.995))
        rows = random.multinomial(world.rows, self.shares)
        positives = random.binomial(rows, world.prevalence * np.exp(0.2 * shock[1]))
        groups = []
        for cell, gap, total, count in zip(self.cells, apart, rows, positives, strict=True):
            for label, signal in (
                (POSITIVE, self._positives(gap, count)),
                (NEGATIVE, random.normal(size=total - count)),
            ):
                if len(signal):
                    groups.append(Group(cell, label, self._calibrated(signal)))
        return groups

    def _positives(self, gap, count):
        random = self.random
        if not self.world.rings:
            return random.normal(gap, size=count)
        rings = random.binomial(count, 1 / (RING_SIZES @ RING_CHANCES))
        sizes = random.choice(RING_SIZES, rings, p=RING_CHANCES)
        return random.normal(gap, size=rings).repeat(sizes) + random.normal(0, 0.05, sizes.sum())

    def _calibrated(self, signal):
        apart = np.sqrt(2) * special.ndtri(ROC_AUC)
        return special.expit(special.logit(self.world.prevalence) + apart * signal - apart**2 / 2)


class Watcher:
    """One monitor from its first week on, with the store left out."""

    def __init__(self, **settings):
        self.monitor = Monitor.model_validate(
            {
                "name": "simulated",
                "source": {"url": "sqlite://", "table": "predictions"},
                "columns": {"time": "time", "score": "score", "label": "label"},
                "slice_by": ["segment", "channel"],
            }
            | settings
        )
        baseline = start_baseline(self.monitor, self.monitor.baseline, START, 1, "first start")
        self.state = JudgingState((baseline,), START)
        self.history, self.pager, self.verdicts = History({}, {}), Pager(), {}

    @property
    def open(self):
        return self.state.open

    def measure(self, groups):
        return measure(Batch(self.monitor.slice_by, groups), self.monitor.measures).without_curves()

    def see(self, tables, day=None):
        """Take the results of some weeks, by number. Returns the alerts that would page."""
        now = START + (WEEK * (max(tables) + 1) if day is None else timedelta(days=day))
        now += self.monitor.labels.delay
        tables = {START + WEEK * week: table for week, table in tables.items()}
        revisions = {start: Revision(Window(start, start + WEEK), now, now) for start in tables}
        self.history = History(self.history.revisions | revisions, self.history.tables | tables)
        starts = self.history.since(min(tables))
        for start in starts:
            alerts_at = now if start == starts[-1] else None
            judgement = judge(self.monitor, self.history, self.state, start, now, alerts_at)
            self.state, self.verdicts = judgement.state, judgement.verdicts
        return self.pager.hear(list(self.open.values()))


def label_days(groups, week, random):
    """For each row, the day on which its label arrives: up to three weeks after it was scored."""
    return [
        7 * (week + random.random(len(group.scores)))
        + LABEL_LAG_DAYS * random.random(len(group.scores))
        for group in groups
    ]


def as_known_on(day, groups, arrivals):
    known, pending = [], {}
    for group, arrival in zip(groups, arrivals, strict=True):
        arrived = arrival <= day
        if arrived.any():
            known.append(Group(group.cell, group.label, group.scores[arrived]))
        if not arrived.all():
            pending.setdefault(group.cell, []).append(group.scores[~arrived])
    return known + [Group(cell, None, np.concatenate(parts)) for cell, parts in pending.items()]
