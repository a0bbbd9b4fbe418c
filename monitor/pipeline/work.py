"""The steps of one pass over one generation. Each window is committed in one transaction."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from monitor.config.judging import BaselineRule
from monitor.config.model import Monitor
from monitor.domain.baselines import Baseline
from monitor.domain.results import Revision
from monitor.domain.windows import Window
from monitor.drift.case import SPANS
from monitor.drift.membership import start_baseline
from monitor.measures.window import measure
from monitor.pipeline import schedule
from monitor.pipeline.files import baseline_results
from monitor.pipeline.fingerprints import judging_fingerprint
from monitor.pipeline.history import StoredHistory
from monitor.pipeline.references import references_for
from monitor.pipeline.revisions import has_changed, share_lost
from monitor.pipeline.tracker import Review, Tracker, by_key
from monitor.source.sql import SqlSource
from monitor.store.alerts import open_alerts, save_alerts
from monitor.store.baselines import load_baseline, save_baseline
from monitor.store.leases import Lease
from monitor.store.monitors import Generation, update_generation
from monitor.store.results import load_curves, load_results, save_verdicts
from monitor.store.windows import FILE_NUMBER, append_revision, list_revisions, mark_checked

log = logging.getLogger(__name__)

TOLERATED_LOSS = 0.01
"""A reading that has lost more of a window's rows than this is held: the source purged them."""


