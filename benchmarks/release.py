"""Backtests, the store's size and a scrape, beside an earlier commit on the same rows.

python -m benchmarks.release [--against COMMIT] [--only TEXT] [--scale 0.1]

Each side is a whole process with cached bytecode. The earlier commit must run on the libraries
that are installed, and it may do less: the first release has no daily checks.
"""

import argparse
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import tables
from benchmarks.tables import Shape
from benchmarks.timing import database_servers, print_machine

FIRST_RELEASE = "16d3211"
WIDE = Shape(rows=76_000, segments=100, channels=19)
NARROW = Shape(rows=2_000, segments=9, channels=4)
_SCRAPE = """
import statistics, sys, time
from pathlib import Path
from monitor.config.load import load_config
from monitor.exporter import Exporter, Health
from monitor.store.database import Store

config, times = load_config(Path(sys.argv[1])), []
with Store(config.store.get_secret_value()) as store:
    for _ in range(6):
        started = time.perf_counter()
        assert b"rocwatch_roc_auc{" in Exporter(store, lambda: config, Health()).render()
        times.append(time.perf_counter() - started)
print(statistics.median(times[1:]))
"""


def python(tree, *words):
    """Its output. Python finds `monitor` in the folder that it starts in."""
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, cwd=tree, check=True, capture_output=True).stdout


def show(name, unit, ours, theirs):
    print(f"{name:44}{ours:9.3f}{theirs:9.3f} {unit:3}{theirs / ours:7.2f}", flush=True)


def prepare(shape, weeks, folder, servers):
    url = tables.load(shape, [shape.rows] * weeks, folder, servers)
    config = tables.write_config(shape, url, folder, window={"history": weeks})
    slices = (shape.segments + 1) * (shape.channels + 1)
    return config, slices, ["-c", config, "--as-of", tables.as_of(weeks).isoformat()]


def backtest(shape, weeks, trees, folder, servers, scale):
    weeks = max(round(weeks * scale), 2)
    _, slices, options = prepare(shape, weeks, folder, servers)
    times = []
    for tree in trees:
        started = time.perf_counter()
        python(tree, "-m", "monitor", "backtest", *options)
        times.append(time.perf_counter() - started)
    show(f"backtest, {weeks} weeks by {slices:,} slices", "s", *times)


def stored(trees, folder, servers, scale):
    weeks = max(round(10 * scale), 2)
    config, slices, options = prepare(WIDE, weeks, folder, servers)
    sizes, scrapes = [], []
    for tree in trees:
        python(tree, "-m", "monitor", "run", *options)
        scrapes.append(float(python(tree, "-c", _SCRAPE, config)))
        files = list(folder.glob("rocwatch.db*"))
        sizes.append(sum(file.stat().st_size for file in files) / weeks / slices / 1_000)
        for file in files:
            file.unlink()
    show(f"store, for each of {slices:,} slices and {weeks} weeks", "KB", *sizes)
    show("first scrape after a change", "s", *scrapes)


CASES = {
    "store and scrape": stored,
    "backtest wide": partial(backtest, WIDE, 52),
    "backtest long": partial(backtest, NARROW, 787),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default=FIRST_RELEASE)
    parser.add_argument("--only", default="", help=f"part of a name: {', '.join(CASES)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the weeks")
    options = parser.parse_args()
    print_machine()
    print(f"{'':44}{'now':>9}{options.against:>9}    {'ratio':>7}")
    with TemporaryDirectory() as earlier, database_servers() as servers:
        trees = Path(__file__).parent.parent, earlier
        archive = subprocess.check_output(["git", "archive", options.against], cwd=trees[0])
        subprocess.run(["tar", "-x"], input=archive, cwd=earlier, check=True)
        for tree in trees:
            python(tree, "-m", "compileall", "-q", "monitor")
        for name, case in CASES.items():
            if options.only in name:
                with TemporaryDirectory() as folder:
                    case(trees, Path(folder), servers, options.scale)


if __name__ == "__main__":
    main()
