"""The weekly job beside its peers, on the same rows: times, ratios and peak memory.

python -m benchmarks.weekly [--only TEXT] [--scale 0.1] [--repeats 3] [--no-pandas]

rocwatch's time is a whole pass over a new week: reading, measuring, curves, judging against a
baseline of eight earlier weeks, and storing, with the daily checks of its seven days.
The peers only read and compute the three metrics.
"""

import argparse
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import peers
from benchmarks.timing import ROCWATCH, database_servers, in_process, print_machine, whole_process
from monitor.cli.process import tune_process
from monitor.config.load import load_config
from monitor.store.database import Store
from monitor.store.leases import Leases
from monitor.store.records import Selection, result_records

BASELINE_WEEKS = 8
MILLION = 1_000_000
CASES = {
    "5 million rows": {},
    "10 million rows, whole process": {"rows": 10 * MILLION},
    "50 million rows": {"rows": 50 * MILLION},
    "1,000 rows": {"rows": 1_000},
    "5,000 slices": {"rows": MILLION, "segments": 250, "channels": 19},
    "2 million rows in 5,000 slices, whole process": {
        "rows": 2 * MILLION,
        "segments": 250,
        "channels": 19,
    },
    "99% in one slice": {"rows": 2 * MILLION, "lopsided": True},
    "50% positives": {"rows": 2 * MILLION, "prevalence": 0.5},
    "0.01% positives": {"rows": 2 * MILLION, "prevalence": 0.0001},
    "ten distinct scores": {"rows": 2 * MILLION, "ten_scores": True},
    "weights": {"rows": 2 * MILLION, "weights": True},
    "20 features": {"features": 20},
    "a join": {"rows": 2 * MILLION, "join": True},
    "SQLite": {"rows": 2 * MILLION, "engine": "sqlite"},
    "MariaDB": {"rows": MILLION, "engine": "mariadb"},
    "MySQL": {"rows": MILLION, "engine": "mysql"},
    "DuckDB": {"engine": "duckdb"},
    "ClickHouse": {"engine": "clickhouse"},
    "Parquet folder": {"engine": "folder"},
    "Parquet file": {"rows": 2 * MILLION, "engine": "parquet"},
}
# What reads the rows for polars-ds. ADBC has no driver for MySQL on PyPI.
FASTEST_READERS = {
    "postgresql": "ADBC",
    "sqlite": "ADBC",
    "duckdb": "DuckDB",
    "clickhouse": "Arrow",
    "folder": "Polars",
    "parquet": "Polars",
}
OWNERS_MEASURES = {
    "threshold": 0.2,
    "costs": {"false_positive": 1, "false_negative": 20},
    "recommend": {"recall": 0.8, "precision": 0.3, "fpr": 0.01},
    "top_k": [100, 1_000],
    "daily_capacity": [50, 100],
    "missed_cases": 20,
    "calibration": True,
    "at_prevalence": 0.01,
    "max_fpr": 0.05,
}


def one_pass(config_path, as_of):
    # Every contender's process imports this file, so it loads heavy libraries only where needed.
    from monitor.pipeline.scheduled import run_monitor

    tune_process()
    config = load_config(config_path)
    with Store(config.store.get_secret_value()) as store, Leases(store) as leases:
        run_monitor(config, config.monitors[0], leases, as_of)


def stored_answer(config_path):
    config = load_config(config_path)
    with Store(config.store.get_secret_value()) as store, store.read() as db:
        return _answer(result_records(db, config.monitors, Selection(latest=True)))


def timed_pass(config_path, as_of, repeats, reset):
    timed = in_process(partial(one_pass, config_path, as_of), repeats, reset)
    return timed._replace(answer=stored_answer(config_path))


def one_file(path):
    from monitor.api import measure_rows
    from monitor.source.files import read_file

    rows = read_file(Path(path), ["score", "label", "segment", "channel"], ["score"])
    results = measure_rows(rows, "score", "label", {"slice_by": ["segment", "channel"]})
    return _answer(result.record() for result in results)


def _answer(records):
    return {
        tuple(record["slice"].values()): (record["roc_auc"], record["pr_auc"], record["prevalence"])
        for record in records
        if record["roc_auc"] is not None
    }


