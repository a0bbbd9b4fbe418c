"""One installation of rocwatch, driven through its commands."""

import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import sqlalchemy as sa
import urllib3
from scipy import special

from monitor.cli import main
from tests.receiver import MockReceiver
from tests.servers import free_port, wait_until

# Commands run in this process, whose NumPy has already chosen its vector instructions. A daemon
# must keep the same ones, or the last digit of an arcsine would differ between the two.
os.environ.setdefault("NPY_DISABLE_CPU_FEATURES", "")

MONDAY = datetime(2024, 1, 1, tzinfo=UTC)
WEEK = timedelta(weeks=1)

PREDICTIONS = sa.Table(
    "predictions",
    sa.MetaData(),
    sa.Column("id", sa.Integer),
    sa.Column("created_at", sa.DateTime, index=True),
    sa.Column("score", sa.Double),
    sa.Column("label", sa.Integer),
    sa.Column("truth", sa.Integer),
    *(sa.Column(name, sa.String(50)) for name in ("segment", "channel", "version")),
)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def rocwatch(*arguments):
    """The command, in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        patch.object(sys, "argv", ["rocwatch", *map(str, arguments)]),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as exit:
            return Outcome(exit.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def recent_monday(weeks):
    """The start that makes the last of so many weeks the newest that is due today."""
    due = datetime.now(UTC) - timedelta(hours=6)
    return MONDAY + WEEK * ((due - MONDAY) // WEEK - weeks)


class Site:
    def __init__(self, folder, source_url=None, start=MONDAY):
        self.folder, self.start, self.weeks = folder, start, 0
        self.receiver = MockReceiver()
        self.random = np.random.default_rng(7)
        self.source = sa.create_engine(
            source_url or f"sqlite:///{folder}/source.db", poolclass=sa.NullPool
        )
        PREDICTIONS.create(self.source)
        self.monitor = {
            "name": "fraud",
            "source": {"url": self.source.url.render_as_string(False), "table": "predictions"},
            "columns": {"time": "created_at", "score": "score", "label": "label"},
            "slice_by": ["channel"],
            "baseline": {"first": 4},
        }
        self.config = {
            "monitors": [self.monitor],
            "receivers": [{"name": "oncall", "type": "webhook", "url": self.receiver.url}],
        }

    def __enter__(self):
        self.receiver.__enter__()
        return self

    def __exit__(self, *_):
        self.receiver.__exit__()

    def add_week(
        self,
        roc_auc=0.85,
        rows=2_000,
        prevalence=0.1,
        channels=("web", "chat"),
        version="v1",
        **own,
    ):
        """Binormal rows over the week. A keyword such as `chat=0.6` is one channel's ROC-AUC."""
        channel = self.random.choice(channels, rows)
        labels = (self.random.random(rows) < prevalence).astype(int)
        apart = np.sqrt(2) * special.ndtri([own.get(name, roc_auc) for name in channel])
        scores = special.expit(self.random.normal(size=rows) + apart * labels - 3)
        self.add_rows(labels.tolist(), scores.tolist(), channel.tolist(), version)

    def add_weeks(self, count, **settings):
        for _ in range(count):
            self.add_week(**settings)

    def add_rows(self, labels, scores, channels=None, version="v1"):
        start = (self.start + WEEK * self.weeks).replace(tzinfo=None)
        rows = [
            {
                "id": self.weeks * 1_000_000 + index,
                "created_at": start + WEEK * index / len(labels),
                "score": score,
                "label": label,
                "truth": label,
                "segment": "ab"[index % 2],
                "channel": channels[index] if channels else "web",
                "version": version,
            }
            for index, (label, score) in enumerate(zip(labels, scores, strict=True))
        ]
        self.weeks += 1
        if rows:
            with self.source.begin() as db:
                db.execute(PREDICTIONS.insert(), rows)

    def sql(self, statement, week=None):
        """`{week}` in the statement picks one week's rows: by default, the newest."""
        number = self.weeks - 1 if week is None else week
        with self.source.begin() as db:
            db.execute(sa.text(statement.format(week=f"id / 1000000 = {number}")))

    def write_config(self):
        path = self.folder / "rocwatch.yaml"
        path.write_text(json.dumps(self.config))
        return path

    def command(self, *arguments, code=0):
        outcome = rocwatch(*arguments, "-c", self.write_config())
        assert outcome.code == code, outcome.err
        return outcome

    def as_of(self, days=0):
        """Just after the newest week fell due, or some days later."""
        return (self.start + WEEK * self.weeks + timedelta(days=days, hours=6)).isoformat()

    def run(self, days=0, code=0):
        return self.command("run", "--as-of", self.as_of(days), code=code)

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--format", "json").out)

    def overall(self, *arguments):
        return self.json("results", "--level", "overall", *arguments)

    def open_alerts(self):
        return {(alert["slice"].get("channel"), alert["metric"]) for alert in self.json("alerts")}

    def pages(self):
        """For each notification, its alerts as (status, channel, metric)."""
        return [
            [
                (each["status"], each["labels"].get("channel"), each["labels"]["metric"])
                for each in body["alerts"]
            ]
            for body in self.receiver.bodies
        ]

    @contextmanager
    def serving(self, *arguments, ready=True):
        daemon = Daemon(self, *arguments)
        try:
            if ready:
                wait_until(daemon.is_up)
            yield daemon
        finally:
            daemon.kill()


class Daemon:
    """`rocwatch serve` in a process of its own."""

    def __init__(self, site, *arguments):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.settings = site.config | {"listen": f"127.0.0.1:{port}"}
        self.path, self._log = site.folder / f"serve-{port}.yaml", site.folder / f"serve-{port}.log"
        self.path.write_text(json.dumps(self.settings))
        with self._log.open("w") as log:
            command = [sys.executable, "-m", "monitor", "serve", "-c", self.path, *arguments]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ)

    @property
    def log(self):
        return self._log.read_text()

    def get(self, path, headers=None):
        return urllib3.request("GET", self.url + path, headers=headers, retries=False, timeout=20)

    def is_up(self):
        assert self.process.poll() is None, self.log
        try:
            return self.get("/healthz").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def gauge(self, name, *labels):
        """The value of the first series whose text holds all the labels, or None."""
        for line in self.get("/metrics").data.decode().splitlines():
            if line.startswith((f"{name}{{", f"{name} ")) and all(
                label in line for label in labels
            ):
                return float(line.rpartition(" ")[2])
        return None

    def kill(self):
        self.process.kill()
        self.process.wait()
