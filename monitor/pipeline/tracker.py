"""Follows one monitor's baseline and alerts from window to window."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, partial

from monitor.config.model import Monitor
from monitor.domain.alerts import Alert
from monitor.domain.baselines import Baseline
from monitor.domain.results import Result
from monitor.domain.slices import Slice
from monitor.domain.verdicts import Verdicts
from monitor.drift import membership
from monitor.drift.bounds import setting_for
from monitor.drift.case import SPANS, Case, Key
from monitor.drift.data_checks import (
    coverage_findings,
    data_findings,
    gone_findings,
    label_patience,
)
from monitor.drift.explain import drift_findings
from monitor.drift.findings import Clear, Findings, transitions
from monitor.drift.judge import judge
from monitor.pipeline.history import History


@dataclass
class Review:
    """What judging changed, for the caller to store."""

    verdicts: dict[datetime, Verdicts] = field(default_factory=dict)
    baselines: list[Baseline] = field(default_factory=list)
    """In order; the last is in force."""
    alerts: list[Alert] = field(default_factory=list)


@dataclass
class Tracker:
    monitor: Monitor
    history: History
    baseline: Baseline
    first_row_at: datetime
    follows_versions_until: datetime | None = None
    """Up to this window, a new model version restarts the baseline. That is for a first start."""
    file: Mapping[Slice, Result] = field(default_factory=dict)
    open: dict[Key, Alert] = field(default_factory=dict)

    def review(self, first: datetime, now: datetime, at: datetime | None = None) -> Review:
        """Judge the windows from `first` to the newest. The newest that can be decided governs.

        `at` dates the alerts' changes, if not `now`.
        """
        review, findings, case = Review(), Findings(), None
        at = at or now
        for start in self.history.since(first):
            before = self.baseline
            if restarted := self._restarted(start):
                review.alerts += self.restart(restarted, at)
                findings = {}
            case = self.case(start, now)
            judgement = judge(case)
            curves = cache(partial(self.history.curves, start))
            findings |= drift_findings(case, judgement, curves) | data_findings(case)
            review.verdicts[start] = judgement.verdicts
            self.baseline = membership.learn(
                self.baseline, self.monitor, case.revision, judgement.verdicts
            )
            if self.baseline is not before:
                review.baselines = [
                    *(kept for kept in review.baselines if kept.version != self.baseline.version),
                    self.baseline,
                ]
        if case:
            findings = self._coverage(case, now) | findings
            findings |= gone_findings(case, [*findings, *self.open])
        for slice, metric in self.open:
            if setting_for(self.monitor, slice, metric) == "off":
                findings[slice, metric] = Clear("bound removed")
        review.alerts += self.apply(findings, at)
        return review

    def restart(self, baseline: Baseline, at: datetime) -> list[Alert]:
        """Take a new baseline, and resolve the alerts that were judged against the old one."""
        self.baseline = baseline
        ended = [key for key, alert in self.open.items() if alert.is_drift or key[1] in _BASELINED]
        return self.apply(dict.fromkeys(ended, Clear("rebaselined")), at)

    def apply(self, findings: Findings, at: datetime) -> list[Alert]:
        changed = transitions(self.monitor, self.open, findings, at)
        current = self.open | by_key(changed)
        self.open = {key: alert for key, alert in current.items() if not alert.resolved_at}
        return changed

    def case(self, start: datetime, now: datetime) -> Case:
        starts = [start, *self.history.before(start, SPANS[-1] - 1)]
        recent = [self.history.revision(each) for each in starts]
        slices = {slice: None for revision in recent for slice in revision.results}
        members = {
            slice: membership.windows_before(self.baseline, slice, start) for slice in slices
        }
        calendar, labels = self.monitor.window.calendar, self.monitor.labels

        def is_revising(start: datetime) -> bool:
            return now < calendar.containing(start).end + labels.delay + labels.revise_for

        return Case(
            self.monitor,
            recent,
            normal=self._results_in(members),
            ready={
                slice
                for slice, earlier in members.items()
                if membership.is_complete(self.baseline, calendar, earlier, start)
            },
            usable=sum(each >= self.baseline.since for each in starts) or len(starts),
            file=self.file,
            open=self.open.keys(),
            revising=is_revising(start),
            young=all(map(is_revising, self.baseline.windows[:1])),
            closed_day=membership.is_closed_day(self.baseline, calendar, start),
        )

    def _results_in(
        self, members: Mapping[Slice, tuple[datetime, ...]]
    ) -> dict[Slice, list[Result]]:
        wanted: dict[datetime, list[Slice]] = {}
        for slice, starts in members.items():
            for start in starts:
                wanted.setdefault(start, []).append(slice)
        normal: dict[Slice, list[Result]] = {}
        for start in sorted(wanted):
            results = self.history.results(start, wanted[start])
            for slice in wanted[start]:
                if slice in results:
                    normal.setdefault(slice, []).append(results[slice])
        return normal

    def _restarted(self, start: datetime) -> Baseline | None:
        """The baseline moved up to this window, past a partial first one or an older model."""
        baseline = self.baseline
        if baseline.rule.from_ or not self.history.since(baseline.since) or start <= baseline.since:
            return None
        first_start = self.history.since(baseline.since)[0]
        follows = self.follows_versions_until and start <= self.follows_versions_until
        is_second = self.history.before(start, 1) == [first_start]
        if first_start >= start or not (is_second or follows):
            return None
        first, revision = self.history.revision(first_start), self.history.revision(start)
        if is_second and membership.is_partial(first, revision, self.first_row_at):
            return replace(baseline, since=start, members={})
        version = membership.sole_version(revision.versions)
        if follows and baseline.rule.first and version and first.version not in (None, version):
            reason = f"model version {version}"
            return replace(
                baseline, version=baseline.version + 1, reason=reason, since=start, members={}
            )
        return None

    def _coverage(self, newest: Case, now: datetime) -> Findings:
        """Label coverage is decided by the newest window that has had time for its labels."""
        calendar = self.monitor.window.calendar
        patient = calendar.last_closed(now - label_patience(newest)).start
        # An open alert's window stays in play, or an older and better one could resolve it.
        flagged = (
            alert.window_start for key, alert in self.open.items() if key[1] == "label_coverage"
        )
        latest = max([patient, *filter(None, flagged)])
        if latest >= newest.revision.window.start:
            return coverage_findings(newest)
        starts = self.history.before(calendar.containing(latest).end, 1)
        return coverage_findings(self.case(starts[0], now)) if starts else {}


_BASELINED = ("volume", "missing_slice")


def by_key(alerts: Iterable[Alert]) -> dict[Key, Alert]:
    return {(alert.slice, alert.metric): alert for alert in alerts}
