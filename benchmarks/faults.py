"""Kills, hangs and refuses the daemon, and compares its store with an undisturbed run's.

python -m benchmarks.faults [--kills 80] [--rounds 3] [--seed N]

Time moves in stages: each one shortens `labels.delay`, which makes three more weeks due. In the
first stages two instances are killed at random moments. In the rest one instance lives through
rounds of every hang, and must end with the threads and connections that it began with.
"""

import argparse
import json
import random
import signal
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import sqlalchemy as sa

from monitor.config.load import load_config
from monitor.store import schema
from monitor.store.baselines import load_baseline
from monitor.store.database import Store
from monitor.store.outbox import undelivered
from monitor.store.records import Selection, alert_records, curve_records, result_records
from tests.receiver import Reply
from tests.servers import Postgres, Relay, wait_until
from tests.site import Daemon, Site, recent_monday

WEEKS_A_STAGE = 3
KILLS_A_STAGE = 4
DRIFT = ("roc_auc", "pr_auc", "prevalence")
POOL_GROWTH = 3
"""The pools of threads and of store connections keep what their busiest moment needed."""


def make_site(stack, server, stages):
    folder = Path(stack.enter_context(TemporaryDirectory()))
    weeks = stages * WEEKS_A_STAGE
    site = stack.enter_context(Site(folder, server.new_database(), recent_monday(weeks)))
    # Instances share the address in their links, as they would behind one proxy.
    site.config |= {"store": server.new_database(), "external_url": "http://127.0.0.1:9762"}
    site.monitor |= {"slice_by": ["segment", "channel"], "baseline": {"first": 2}}
    for week in range(weeks):
        # Incidents of every length begin and end inside and between stages.
        site.add_week(
            rows=3_000,
            chat=0.5 if week % 7 in (2, 3) else 0.85,
            web=0.5 if week % 11 == 8 else 0.85,
        )
    return site


def enter_stage(site, stage, stages):
    days = (stages - stage) * WEEKS_A_STAGE * 7
    site.monitor["labels"] = {"delay": f"{days}d6h", "revise_for": "0s"}


def is_settled(site, store, stage, since):
    with store.read() as db:
        windows = db.scalar(sa.select(sa.func.count()).select_from(schema.windows))
        finished = db.scalar(sa.select(schema.monitors.c.last_success_at))
        is_done = windows == stage * WEEKS_A_STAGE and finished and finished.timestamp() > since
        return is_done and not undelivered(db, db.scalars(sa.select(schema.monitors.c.name)).all())


def find_leader(daemons):
    return next((each for each in daemons if "now evaluates" in each.log), None)


def kill(site, server, last, stages, chance):
    counts = Counter()
    with Store(site.config["store"]) as store:
        for stage in range(1, last + 1):
            enter_stage(site, stage, stages)
            began = time.time()
            site.receiver.script(
                *chance.choices([503, 429, Reply(hang_up=True), Reply(delay=0.3)], k=2)
            )
            daemons = [Daemon(site), Daemon(site)]
            try:
                for _ in range(KILLS_A_STAGE):
                    leader = wait_until(partial(find_leader, daemons), 90)
                    # A stage's windows take about a quarter of a second, and delivery follows.
                    time.sleep(
                        chance.uniform(0, 0.25) if chance.random() < 0.7 else chance.uniform(0, 1.5)
                    )
                    if chance.random() < 0.1:
                        server.restart()
                        counts["database restarts"] += 1
                    victim = leader if chance.random() < 0.85 else chance.choice(daemons)
                    victim.kill()
                    counts["kills"] += 1
                    counts["kills with work left"] += not is_settled(site, store, stage, began)
                    daemons[daemons.index(victim)] = Daemon(site)
                # A run of receiver errors means back-offs of up to a minute each.
                wait_until(partial(is_settled, site, store, stage, began), 400)
                if time.time() - began > 60:
                    print(
                        f"Stage {stage} was slow:",
                        *(each.log for each in daemons),
                        sep="\n",
                        flush=True,
                    )
            except TimeoutError:
                print(*(each.log for each in daemons), sep="\n")
                raise
            finally:
                for daemon in daemons:
                    daemon.kill()
    return counts


