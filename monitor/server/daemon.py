"""The schedule. It only wakes things: the store says what is due."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Event, Lock

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler

from monitor.config.includes import gone_message
from monitor.config.model import Config, Monitor
from monitor.config.receivers import Receiver
from monitor.errors import LeaseLost, RocwatchError, StoreUnavailable
from monitor.exporter import Health
from monitor.notify.delivery import deliver
from monitor.notify.request import Request
from monitor.notify.routing import idle_matches, unrouted
from monitor.notify.sender import post
from monitor.notify.stuck import has_stuck_page
from monitor.pipeline.scheduled import serve_monitor, tidy
from monitor.pipeline.undelivered import report_undelivered
from monitor.server.jobs import Jobs
from monitor.server.leadership import Leadership
from monitor.server.pacing import Pacer
from monitor.server.turnstile import Turnstile
from monitor.source.opening import open_source
from monitor.source.protocol import Source
from monitor.store.database import Store
from monitor.store.leases import Leases
from monitor.store.owners import lost_files
from monitor.threads import in_background, note_progress

log = logging.getLogger(__name__)

_TICK_SECONDS = 3
_LATE_TICK_SECONDS = 15
_PASS_SECONDS = 30
_HEARTBEAT_SECONDS = 60
_LONGEST_RETRY_SECONDS = 300
_HAND_OVER_SECONDS = 2
_WORK = "work"
"""The job store that is filled while this instance leads."""

_now = partial(datetime.now, UTC)


class Daemon:
    def __init__(self, config: Config, store: Store, clock: Callable[[], datetime] = _now) -> None:
        """`clock` decides which windows are due. Leases and retries use the real one."""
        self.config, self._clock = config, clock
        self.health = Health()
        self._store, self._leases = store, Leases(store)
        self._leadership = Leadership(self._leases)
        self._led: frozenset[str] = frozenset()
        self._scheduler = BackgroundScheduler(
            # Threads are made only as needed, so this is a ceiling that no config reaches.
            executors={"default": ThreadPoolExecutor(1_000)},
            job_defaults={"misfire_grace_time": None},
            timezone=UTC,
        )
        self._scheduler.add_jobstore("memory", _WORK)
        self._lock = Lock()
        self._stopping = Event()
        self._jobs = Jobs(self.health, self._stopping)
        self._turnstiles: dict[str, Turnstile] = defaultdict(Turnstile)
        self._pacer = Pacer()
        self._passes: dict[str, tuple[Monitor, Source]] = {}
        self._failures: dict[str, int] = {}
        self._drained: set[str] = set()
        self._passed: set[str] = set()
        self._leading_since, self._beat_at = math.inf, -math.inf
        self._withheld_for: str | None = None

    def start(self) -> None:
        self.health.tick_due = time.monotonic() + _LATE_TICK_SECONDS
        _warn_of_routing(self.config)
        self._scheduler.start()
        self._every(_TICK_SECONDS, "tick", self._tick, jobstore="default")

    def stop(self) -> None:
        """Hand over at once. Work in progress can no longer commit, and its queries are ended."""
        self._stopping.set()
        if self._scheduler.running:
            self._scheduler.shutdown(wait=False)
        # A store that hangs must not keep the queries from being ended.
        wait([in_background("leases", self._leases.close)], _HAND_OVER_SECONDS)
        self._cancel_unwanted()

    def why_stuck(self) -> str | None:
        """What keeps this instance from working, if anything. It never waits, and names nothing."""
        if self.health.is_tick_late:
            return "The store cannot be written, or the scheduler is stuck."
        return "A pass or a delivery is stuck." if self._jobs.stuck() else None

    def reload(self, load: Callable[[], Config]) -> bool:
        """Take the config that `load` gives, unless it is bad. Says whether it was taken."""
        try:
            config = load()
            if (config.store, config.listen) != (self.config.store, self.config.listen):
                raise RocwatchError("store and listen can change only with a restart.")
            _refuse_lost_files(self.config, config)
        except RocwatchError as error:
            self.health.config_ok = False
            log.error("The new config is refused, and the old one keeps running. %s", error)
            return False
        with self._lock:
            self.config, self.health.config_ok = config, True
            self._schedule_work()
        # New monitors wait for their leases.
        self._wake("tick", 0)
        log.info("Reloaded the config")
        _warn_of_routing(config)
        return True

    def _tick(self) -> None:
        self._store.check_writable()
        try:
            self._leadership.renew([monitor.name for monitor in self.config.monitors])
        finally:
            self._lead(self._leadership.monitors)
        self.health.last_tick_at = _now()
        self.health.tick_due = time.monotonic() + _LATE_TICK_SECONDS

    def _lead(self, monitors: frozenset[str]) -> None:
        with self._lock:
            if monitors != self._led:
                if not self._led:
                    self._leading_since = time.monotonic()
                self._led, self.health.leader = monitors, bool(monitors)
                self._schedule_work()

    def _schedule_work(self) -> None:
        self._scheduler.remove_all_jobs(_WORK)
        self._drained.clear()
        self.health.lacks_file &= bool(self._led)
        self._cancel_unwanted()
        if self._led:
            for monitor in filter(self._is_wanted, self.config.monitors):
                self._every(_PASS_SECONDS, f"monitor {monitor.name}", self._pass, monitor)
            for receiver in self.config.receivers:
                self._every(1, f"receiver {receiver.name}", self._deliver, receiver)
            self._every(_PASS_SECONDS, "tidy", tidy, self.config, self._leases)
            self._every(_PASS_SECONDS, "undelivered", report_undelivered, self.config, self._store)
            self._every(_PASS_SECONDS, "included files", self._look_for_lost_files)
            if url := self.config.heartbeat_url:
                self._every(1, "heartbeat", self._heartbeat, url.get_secret_value())
        self._jobs.keep_only(self._job_names())

    def _is_wanted(self, monitor: Monitor) -> bool:
        is_led = monitor.name in self._led and not self._stopping.is_set()
        return is_led and monitor in self.config.monitors

    def _cancel_unwanted(self) -> None:
        """A read under old settings, or an old leader, would keep the lease from the next pass."""
        for monitor, source in self._passes.copy().values():
            if not self._is_wanted(monitor):
                source.cancel()

    def _pass(self, monitor: Monitor) -> None:
        name, job = monitor.name, f"monitor {monitor.name}"
        with self._lock:
            turnstile = self._turnstiles[monitor.source.location]
        turn = turnstile.turn((monitor.source.table, monitor.source.query), name in self._failures)
        # If those ahead are stuck, it shows in them.
        note_progress(math.inf)
        with turn, open_source(monitor) as opened, self._pacer.paced(opened) as source:
            note_progress()
            config, self._passes[name] = self.config, (monitor, source)
            began = self.health.busy_since[name] = _now()
            try:
                if self._is_wanted(monitor):
                    serve_monitor(config, monitor, self._leases, source, self._clock())
                self._failures.pop(name, None)
            except Exception as error:
                self._wake(job, self._pause_after(error, name, (_now() - began).total_seconds()))
                raise
            finally:
                del self._passes[name], self.health.busy_since[name]
                self._passed.add(name)
                if config is not self.config or monitor not in config.monitors:
                    # A reload found this job running, and so could not start it again.
                    self._wake(job, 1)

    def _pause_after(self, error: Exception, monitor: str, spent_seconds: float) -> float:
        if isinstance(error, LeaseLost):
            return _TICK_SECONDS
        failures = self._failures[monitor] = self._failures.get(monitor, 0) + 1
        longest = _PASS_SECONDS if isinstance(error, StoreUnavailable) else _LONGEST_RETRY_SECONDS
        # A read that fails slowly is not repeated at once: the database may be struggling.
        return min(max(2.0 ** min(failures, 20), spent_seconds), longest)

    def _deliver(self, receiver: Receiver) -> None:
        # What the last leader left waiting is tried at once, whatever its back-off.
        deliver(self._leases, self.config, receiver, eager=receiver.name not in self._drained)
        self._drained.add(receiver.name)

    def _look_for_lost_files(self) -> None:
        """A file may have gone while no daemon ran. Then nobody watches, or nobody is told."""
        with self._store.read() as db:
            lost = lost_files(db, self.config)
        for message in () if self.health.lacks_file else lost:
            log.error("%s", message)
        self.health.lacks_file = bool(lost)

    def _heartbeat(self, url: str) -> None:
        now = time.monotonic()
        # A daemon that dies in its first passes, again and again, must not beat at each start.
        is_proven = self._led <= self._passed or now - self._leading_since >= _HEARTBEAT_SECONDS
        if not is_proven or now - self._beat_at < _HEARTBEAT_SECONDS:
            return
        reason, known = self._why_no_heartbeat(), self._withheld_for
        self._withheld_for = reason
        if reason:
            if reason != known:
                log.warning("The heartbeat is withheld. %s", reason)
            return
        self._beat_at = now
        (failure,) = post(Receiver.model_construct(name="heartbeat"), [Request(url, b"{}", {})])
        if failure:
            log.warning("The heartbeat failed: %s", failure.reason)

    def _why_no_heartbeat(self) -> str | None:
        """Every reason to withhold the heartbeat, which promises that work is getting done."""
        if stuck := self._jobs.stuck():
            return f"Stuck: {', '.join(stuck)}."
        if failing := self._jobs.failing(self._job_names() - {"heartbeat"}):
            return f"Failing: {', '.join(sorted(failing))}."
        if self.health.lacks_file:
            return "An included file is gone, with its monitors or receivers."
        if fault := self.why_stuck():
            return fault
        with self._store.read() as db:
            is_stuck = has_stuck_page(db, self.config, _now())
        return "A page has stayed undelivered." if is_stuck else None

    def _job_names(self) -> set[str]:
        return {job.id for job in self._scheduler.get_jobs()}

    def _every(
        self,
        seconds: float,
        name: str,
        job: Callable[..., object],
        *arguments: object,
        jobstore: str = _WORK,
    ) -> None:
        self._scheduler.add_job(
            self._jobs.run,
            "interval",
            [name, job, *arguments],
            id=name,
            seconds=seconds,
            next_run_time=_now(),
            jobstore=jobstore,
        )

    def _wake(self, job: str, seconds: float) -> None:
        # The job is gone if the config was reloaded without it, or another instance leads.
        with suppress(JobLookupError):
            self._scheduler.modify_job(job, next_run_time=_now() + timedelta(seconds=seconds))


def _refuse_lost_files(old: Config, new: Config) -> None:
    lost: dict[str, list[str]] = {}
    for files, kept in (
        (old.included.monitors, {each.name for each in new.monitors}),
        (old.included.receivers, {each.name for each in new.receivers}),
    ):
        for name, file in files.items():
            if name not in kept and new.included.lacks(file):
                lost.setdefault(file, []).append(name)
    if lost:
        raise RocwatchError(" ".join(gone_message(*each) for each in lost.items()))


def _warn_of_routing(config: Config) -> None:
    for sentence in (*idle_matches(config), *unrouted(config, config.monitors)):
        log.warning("%s", sentence)
