"""Times every page and API call on one year and on five years of history, and sizes the report.

    python -m benchmarks.pages

The pipeline computes ten weeks. The earlier ones are copies of the ninth, with ten ended alerts
each and the curves of the slices of one column.
"""

import argparse
import gc
import json
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import sqlalchemy as sa

from monitor.config.load import load_config
from monitor.demo.data import write_demo
from monitor.domain.alerts import Alert
from monitor.domain.slices import Slice
from monitor.pipeline.scheduled import run_monitor
from monitor.store import schema
from monitor.store.alerts import save_alerts
from monitor.store.database import Store
from monitor.store.leases import Leases
from monitor.store.monitors import load_status
from monitor.store.windows import list_windows
from monitor.web.report import write_report
from tests.web.site import served

START = datetime(2025, 1, 6, tzinfo=UTC)
WEEKS, CHANNELS, ROWS_A_CELL = 10, 19, 100
BROKEN = Slice([("channel", "c0")])


def write_source(folder, slices):
    """In the last week, one channel's scores say nothing."""
    segments = max(2, -(-(slices - CHANNELS - 1) // (CHANNELS + 1)))
    size, random = segments * CHANNELS * ROWS_A_CELL, np.random.default_rng(0)
    with closing(sqlite3.connect(folder / "source.db")) as source:
        for week in range(WEEKS):
            label, channel = random.random(size) < 0.1, random.integers(CHANNELS, size=size)
            ranked = (channel > 0) | (week < WEEKS - 1)
            rows = {
                "ts": (START + timedelta(weeks=week)).isoformat(),
                "score": random.normal(1.5 * label * ranked),
                "label": label,
                "segment": [f"s{index}" for index in random.integers(segments, size=size)],
                "channel": [f"c{index}" for index in channel],
            }
            pd.DataFrame(rows).to_sql("predictions", source, index=False, if_exists="append")
    monitor = {
        "name": "wide",
        "source": {"url": "sqlite:///source.db", "table": "predictions"},
        "columns": {"time": "ts", "score": "score", "label": "label"},
        "slice_by": ["segment", "channel"],
    }
    (folder / "rocwatch.yaml").write_text(json.dumps({"monitors": [monitor]}))
    return folder / "rocwatch.yaml"


def run(config, as_of):
    with Store(config.store.get_secret_value()) as store, Leases(store) as leases:
        for monitor in config.monitors:
            run_monitor(config, monitor, leases, as_of)


def lengthen(config, weeks):
    """Add earlier windows until there are this many."""
    with Store(config.store.get_secret_value()) as store, store.write() as db:
        generation_id = load_status(db, "wide").generation_id
        stored = list_windows(db, generation_id)
        model = stored[-2].id
        revision = db.execute(sa.select(schema.revisions).filter_by(id=model)).one()._asdict()
        del revision["id"]
        broad = sa.select(schema.results.c.slice_id).filter_by(revision_id=model)
        broad = broad.where(schema.results.c.level != "segment,channel")
        for back in range(1, weeks - len(stored) + 1):
            start = stored[0].window.start - timedelta(weeks=back)
            end = start + timedelta(weeks=1)
            copy = revision | {"window_start": start, "window_end": end}
            [new] = db.execute(sa.insert(schema.revisions), copy).inserted_primary_key
            window = {"generation_id": generation_id, "window_start": start, "revision_id": new}
            db.execute(sa.insert(schema.windows), window | {"checked_at": end, "held": False})
            for table in (schema.results, schema.verdicts, schema.snapshots):
                rows = sa.select(sa.literal(new), *table.c[1:]).where(table.c.revision_id == model)
                if table is schema.snapshots:
                    rows = rows.where(table.c.slice_id.in_(broad))
                db.execute(sa.insert(table).from_select(table.c.keys(), rows))
            alert = Alert("wide", BROKEN, "roc_auc", "critical", end, "It fell", "", start, start)
            alert = replace(alert, resolved_at=end, resolution="recovered")
            slices = (Slice([("segment", f"s{index}")]) for index in range(10))
            save_alerts(db, [replace(alert, slice=s, id=f"{new}-{s.id}") for s in slices])


def addresses(site):
    alert = site.json("alerts")[0]["id"]
    return {
        "overview": "/",
        "monitor": "/monitor?name=wide",
        "monitor, sorted": "/monitor?name=wide&sort=roc_auc&page=2",
        "monitor, earlier week": "/monitor?name=wide&window=2024-09-02",
        "slice": f"/slice?monitor=wide&id={BROKEN.id}",
        "alert": f"/alerts/{alert}",
        "alerts": "/alerts",
        "api: monitors": "/api/v1/monitors",
        "api: results": "/api/v1/results",
        "api: results, page 1,000": "/api/v1/results?offset=99900",
        "api: results, 1,000 of a week": "/api/v1/results?latest=true&limit=1000",
        "api: a year of one slice": "/api/v1/results?level=channel&slice=channel=c0&limit=52",
        "api: a channel's slices": "/api/v1/results?slice=channel=c0",
        "api: curves": "/api/v1/curves?latest=true",
        "api: thresholds": "/api/v1/thresholds",
        "api: alerts": "/api/v1/alerts?all=true",
    }


def milliseconds(site, address):
    started = time.perf_counter()
    response = site.get(address)
    assert response.status == 200, (address, response.data)
    return 1000 * (time.perf_counter() - started)


def time_pages(folder, slices, repeats):
    short, long = folder / "one", folder / "five"
    short.mkdir()
    one_year = load_config(write_source(short, slices))
    run(one_year, START + timedelta(weeks=WEEKS, days=1))
    lengthen(one_year, 52)
    shutil.copytree(short, long)
    five_years = load_config(long / "rocwatch.yaml")
    lengthen(five_years, 260)
    with served(one_year) as one, served(five_years) as five:
        # As `rocwatch serve` does. Otherwise full collections land on requests at random.
        gc.freeze()
        gc.set_threshold(100_000)
        count = len(one.json("results", latest="true", limit=5000))
        print(f"{count:,} slices; median of {repeats} requests over HTTP, in milliseconds")
        print(f"{'':32}{'1 year':>9}{'5 years':>9}{'ratio':>7}")
        for name, address in addresses(one).items():
            # The two take turns, so that a busy machine slows both alike. The first turn warms up.
            turns = [[milliseconds(s, address) for s in (one, five)] for _ in range(repeats + 1)]
            first, second = map(median, zip(*turns[1:], strict=True))
            print(f"{name:32}{first:9.1f}{second:9.1f}{second / first:7.2f}")


def size_report(folder):
    now = datetime.now(UTC)
    config = load_config(write_demo(folder, now))
    run(config, now)
    with Store(config.store.get_secret_value()) as store:
        started = time.perf_counter()
        write_report(store, config.monitors, folder / "report.html")
    megabytes = (folder / "report.html").stat().st_size / 1e6
    print(f"The demo's report: {megabytes:.2f} MB, in {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--slices", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=9)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as pages, tempfile.TemporaryDirectory() as demo:
        time_pages(Path(pages), options.slices, options.repeats)
        size_report(Path(demo))