class Usage(NamedTuple):
    threads: int
    store_connections: int
    other_connections: int

    def is_within(self, first):
        growth = [now - then for now, then in zip(self, first, strict=True)]
        return max(growth) <= POOL_GROWTH and not self.other_connections


class Hangs:
    """One instance, behind relays. Each hang is a block, within which its stage falls due."""

    def __init__(self, stack, site, chance, longest_seconds):
        self.site, self.chance, self._longest_seconds = site, chance, longest_seconds
        self.store = stack.enter_context(Store(site.config["store"]))
        self._to_store = stack.enter_context(Relay(site.config["store"]))
        self._to_source = stack.enter_context(Relay(site.monitor["source"]["url"]))
        site.monitor["source"] |= {"url": self._to_source.url, "timeout": "3s"}
        site.config["receivers"][0]["timeout"] = "2s"
        direct, site.config["store"] = site.config["store"], self._to_store.url
        self.daemon = stack.enter_context(site.serving())
        site.config["store"] = direct

    def reload(self):
        # The daemon's settings share the site's monitor.
        reloads = self.daemon.log.count("Reloaded")
        self.daemon.path.write_text(json.dumps(self.daemon.settings))
        self.daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.daemon.log.count("Reloaded") > reloads)

    def usage(self):
        """The least of a few looks, since a pass or a request may be under way."""
        process, looks = psutil.Process(self.daemon.process.pid), []
        store_port = sa.make_url(self._to_store.url).port
        for _ in range(10):
            ports = [each.raddr.port for each in process.net_connections() if each.raddr]
            ours = ports.count(store_port)
            others = len(self._to_source.clients) + ports.count(self.site.receiver.port)
            looks.append((process.num_threads(), ours, others))
            time.sleep(0.05)
        return Usage(*map(min, zip(*looks, strict=True)))

    @contextmanager
    def source_stalls(self):
        self._to_source.stall_after = self.chance.randint(4_000, 20_000)
        yield
        wait_until(lambda: self._to_source.stalled)
        self._to_source.stall_after = float("inf")

    @contextmanager
    def source_locks(self):
        failures = self.daemon.log.count("did not finish")
        with self.site.source.begin() as db:
            db.exec_driver_sql("LOCK predictions")
            yield
            wait_until(lambda: self.daemon.log.count("did not finish") > failures)

    @contextmanager
    def store_locks(self):
        table = self.chance.choice([schema.windows, schema.leases, schema.monitors])
        with self.store.write() as db:
            db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            db.exec_driver_sql(f"LOCK {table.name} IN SHARE MODE")
            yield
            self._linger()

    @contextmanager
    def store_freezes(self):
        yield
        time.sleep(self.chance.uniform(0, 0.25))
        self._to_store.frozen = True
        self._linger()
        self._to_store.thaw()

    @contextmanager
    def receiver_hangs_and_refusals(self):
        """The stage's notification, or else the next one, meets them."""
        refusal = self.chance.choice([400, 401, 403, 404, 410, 413, 422])
        self.site.receiver.script(Reply(delay=3_600, hang_up=True), refusal)
        yield

    def _linger(self):
        time.sleep(self.chance.uniform(0.5, 1) * self._longest_seconds)


HANGS = [
    Hangs.receiver_hangs_and_refusals,
    Hangs.source_stalls,
    Hangs.store_locks,
    Hangs.source_locks,
    Hangs.store_freezes,
]