class Work:
    def __init__(
        self,
        lease: Lease,
        monitor: Monitor,
        generation: Generation,
        source: SqlSource,
        now: datetime,
    ) -> None:
        self.lease, self.monitor, self.generation = lease, monitor, generation
        self.source, self.now = source, now
        self.history = StoredHistory(lease.store, generation.id)
        with lease.store.read() as db:
            baseline = load_baseline(db, generation.id)
            assert baseline is not None
            self.tracker = Tracker(monitor, self.history, baseline, generation.first_row_at)
            self.tracker.open = by_key(open_alerts(db, monitor.name))
            if baseline.file_revision:
                self.tracker.file = load_results(db, baseline.file_revision)
                for slice, curves in load_curves(db, baseline.file_revision).items():
                    self.tracker.file[slice].curves = curves

    def missing_windows(self) -> list[Window]:
        generation = self.generation
        first = schedule.first_window(self.monitor, generation.first_due, generation.first_row_at)
        return schedule.missing_windows(self.monitor, first, self.history.stored, self.now)

    def windows_to_revise(self) -> list[Window]:
        stored = self.history.stored.values()
        # After downtime, a window that was never fit to judge still gets one last reading.
        last_chance = [
            window
            for window in schedule.expired_unseen(self.monitor, stored, self.now)
            if not self._could_be_judged(window)
        ]
        return last_chance + schedule.windows_to_revise(self.monitor, stored, self.now)

    def follow_settings(self) -> None:
        """Bring the baseline and verdicts into line with an edited config."""
        baseline, rule = self.tracker.baseline, self.monitor.baseline
        if baseline.configured != rule:
            # The new rule starts where the old one did, unless that was a date range.
            since = (
                baseline.since
                if not baseline.rule.from_
                else min(self.history.starts, default=baseline.since)
            )
            self.rebaseline(rule, since, "the config changed")
        elif baseline.rule.file and not baseline.file_revision:
            self._start(baseline)
        elif self.generation.judged_with != judging_fingerprint(self.monitor):
            # Far enough back to reach the newest window that has its labels.
            labels = self.monitor.labels
            older = self.history.before(self.now - labels.delay - labels.revise_for, SPANS[-1])
            self.judge_again(min(older, default=baseline.since))

    def rebaseline(self, rule: BaselineRule, since: datetime, reason: str) -> Baseline:
        version = self.tracker.baseline.version + 1
        self._start(start_baseline(self.monitor, rule, since, version, reason))
        return self.tracker.baseline

    def judge_again(self, first: datetime) -> None:
        review = self.tracker.review(first, self.now)
        with self.lease.write() as db:
            self._save(db, review)

    def backfill(self, window: Window) -> None:
        """Store an older window, as after `history` was raised. It moves no alert."""
        revision = self._read(window)
        with self.lease.write() as db:
            self._append(db, revision)
        self.history.forget_unused()

    def evaluate(self, window: Window, also: Callable[[sa.Connection], None] | None = None) -> None:
        """Read, measure, judge and store a new window. `also` joins the transaction."""
        revision = self._read(window)
        # In catch-up, an alert is dated when it would have opened.
        is_newest = window == schedule.last_due(self.monitor, self.now)
        at = self.now if is_newest else schedule.due_at(self.monitor, window)
        self._commit(revision, at, also)
        self._log("evaluated %s: %s rows", window, f"{revision.overall.rows:,}")

    def revise(
        self, window: Window, tolerated_loss: float = TOLERATED_LOSS, judge: bool = True
    ) -> str:
        """Read a stored window again. Says whether it was `revised`, `unchanged` or `held`."""
        stored = self.history.revision(window.start)
        revision = replace(self._read(window), number=stored.number + 1)
        held = share_lost(stored, revision, self.monitor.labels) > tolerated_loss
        if held:
            self._log("kept %s as stored: the source has lost some of its rows or labels", window)
        if held or not has_changed(stored, revision):
            # Time has passed, so labels that are still missing may now be overdue.
            is_newest = window.start == self.history.starts[-1]
            review = (
                self.tracker.review(window.start, self.now) if is_newest and judge else Review()
            )
            with self.lease.write() as db:
                mark_checked(db, self.generation.id, window.start, self.now, held)
                self._save(db, review)
            self.history.forget_unused()
            return "held" if held else "unchanged"
        if judge:
            self._commit(revision, self.now)
        else:
            with self.lease.write() as db:
                self._append(db, revision)
                # If the process dies before it has judged again, the next pass does.
                update_generation(db, self.generation.id, judged_with=None)
        self._log("revised %s: %s rows labelled", window, f"{revision.overall.labelled:,}")
        return "revised"

    def _could_be_judged(self, window: Window) -> bool:
        case = self.tracker.case(window.start, self.now)
        return bool(case.revision.overall.labelled) and case.is_covered(case.revision.overall)

    def _read(self, window: Window) -> Revision:
        batch = self.source.read(window, self.generation.negative_label)
        if batch.inferred_negative and not self.generation.negative_label:
            self.generation = replace(self.generation, negative_label=batch.inferred_negative)
        references = references_for(self.tracker, window.start)
        results = measure(batch, self.monitor.measures, self.monitor.overrides, references)
        if batch.unknown_labels:
            self._log("%s has labels in neither class, left out: %s", window, batch.unknown_labels)
        return Revision(
            window, results, self.now, 1, batch.versions, batch.unknown_labels, batch.repeated_ids
        )

    def _commit(
        self, revision: Revision, at: datetime, also: Callable[[sa.Connection], None] | None = None
    ) -> None:
        self.history.add(revision)
        review = self.tracker.review(revision.window.start, self.now, at)
        with self.lease.write() as db:
            self._append(db, revision)
            self._save(db, review)
            if also:
                also(db)
        self.history.forget_unused()

    def _append(self, db: sa.Connection, revision: Revision) -> None:
        start = revision.window.start
        append_revision(db, self.generation.id, revision)
        self.history.add(revision)
        self.history.stored[start] = list_revisions(db, self.generation.id, start)[-1]

    def _save(self, db: sa.Connection, review: Review) -> None:
        for start, verdicts in review.verdicts.items():
            save_verdicts(db, self.history.stored[start].revision_id, verdicts)
        for baseline in review.baselines:
            save_baseline(db, self.generation.id, baseline)
        save_alerts(db, review.alerts)
        if review.verdicts:
            update_generation(
                db,
                self.generation.id,
                judged_with=judging_fingerprint(self.monitor),
                negative_label=self.generation.negative_label,
            )

    def _start(self, baseline: Baseline) -> None:
        """Put a baseline in force, and judge the stored windows against it."""
        path = baseline.rule.file
        self.tracker.file = baseline_results(self.monitor, path) if path else {}
        ended = self.tracker.restart(baseline, self.now)
        review = self.tracker.review(min([baseline.since, *self.history.starts[-1:]]), self.now)
        with self.lease.write() as db:
            if path:
                # A file has no dates, but each one needs a key of its own.
                stamp = datetime.fromtimestamp(0, UTC) + timedelta(seconds=baseline.version)
                filed = Revision(
                    Window(stamp, stamp), dict(self.tracker.file), self.now, FILE_NUMBER
                )
                file_revision = append_revision(db, self.generation.id, filed)
                self.tracker.baseline = replace(self.tracker.baseline, file_revision=file_revision)
            save_alerts(db, ended)
            review.baselines.append(self.tracker.baseline)
            self._save(db, review)

    def _log(self, message: str, window: Window, *details: object) -> None:
        named = self.monitor.window.calendar.describe(window.start)
        log.info(f"%s: {message}", self.monitor.name, named, *details)