def with_baseline(shape, url, folder, **settings):
    """The config, and a function that puts the store back to just before the timed week."""
    from benchmarks import tables

    # The peers read one week, so the daily reading of earlier ones is timed apart, in commands.py.
    config = tables.write_config(shape, url, folder, labels={"revise_for": "0s"}, **settings)
    (folder / "rocwatch.db").unlink(missing_ok=True)
    one_pass(config, tables.as_of(BASELINE_WEEKS))
    shutil.copy(folder / "rocwatch.db", folder / "before.db")
    return config, partial(shutil.copy, folder / "before.db", folder / "rocwatch.db")


def contest(name, shape, folder, servers, repeats, with_pandas=True):
    """Each contender's name and timing, rocwatch first."""
    from benchmarks import tables

    earlier = [min(shape.rows, 50_000)] * BASELINE_WEEKS * (shape.engine != "parquet")
    url = tables.load(shape, [*earlier, shape.rows], folder, servers)
    query, as_of = tables.query(shape, BASELINE_WEEKS), tables.as_of(BASELINE_WEEKS + 1)
    if shape.engine == "parquet":
        yield "rocwatch", in_process(partial(one_file, url), repeats)
    else:
        config, reset = with_baseline(shape, url, folder)
        if "whole process" in name:
            command = [ROCWATCH, "run", "-c", config, "--as-of", as_of.isoformat()]
            yield "rocwatch", whole_process(command, repeats, reset)
            yield (
                "ADBC + polars-ds",
                whole_process(
                    [sys.executable, peers.__file__, url, query, *["--sparse"] * shape.sparse],
                    repeats,
                ),
            )
            return
        yield "rocwatch", timed_pass(config, as_of, repeats, reset)
    if shape.features:
        columns = {"time": "created_at", "score": "score", "label": "label"}
        columns["features"] = [f"feature_{number}" for number in range(shape.features)]
        config, reset = with_baseline(shape, url, folder, columns=columns)
        yield "rocwatch, features on", timed_pass(config, as_of, repeats, reset)
    if name == "50 million rows" or shape.features:
        return
    # polars-ds takes no weights.
    if reader := not shape.weights and FASTEST_READERS.get(shape.engine):
        yield (
            f"{reader} + polars-ds",
            in_process(partial(peers.adbc_polars, url, query, shape.sparse), repeats),
        )
    if with_pandas or not reader:
        slow_repeats = repeats if name in ("5 million rows", "1,000 rows") else 1
        yield (
            "pandas + scikit-learn",
            in_process(partial(peers.pandas_sklearn, url, query), slow_repeats),
        )
    if name == "5 million rows":
        yield "PostgreSQL's count", in_process(partial(peers.grouped_count, url, query), repeats)
        columns = {"time": "created_at", "score": "score", "label": "label", "id": "id"}
        config, reset = with_baseline(shape, url, folder, measures=OWNERS_MEASURES, columns=columns)
        yield "rocwatch, measures on", timed_pass(config, as_of, repeats, reset)


def disagreement(ours, theirs):
    assert ours.keys() == theirs.keys(), "the slices differ"
    return max(abs(a - b) for key in ours for a, b in zip(ours[key], theirs[key], strict=True))


def main():
    from benchmarks.tables import Shape

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", help="only the cases whose name starts so")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the rows")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--no-pandas", action="store_true", help="time pandas only where there is no faster peer"
    )
    options = parser.parse_args()
    # As the command does. Each contender's process inherits it before it loads NumPy.
    tune_process()
    print_machine()
    print(f"{'':47}{'':24}{'seconds':>9}{'ratio':>8}{'peak MB':>9}  largest difference")
    with database_servers() as servers:
        for name, settings in CASES.items():
            if not name.startswith(tuple(options.only or [""])):
                continue
            shape, ours = Shape(**settings), None
            shape = replace(shape, rows=max(int(shape.rows * options.scale), 1_000))
            with TemporaryDirectory() as folder:
                timings = contest(
                    name, shape, Path(folder), servers, options.repeats, not options.no_pandas
                )
                for who, timed in timings:
                    ours = ours or timed
                    gap = disagreement(ours.answer, timed.answer) if timed.answer else 0
                    print(
                        f"{name if timed is ours else '':47}{who:24}{timed.seconds:9.3f}"
                        f"{timed.seconds / ours.seconds:8.2f}{timed.megabytes:9.0f}  {gap:.0e}",
                        flush=True,
                    )
                    assert gap < 1e-9, "the answers differ"


if __name__ == "__main__":
    main()