def hang(site, first, stages, chance, longest_seconds):
    """The counts of what was done, and the daemon's usage at the start and after each round."""
    counts = Counter()
    with ExitStack() as stack:
        began = time.time()
        hangs = Hangs(stack, site, chance, longest_seconds)
        wait_until(partial(is_settled, site, hangs.store, first - 1, began), 90)
        usage = [hangs.usage()]
        for stage, disturb in zip(range(first, stages + 1), cycle(HANGS)):
            began = time.time()
            try:
                with disturb(hangs):
                    enter_stage(site, stage, stages)
                    hangs.reload()
                wait_until(partial(is_settled, site, hangs.store, stage, began), 400)
            except TimeoutError:
                print(hangs.daemon.log)
                raise
            counts[disturb.__name__.replace("_", " ")] += 1
            if disturb is HANGS[-1]:
                # A connection that froze in the pool is found out only when it is next used.
                with suppress(TimeoutError):
                    wait_until(lambda: hangs.usage().is_within(usage[0]))
                usage.append(hangs.usage())
    return counts, usage


def contents(site):
    monitors, everything = load_config(site.write_config()).monitors, Selection(all_revisions=True)
    with Store(site.config["store"]) as store, store.read() as db:
        calendars = {each.name: each.window.calendar for each in monitors}
        # The two runs pass at different times of the clock, which an alert's length follows.
        of_this_run = {"id", "opened_at", "resolved_at", "open_seconds"}
        alerts = [
            json.dumps(
                {key: alert[key] for key in alert.keys() - of_this_run},
                sort_keys=True,
            )
            for alert in alert_records(db, calendars, ended=True)
            if alert["metric"] in DRIFT
        ]
        generation = db.scalar(sa.select(schema.monitors.c.generation_id))
        return {
            "results": list(result_records(db, monitors, everything)),
            "snapshots": list(curve_records(db, monitors, everything)),
            "baseline": [load_baseline(db, generation)],
            "drift alerts": sorted(alerts),
            "notifications": told(site, set(db.scalars(sa.select(schema.outbox.c.id)))),
        }


def told(site, stored_ids):
    """The changes of drift alerts that the receiver accepted, once it has dropped repeated ids."""
    bodies = {}
    for request in site.receiver.requests:
        if request.accepted:
            first = bodies.setdefault(request.headers["webhook-id"], request.json)
            assert first == request.json, f"one id carried two messages: {first}, {request.json}"
    assert bodies.keys() == stored_ids, "a notification was lost"
    return [
        changes
        for body in bodies.values()
        if (
            changes := sorted(
                (each["fingerprint"], each["status"])
                for each in body["alerts"]
                if each["labels"]["metric"] in DRIFT
            )
        )
    ]


def compare(kills, rounds, seed, longest_seconds=35):
    """What was done, the usage, and the contents of the calm and the disturbed store.

    The store hangs for up to `longest_seconds`, which by default is past its limit for a lock.
    """
    killed, chance = kills // KILLS_A_STAGE, random.Random(seed)
    stages = killed + rounds * len(HANGS)
    with ExitStack() as stack:
        server = stack.enter_context(Postgres())
        calm, stormy = make_site(stack, server, stages), make_site(stack, server, stages)
        for stage in range(1, stages + 1):
            enter_stage(calm, stage, stages)
            calm.command("run")
        counts, usage = kill(stormy, server, killed, stages, chance), []
        if rounds:
            hung, usage = hang(stormy, killed + 1, stages, chance, longest_seconds)
            counts += hung
        counts["requests"] = len(stormy.receiver.requests)
        counts["failed requests"] = sum(not each.accepted for each in stormy.receiver.requests)
        return counts, usage, contents(calm), contents(stormy)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=80, help="at least 4")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    counts, usage, calm, stormy = compare(options.kills, options.rounds, options.seed)
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    for name, expected in calm.items():
        outcome = "equal" if stormy[name] == expected else "DIFFERENT"
        print(f"{name}: {len(expected)} expected, {outcome}")
    for name, figures in zip(Usage._fields, zip(*usage, strict=True), strict=False):
        print(f"{name.replace('_', ' ')}, at the start and after each round:", *figures)
    is_flat = all(each.is_within(usage[0]) for each in usage)
    print("flat" if is_flat else "GROWING")
    raise SystemExit(calm != stormy or not is_flat)


if __name__ == "__main__":
    main()
