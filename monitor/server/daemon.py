"""The schedule. It only wakes things: the store says what is due."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Condition, Event

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler

from monitor.config.model import Config, Monitor
from monitor.config.receivers import Receiver
from monitor.errors import LeaseLost, RocwatchError, StoreUnavailable
from monitor.exporter import Health
from monitor.notify.delivery import deliver
from monitor.notify.sender import Request, post
from monitor.pipeline.ownership import leader_lease
from monitor.pipeline.scheduled import serve_monitor, tidy
from monitor.pipeline.undelivered import report_undelivered
from monitor.source.opening import open_source
from monitor.source.protocol import Source
from monitor.store.database import Store
from monitor.store.leases import Lease, Leases

log = logging.getLogger(__name__)

_TICK_SECONDS = 3
_PASS_SECONDS = 30
_LONGEST_RETRY_SECONDS = 300
_PASSES_AT_ONCE = 2
_SLOW_PASS = timedelta(seconds=20)
"""A pass that has run for this long no longer holds up others: its source may be hung."""
_WORK = "work"
"""The job store that is filled while this instance leads."""

_now = partial(datetime.now, UTC)


class Daemon:
    def __init__(self, config: Config, store: Store, clock: Callable[[], datetime] = _now) -> None:
        """`clock` decides which windows are due. Leases and retries use the real one."""
        self.config, self._clock = config, clock
        self.health = Health()
        self._leases = Leases(store)
        self._leadership: list[Lease] = []
        self._scheduler = BackgroundScheduler(
            # Threads are made only as needed, so this is a ceiling that no config reaches.
            executors={"default": ThreadPoolExecutor(1_000)},
            job_defaults={"misfire_grace_time": None},
            timezone=UTC,
        )
        self._scheduler.add_jobstore("memory", _WORK)
        self._lock = Condition()
        self._stopping = Event()
        self._sources: dict[str, Source] = {}
        self._failures: dict[str, int] = {}
        self._drained: set[str] = set()
        self._stopped_by_store: set[str] = set()

    def start(self) -> None:
        self._scheduler.start()
        self._every(_TICK_SECONDS, "tick", self._tick, jobstore="default")

    def stop(self) -> None:
        """Hand over at once. Work in progress can no longer commit, and its queries are ended."""
        self._stopping.set()
        self._scheduler.shutdown(wait=False)
        self._leases.close()
        for source in list(self._sources.values()):
            source.cancel()

    def reload(self, load: Callable[[], Config]) -> None:
        """Take the config that `load` gives, unless it is bad."""
        try:
            config = load()
            if (config.store, config.listen) != (self.config.store, self.config.listen):
                raise RocwatchError("store and listen can change only with a restart.")
        except RocwatchError as error:
            self.health.config_ok = False
            log.error("The new config is refused, and the old one keeps running. %s", error)
            return
        with self._lock:
            self.config, self.health.config_ok = config, True
            self._schedule_work()
        log.info("Reloaded the config")

    def _tick(self) -> None:
        """Lead all of the config's monitors or none. Daemons with other monitors lead their own."""
        held, wanted = self._leadership, {leader_lease(m.name) for m in self.config.monitors}
        if not self._leases.are_kept(held):
            log.warning("Another instance has taken over; this one now only serves")
            self._lead([])
        elif wanted != {lease.name for lease in held}:
            self._lead(self._leases.acquire_all(wanted))
            if self._leadership and not held:
                log.info("This instance now evaluates and delivers")
        for lease in set(held) - set(self._leadership):
            self._leases.release(lease)
        self.health.last_tick_at = _now()

    def _lead(self, leases: list[Lease]) -> None:
        with self._lock:
            self._leadership, self.health.leader = leases, bool(leases)
            self._schedule_work()

    def _schedule_work(self) -> None:
        self._scheduler.remove_all_jobs(_WORK)
        self._drained.clear()
        self._stopped_by_store.clear()
        # After a reload, work waits until the next tick has the leases of any new monitors.
        led = {lease.name for lease in self._leadership}
        if not {leader_lease(monitor.name) for monitor in self.config.monitors} <= led:
            return
        for monitor in self.config.monitors:
            self._every(_PASS_SECONDS, f"monitor {monitor.name}", self._pass, monitor)
        for receiver in self.config.receivers:
            self._every(1, f"receiver {receiver.name}", self._deliver, receiver)
        self._every(_PASS_SECONDS, "tidy", tidy, self.config, self._leases)
        self._every(
            _PASS_SECONDS, "undelivered", report_undelivered, self.config, self._leases.store
        )
        if self.config.heartbeat_url:
            self._every(
                60, "heartbeat", self._heartbeat, self.config.heartbeat_url.get_secret_value()
            )

    def _pass(self, monitor: Monitor) -> None:
        name, busy = monitor.name, self.health.busy_since
        with self._lock:
            # Every monitor falls due at the same moment, and their windows would add up in memory.
            while self._quick_passes() >= _PASSES_AT_ONCE:
                self._lock.wait(1)
            began = busy[name] = _now()
        try:
            with open_source(monitor) as source:
                self._sources[name] = source
                serve_monitor(self.config, monitor, self._leases, source, self._clock())
            self._failures.pop(name, None)
            if monitor not in self.config.monitors:
                # The config was reloaded during the pass.
                self._wake(name, 1)
        except Exception:
            failures = self._failures[name] = self._failures.get(name, 0) + 1
            # A read that fails slowly is not repeated at once: the database may be struggling.
            spent = (_now() - began).total_seconds()
            self._wake(
                name, max(min(2 ** min(failures, 20), _LONGEST_RETRY_SECONDS), min(spent, 3_600))
            )
            raise
        finally:
            with self._lock:
                del busy[name]
                self._sources.pop(name, None)
                self._lock.notify()

    def _quick_passes(self) -> int:
        now = _now()
        return sum(now - since < _SLOW_PASS for since in self.health.busy_since.values())

    def _deliver(self, receiver: Receiver) -> None:
        # What the last leader left waiting is tried at once, whatever its back-off.
        deliver(self._leases, self.config, receiver, eager=receiver.name not in self._drained)
        self._drained.add(receiver.name)

    def _heartbeat(self, url: str) -> None:
        if self._stopped_by_store:
            return
        if failure := post(Receiver.model_construct(name="heartbeat"), [Request(url, b"{}", {})])[
            0
        ]:
            log.warning("The heartbeat failed: %s", failure.reason)

    def _every(
        self,
        seconds: float,
        name: str,
        job: Callable[..., object],
        *arguments: object,
        jobstore: str = _WORK,
    ) -> None:
        self._scheduler.add_job(
            self._survive,
            "interval",
            [name, job, *arguments],
            id=name,
            seconds=seconds,
            next_run_time=_now(),
            jobstore=jobstore,
        )

    def _wake(self, monitor: str, seconds: float) -> None:
        # The job is gone if the config was reloaded without it, or another instance leads.
        with suppress(JobLookupError):
            when = _now() + timedelta(seconds=seconds)
            self._scheduler.modify_job(f"monitor {monitor}", _WORK, next_run_time=when)

    def _survive(self, name: str, job: Callable[..., object], *arguments: object) -> None:
        try:
            job(*arguments)
        except StoreUnavailable as error:
            self.health.store_errors += 1
            # Every job meets the same fault again and again, so it is logged when it begins.
            if not self._stopped_by_store:
                log.error("%s", error)
            self._stopped_by_store.add(name)
            return
        except LeaseLost as error:
            log.debug("%s: %s", name, error)
        except Exception as error:
            if not self._stopping.is_set():
                log.error("%s: %s", name, error, exc_info=not isinstance(error, RocwatchError))
        self._stopped_by_store.discard(name)
