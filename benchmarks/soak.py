"""Ten simulated years of the real daemon on 20 monitors: memory, threads and connections.

python -m benchmarks.soak [--weeks 520]
"""

import argparse
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import sqlalchemy as sa

from monitor.config.load import load_config
from monitor.exporter import Exporter
from monitor.server.daemon import Daemon
from monitor.store import schema
from monitor.store.database import Store
from tests.servers import Postgres, wait_until
from tests.site import MONDAY, WEEK, Site, recent_monday

MONITORS = 20


def soak(site, weeks):
    for week in range(weeks):
        site.add_week(rows=600, chat=0.5 if week % 20 > 16 else 0.85)
    config, now, process = load_config(site.write_config()), MONDAY, psutil.Process()
    with Store(site.config["store"]) as store:
        daemon = Daemon(config, store, lambda: now)
        exporter = Exporter(store, lambda: config, daemon.health)
        daemon.start()

        def ask(query):
            with store.read() as db:
                return db.scalar(query)

        stored = sa.select(sa.func.count()).select_from(schema.windows)
        connections = sa.text("SELECT count(*) FROM pg_stat_activity WHERE datname IS NOT NULL")
        print(f"{'week':>6}{'MB':>8}{'threads':>9}{'connections':>13}{'files':>7}")
        for week in range(1, weeks + 1):
            now = MONDAY + WEEK * week + config.monitors[0].labels.delay
            while ask(stored) < week * MONITORS or daemon.health.busy_since:
                # A reload wakes every job, as the next interval would.
                daemon.reload(lambda: config)
                wait_until(lambda: daemon.health.busy_since or ask(stored) == week * MONITORS)  # noqa: B023
                wait_until(lambda: not daemon.health.busy_since, 120)
            exporter.render()
            site.receiver.requests.clear()
            if week % max(weeks // 10, 1) == 0:
                figures = (
                    process.memory_info().rss / 1e6,
                    process.num_threads(),
                    ask(connections),
                    process.num_fds(),
                )
                print("{:>6}{:>8.0f}{:>9}{:>13}{:>7}".format(week, *figures), flush=True)
        daemon.stop()


def idle_megabytes(site):
    """Of a `rocwatch serve` process that has caught up, and has served a scrape and a page."""
    site.add_weeks(12, rows=600)
    with site.serving() as daemon:
        wait_until(lambda: daemon.log.count("evaluated") == 12 * MONITORS, 120)
        assert [daemon.get(path).status for path in ("/metrics", "/", "/monitor?name=m0")] == [
            200
        ] * 3
        return psutil.Process(daemon.process.pid).memory_info().rss / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=520)
    weeks = parser.parse_args().weeks
    logging.basicConfig(level=logging.ERROR)
    with Postgres() as server:
        for start in (recent_monday(12), MONDAY):
            with (
                TemporaryDirectory() as folder,
                Site(Path(folder), server.new_database(), start) as site,
            ):
                site.monitor["labels"] = {"revise_for": "7d"}
                site.config["monitors"] = [
                    site.monitor | {"name": f"m{n}"} for n in range(MONITORS)
                ]
                site.config["store"] = server.new_database()
                if start == MONDAY:
                    soak(site, weeks)
                else:
                    print(f"idle serve process: {idle_megabytes(site):.0f} MB")


if __name__ == "__main__":
    main()
