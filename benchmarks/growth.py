"""Times each call at one size and at ten times that size, by command, over HTTP and from Python.

    python -m benchmarks.growth [--scale 0.5] [--only features events]

A ratio far above 10 is a fault. Commands run in this process, so that the half second which Python
takes to start hides no growth. Each time is the least of up to four calls.
"""

import argparse
import gc
import json
import logging
import sqlite3
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import urllib3
from scipy import special

import monitor
from benchmarks.timing import print_machine
from monitor.config.load import load_config
from monitor.domain.events import Event
from monitor.exporter import Exporter, Health
from monitor.store.events import add_events
from tests.site import rocwatch
from tests.web.site import served

START, WEEKS, CHANNELS = datetime(2025, 1, 6, tzinfo=UTC), 6, 4
LAST_WEEK, END = (START + timedelta(weeks=each) for each in (WEEKS - 1, WEEKS))
REPEATS, SLOW_SECONDS = 4, 1.5
FIGURES = {"score": "score", "label": "label", "slice_by": ["segment", "channel"]}


@dataclass(frozen=True)
class Size:
    rows: int = 3_000
    """In a week."""
    features: int = 3
    slices: int = 15
    monitors: int = 1
    events: int = 0
    """Notes, beside what the passes record."""


def predictions(size):
    """In the last whole week, one channel's scores say nothing. A few days follow it."""
    random, days = np.random.default_rng(7), 7 * WEEKS + REPEATS
    rows, segments = size.rows * days // 7, max(size.slices // (CHANNELS + 1) - 1, 2)
    times = START + pd.to_timedelta(np.arange(rows) * (days * 86_400) // rows, unit="s")
    label, channel = random.random(rows) < 0.2, random.integers(CHANNELS, size=rows)
    is_ranked = (channel > 0) | (times < LAST_WEEK)
    kinds = (
        lambda: random.lognormal(3, size=rows).round(2),
        lambda: random.poisson(4, rows),
        lambda: np.array([f"kind {n}" for n in range(12)], object)[random.integers(12, size=rows)],
    )
    return pd.DataFrame(
        {
            "ts": times,
            "score": special.expit(random.normal(2.0 * label * is_ranked - 2)),
            "label": label.astype(int),
            "segment": [f"s{each}" for each in random.integers(segments, size=rows).tolist()],
            "channel": [f"c{each}" for each in channel.tolist()],
        }
        | {f"f{number}": kinds[number % 3]() for number in range(size.features)}
    )


class World:
    """A table, and a store that has been filled from it and is being served."""

    def __init__(self, size, stack, is_stored):
        self.size, self.rows = size, predictions(size)
        self.features = [name for name in self.rows if name.startswith("f")]
        if not is_stored:
            return
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with closing(sqlite3.connect(folder / "source.db")) as source:
            self.rows.to_sql("predictions", source, index=False)
            source.execute("CREATE INDEX by_time ON predictions (ts)")
        settings = {
            "source": {"url": "sqlite:///source.db", "table": "predictions"},
            "columns": {
                "time": "ts",
                "score": "score",
                "label": "label",
                "features": self.features,
            },
            "slice_by": FIGURES["slice_by"],
            "baseline": {"first": WEEKS - 2},
            "labels": {"revise_for": "0s"},
        }
        monitors = [settings | {"name": f"m{number}"} for number in range(size.monitors)]
        self.path, self._days = folder / "rocwatch.yaml", count()
        self.path.write_text(json.dumps({"monitors": monitors}))
        self.next_day()
        self.config = load_config(self.path)
        self.site = stack.enter_context(served(self.config))
        self.alert = self.site.json("alerts", monitor="m0")[0]["id"]
        note = Event("note", "Looked into it", ("m0",), (self.alert,), {"alert": "It fell"})
        with self.site.store.write() as db:
            times = pd.date_range(START, END, size.events).to_pydatetime()
            add_events(db, [replace(note, at=at) for at in times])

    def command(self, *arguments):
        outcome = rocwatch(*arguments, "-c", self.path)
        assert outcome.code == 0, outcome.err

    def next_day(self):
        at = END + timedelta(days=next(self._days), hours=6)
        self.command("run", "--as-of", at.isoformat())

    def get(self, address):
        url = self.site.url + address.format(alert=self.alert, events=self.size.events)
        response = urllib3.request("GET", url, timeout=300, retries=False)
        assert response.status == 200, (address, response.data)

    def scrape(self):
        assert (
            b"rocwatch_roc_auc{"
            in Exporter(self.site.store, lambda: self.config, Health()).render()
        )

    def explain(self):
        window = LAST_WEEK.date().isoformat()
        places = monitor.explain(
            self.rows, **FIGURES, features=self.features, time="ts", window=window
        )
        assert len(places)

    def backtest(self):
        monitor.backtest(self.rows, **FIGURES, features=self.features, time="ts")


def command(line):
    return "command", line, lambda world: world.command(*line.split())


def page(address):
    return "HTTP", address, lambda world: world.get(address)


def stored(method, **options):
    def call(world):
        return getattr(monitor.load(world.path), method)(**options)

    return "Python", f"load().{method}", call


def of_rows(name, **options):
    return "Python", name, lambda world: getattr(monitor, name)(world.rows, **FIGURES, **options)


EXPLAIN = [command("explain"), page("/api/v1/explain")]
EVENTS = [command("events"), page("/api/v1/events"), stored("events")]
NEXT_DAY = "command", "run, with a day to check", World.next_day
SCRAPE = "Python", "the first scrape", World.scrape
SEARCHES = [("Python", "explain", World.explain), ("Python", "backtest", World.backtest)]
NOTEBOOK = [
    of_rows("evaluate", time="ts", period="week"),
    of_rows("curves"),
    of_rows("plot_roc"),
    of_rows("plot_trend", time="ts"),
    *SEARCHES,
]
CASES = {
    "features": (
        Size(features=20),
        [
            *EXPLAIN,
            page("/monitor?name=m0"),
            page("/features?monitor=m0"),
            page("/feature?monitor=m0&name=f0"),
            page("/api/v1/features?limit=5000"),
            page("/alerts/{alert}"),
            SCRAPE,
            NEXT_DAY,
            *SEARCHES,
        ],
    ),
    "slices": (
        Size(rows=20_000, slices=100),
        [
            *EXPLAIN,
            *map(stored, ("results", "curves", "alerts", "plot_trend", "plot_roc")),
            SCRAPE,
            NEXT_DAY,
            *NOTEBOOK,
        ],
    ),
    "monitors": (
        Size(monitors=3),
        [
            *EXPLAIN,
            *EVENTS,
            page("/"),
            page("/api/v1/features?limit=5000"),
            *map(stored, ("results", "alerts")),
            SCRAPE,
            NEXT_DAY,
        ],
    ),
    "events": (
        Size(events=5_000),
        [
            *EVENTS,
            command("events --format csv"),
            command("events --kind alert_opened"),
            page("/api/v1/events?offset={events}"),
            page("/events?monitor=m0"),
            page("/monitor?name=m0"),
            page("/alerts/{alert}"),
            NEXT_DAY,
        ],
    ),
    "rows": (Size(rows=20_000), NOTEBOOK),
}


def seconds(call):
    times = []
    while len(times) < REPEATS and sum(times) < SLOW_SECONDS:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return min(times)


def time_growth(name, scale):
    size, calls = CASES[name]
    small = max(round(getattr(size, name) * scale), 1)
    with ExitStack() as stack:
        sizes = [replace(size, **{name: amount}) for amount in (small, 10 * small)]
        worlds = [World(each, stack, is_stored=name != "rows") for each in sizes]
        print(f"\n{name:48}{small:9,}{10 * small:9,}{'ratio':>7}")
        for interface, title, call in calls:
            first, second = (seconds(partial(call, world)) for world in worlds)
            row = f"{interface:9}{title:39}{first:9.3f}{second:9.3f}{second / first:7.1f}"
            print(row, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the sizes that grow.")
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    options = parser.parse_args()
    print_machine()
    logging.disable(logging.WARNING)
    # As the commands do.
    gc.set_threshold(100_000)
    for name in options.only:
        time_growth(name, options.scale)
