"""The installed command, run as an operator runs it, and a table for it to watch."""

import os
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import sqlalchemy as sa
import urllib3

from monitor.domain.windows import Calendar
from tests.servers import Server, require

SCRIPTS = Path(sys.executable).parent


def shell(script, folder, **variables):
    """What the script prints. It must succeed."""
    path = os.pathsep.join([str(SCRIPTS), *os.get_exec_path()])
    done = subprocess.run(
        [require("sh"), "-ec", script],
        cwd=folder,
        env=os.environ | {"PATH": path} | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


class Service(Server):
    """`rocwatch serve`. Its config must listen on `port`."""

    def __init__(self, config):
        super().__init__()
        self._config = config

    def reload(self):
        self._processes[0].send_signal(signal.SIGHUP)

    def get(self, path):
        return urllib3.request("GET", f"http://127.0.0.1:{self.port}{path}", retries=False)

    def _prepare(self):
        pass

    def _commands(self):
        return [[SCRIPTS / "rocwatch", "serve", "-c", self._config]]

    def _is_ready(self):
        return self.get("/readyz").status == 200


def write_weeks(url, app_is_broken):
    """A week of predictions for each flag, ending with the last closed week. Returns the weeks.

    In a broken week, the scores of the channel `app` say nothing.
    """
    calendar, random = Calendar(), np.random.default_rng(1)
    last = calendar.last_closed(datetime.now(UTC))
    weeks = list(calendar.between(calendar.shift(last, 1 - len(app_is_broken)), last))
    channel = np.repeat(["app", "web"], [300, 1200])
    label = np.arange(len(channel)) % 5 == 0
    frames = [
        pd.DataFrame(
            {
                "created_at": week.start + timedelta(days=1),
                "score": random.normal(2.5 * (label & ~(broken & (channel == "app")))),
                "label": label,
                "channel": channel,
            }
        )
        for week, broken in zip(weeks, app_is_broken, strict=True)
    ]
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    pd.concat(frames).to_sql("predictions", engine, index=False)
    return weeks


def monitor_of(url):
    """The config of a monitor of that table."""
    return {
        "name": "complaints",
        "source": {"url": url, "table": "predictions"},
        "columns": {"time": "created_at", "score": "score", "label": "label"},
        "slice_by": ["channel"],
        "labels": {"delay": "0h"},
        "baseline": {"first": 2},
        "bounds": {"roc_auc": {"min": 0.75}, "pr_auc": "off"},
    }
