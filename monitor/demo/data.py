"""A seeded year of predictions, and a config that watches them."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa
from scipy import special

from monitor.domain.windows import Calendar

WEEKS = 52
ROWS_A_WEEK = 20_000
SEGMENTS = {"consumer": 0.6, "smb": 0.28, "enterprise": 0.12}
CHANNELS = {"web": 0.46, "app": 0.31, "phone": 0.18, "chat": 0.05}
_RETRAINED_IN_WEEK = 10
_DECAY_WEEKS = 8

_CONFIG = """\
monitors:
  - name: complaints
    source: {url: "sqlite:///predictions.db", table: predictions}
    columns: {time: created_at, score: score, label: is_complaint, version: model_version}
    slice_by: [segment, channel]
    measures:
      threshold: 0.15
      costs: {false_positive: 5, false_negative: 80}
      recommend: {advise: cost}
      top_k: [200]
      calibration: true
"""


def write_demo(directory: Path, now: datetime) -> Path:
    """Write the predictions and the config, unless they are there, and return the config's path."""
    directory.mkdir(parents=True, exist_ok=True)
    write_predictions(f"sqlite:///{directory / 'predictions.db'}", now)
    config = directory / "rocwatch.yaml"
    if not config.exists():
        config.write_text(_CONFIG, encoding="utf-8")
    return config


def write_predictions(url: str, now: datetime) -> None:
    """A table that ends with the last week that is due. An existing table is left alone."""
    table = sa.Table(
        "predictions",
        sa.MetaData(),
        sa.Column("created_at", sa.DateTime, index=True),
        sa.Column("score", sa.Double),
        sa.Column("is_complaint", sa.Integer),
        *(sa.Column(name, sa.String(20)) for name in ("segment", "channel", "model_version")),
    )
    end = Calendar().last_closed(now - timedelta(hours=6)).end.replace(tzinfo=None)
    engine = sa.create_engine(url)
    with engine.begin() as db:
        if not sa.inspect(db).has_table(table.name):
            if db.dialect.name == "sqlite":
                # Its driver would commit the CREATE, and an interrupted demo would leave no rows.
                db.exec_driver_sql("BEGIN")
            table.create(db)
            random = np.random.default_rng(7)
            for week in range(WEEKS):
                _insert(db, _week(random, week, end - timedelta(weeks=WEEKS - week)))
    engine.dispose()


def _insert(db: sa.Connection, columns: list[list[Any]]) -> None:
    rows = list(zip(*columns, strict=True))
    if db.dialect.name == "sqlite":
        db.exec_driver_sql("INSERT INTO predictions VALUES (?, ?, ?, ?, ?, ?)", rows)
        return
    cursor: Any = db.connection.cursor()
    with cursor.copy("COPY predictions FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)


def _week(random: np.random.Generator, week: int, start: datetime) -> list[list[Any]]:
    count = int(ROWS_A_WEEK * random.uniform(0.95, 1.05))
    segment = random.choice(list(SEGMENTS), count, p=list(SEGMENTS.values()))
    channel = random.choice(list(CHANNELS), count, p=list(CHANNELS.values()))
    prevalence = np.where(channel == "chat", 0.04, 0.03)
    is_complaint = random.random(count) < prevalence

    # Binormal scores: the classes lie `intended` apart, but in chat they drift together.
    retrained = week >= _RETRAINED_IN_WEEK
    roc_auc = 0.87 if retrained else 0.85
    decay = max(week + 1 - (WEEKS - _DECAY_WEEKS), 0) / _DECAY_WEEKS
    intended = np.sqrt(2) * special.ndtri(roc_auc)
    actual = np.where(
        channel == "chat", np.sqrt(2) * special.ndtri(roc_auc - 0.22 * decay), intended
    )
    signal = random.normal(size=count) + actual * is_complaint
    score = special.expit(special.logit(prevalence) + intended * signal - intended**2 / 2)

    seconds = np.sort(random.integers(0, 7 * 86_400, count)).astype("timedelta64[s]")
    times = np.datetime_as_string(np.datetime64(start, "s") + seconds)
    version = np.full(count, "v2" if retrained else "v1")
    columns = (times, score.round(6), is_complaint.astype(int), segment, channel, version)
    return [column.tolist() for column in columns]
