"""Changes that an operator asks for: a new baseline, and reading stored windows again."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from itertools import takewhile

from monitor.config.judging import BaselineRule
from monitor.config.model import Config, Monitor
from monitor.domain.baselines import Baseline
from monitor.drift.membership import DEFAULT_SIZE, sole_version
from monitor.errors import InputError
from monitor.notify.announce import announce
from monitor.pipeline.fingerprints import results_fingerprint
from monitor.pipeline.run import Track, monitor_lease
from monitor.pipeline.work import Work
from monitor.source.sql import SqlSource
from monitor.store.leases import Leases
from monitor.store.monitors import load_generations, load_status, update_generation

_PURGED = 0.5
"""Unless it is forced, `recompute` holds a reading that has lost more than this share."""


def rebaseline(
    config: Config, monitor: Monitor, leases: Leases, rule: BaselineRule | None, since: date | None
) -> Baseline:
    """Without a rule, the config's kind and size. Without a date, see `_fresh_start`."""
    with _work(config, monitor, leases) as work:
        if rule is None:
            rule = monitor.baseline
            if rule.from_ or (since and rule.file):
                rule = BaselineRule(first=DEFAULT_SIZE)
        start = monitor.window.calendar.window_of(since).start if since else _fresh_start(work)
        return work.rebaseline(rule, start, "rebaseline")


def recompute(
    config: Config,
    monitor: Monitor,
    leases: Leases,
    since: date | None,
    until: date | None,
    force: bool,
    track: Track = iter,
) -> Counter[str]:
    """How many windows were `revised`, `unchanged` and `held`."""
    calendar = monitor.window.calendar
    with _work(config, monitor, leases) as work:
        windows = [
            stored.window
            for stored in work.history.stored.values()
            if (since is None or stored.window >= calendar.window_of(since))
            and (until is None or stored.window <= calendar.window_of(until))
        ]
        first_row_at = work.source.first_time()
        if first_row_at and first_row_at < work.generation.first_row_at:
            # Older rows have been loaded since the first start. The next pass fills them in.
            with work.lease.write() as db:
                update_generation(db, work.generation.id, first_row_at=first_row_at)
        work.source.expect(windows)
        loss = 1.0 if force else _PURGED
        outcomes = {window: work.revise(window, loss, judge=False) for window in track(windows)}
        if revised := [window for window, outcome in outcomes.items() if outcome == "revised"]:
            work.judge_again(revised[0].start)
        return Counter(outcomes.values())


def _fresh_start(work: Work) -> datetime:
    """The first window of a model version newer than the baseline, unless it has decayed since.

    Failing that, the first that begins after the last pass: one already under way, or still waiting
    for its labels, may hold the very fault that the retrain mends.
    """
    stored = list(work.history.stored.values())
    version = sole_version(stored[-1].versions)
    run = list(takewhile(lambda item: sole_version(item.versions) == version, reversed(stored)))
    if version and len(run) < len(stored) and run[-1].window.start > work.tracker.baseline.since:
        faults = (alert.since for alert in work.tracker.open.values() if alert.is_drift)
        if all(since is None or since <= run[-1].window.start for since in faults):
            return run[-1].window.start
    return work.monitor.window.calendar.containing(max(item.checked_at for item in stored)).end


@contextmanager
def _work(config: Config, monitor: Monitor, leases: Leases) -> Iterator[Work]:
    with monitor_lease(leases, monitor.name) as lease, SqlSource(monitor) as source:
        with leases.store.read() as db:
            wanted = load_status(db, monitor.name).generation_id, results_fingerprint(monitor)
            known = load_generations(db, monitor.name)
        generation = next((each for each in known if (each.id, each.fingerprint) == wanted), None)
        work = generation and Work(lease, monitor, generation, source, datetime.now(UTC))
        if not (work and work.history.starts):
            raise InputError(
                f"{monitor.name} has no results under these settings yet. Run `rocwatch run` first."
            )
        work.follow_settings()
        yield work
        with lease.write() as db:
            announce(db, config, monitor.name, datetime.now(UTC))
