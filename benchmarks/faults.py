"""Kills two instances at random moments, and compares their store with an undisturbed run's.

python -m benchmarks.faults [--kills 200] [--seed N]

Time moves in stages: each one shortens `labels.delay`, which makes three more weeks due.
"""

import argparse
import json
import random
import time
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from monitor.config.load import load_config
from monitor.store import schema
from monitor.store.baselines import load_baseline
from monitor.store.database import Store
from monitor.store.outbox import undelivered
from monitor.store.records import Selection, alert_records, curve_records, result_records
from tests.receiver import Reply
from tests.servers import Postgres, wait_until
from tests.site import Daemon, Site, recent_monday

WEEKS_A_STAGE = 3
KILLS_A_STAGE = 4
DRIFT = ("roc_auc", "pr_auc", "prevalence")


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


def disturb(site, server, stages, chance):
    counts = Counter()
    with Store(site.config["store"]) as store:
        for stage in range(1, stages + 1):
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


def contents(site):
    monitors, everything = load_config(site.write_config()).monitors, Selection(all_revisions=True)
    with Store(site.config["store"]) as store, store.read() as db:
        alerts = [
            json.dumps(
                {key: alert[key] for key in alert.keys() - {"id", "opened_at", "resolved_at"}},
                sort_keys=True,
            )
            for alert in alert_records(db, monitors, ended=True)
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


def compare(kills, seed):
    """The counts of what was done, and the contents of the calm and the disturbed store."""
    stages = kills // KILLS_A_STAGE
    with ExitStack() as stack:
        server = stack.enter_context(Postgres())
        calm, stormy = make_site(stack, server, stages), make_site(stack, server, stages)
        for stage in range(1, stages + 1):
            enter_stage(calm, stage, stages)
            calm.command("run")
        counts = disturb(stormy, server, stages, random.Random(seed))
        counts["requests"] = len(stormy.receiver.requests)
        return counts, contents(calm), contents(stormy)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    counts, calm, stormy = compare(options.kills, options.seed)
    print(", ".join(f"{count} {name}" for name, count in counts.items()))
    for name, expected in calm.items():
        outcome = "equal" if stormy[name] == expected else "DIFFERENT"
        print(f"{name}: {len(expected)} expected, {outcome}")
    raise SystemExit(calm != stormy)


if __name__ == "__main__":
    main()
