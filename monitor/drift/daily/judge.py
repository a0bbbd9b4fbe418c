"""Checks one day: from its profiles, earlier ones and the daily alerts, to what changes."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from monitor.config.judging import SEVERITIES, is_graver
from monitor.config.model import Monitor
from monitor.domain.alerts import Alert, AlertKey
from monitor.domain.days import Day
from monitor.domain.metrics import family
from monitor.domain.sample import Sample
from monitor.domain.slices import OVERALL, Slice
from monitor.drift.bounds import setting_for
from monitor.drift.daily import reports, volume
from monitor.drift.daily.place import Finder
from monitor.drift.daily.reference import DayInput, telling_of
from monitor.drift.daily.shares import Jump, find_jump, has_recovered, profile_getter, share_keys
from monitor.drift.daily.signals import Signal
from monitor.drift.findings import Firing, OpenAlerts, opened, resolve
from monitor.drift.story import after_window_alerts, as_echo

_ONE_ONSET = timedelta(days=2, hours=12)
_ONE_ROLLOUT = timedelta(weeks=2)
"""A break that spreads may take so long to show in the scores of all rows."""
_WORSE = 1.5
_GONE_DAYS = 28
_RECOVERY_LEEWAY = 1.4
"""Rows must be back this far above the bound, so that an alert does not flap."""


class DayJudgement(NamedTuple):
    alerts: list[Alert]
    """Those that opened, went on or resolved."""
    is_suspect: bool
    """Whether something would fire if the next day showed it too."""


def judge_day(
    inputs: DayInput, sample: Sample, open_alerts: OpenAlerts, at: datetime
) -> DayJudgement:
    """`at` dates the alerts' changes."""
    monitor = inputs.monitor
    jumps = {
        key: jump
        for key in share_keys(inputs.day)
        if (jump := find_jump(inputs, key, sample)) and is_on(monitor, key)
    }
    falls = [
        each for each in volume.find_falls(inputs) if is_on(monitor, (each.slice, "daily_rows"))
    ]
    finder = Finder(sample, {metric.partition(":")[2] for _, metric in jumps})
    changed = [
        _followed(inputs, alert, jumps.get(alert.key), finder, at)
        for alert in inputs.breaks
        if not alert.resolved_at
    ]
    firing = {alert.key: alert for alert in changed if not alert.resolved_at}
    suspects = {*jumps, *((fall.slice, "daily_rows") for fall in falls)} - firing.keys()
    for key, finding in _new_findings(inputs, finder, falls, jumps, firing):
        alert = _with_cause(opened(monitor, key, finding, at), list(firing.values()))
        firing[key] = after_window_alerts(alert, open_alerts.values())
        changed.append(firing[key])
    return DayJudgement(changed, any(not _is_said(key, firing) for key in suspects))


def is_on(monitor: Monitor, key: AlertKey) -> bool:
    return setting_for(monitor, *key) != "off"


def _new_findings(
    inputs: DayInput,
    finder: Finder,
    falls: list[volume.Fall],
    jumps: dict[AlertKey, Jump],
    firing: dict[AlertKey, Alert],
) -> Iterator[tuple[AlertKey, Firing]]:
    """The caller adds each to `firing` before the next is looked for."""
    for fall in falls:
        if fall.before and not _is_said(key := (fall.slice, "daily_rows"), firing):
            yield key, reports.fall_report(inputs, fall, fall.before)
    for name in inputs.day.absent:
        key = OVERALL, f"feature:{name}"
        is_watched = is_on(inputs.monitor, key) and not inputs.is_expected(key[1], inputs.day)
        if is_watched and key not in firing:
            yield key, reports.absence_report(inputs, name)
    for key, jump in jumps.items():
        if jump.before and not _is_said(key, firing):
            yield key, reports.jump_report(inputs, key, jump, jump.before, finder)


def _is_said(key: AlertKey, firing: dict[AlertKey, Alert]) -> bool:
    return not telling_of(key).isdisjoint(firing)


def _with_cause(alert: Alert, firing: list[Alert]) -> Alert:
    """What began together is one incident. Each broken feature stays a cause of its own."""
    for cause in firing:
        may_spread = alert.metric == "score_jump" and cause.evidence.get("scores_moved")
        reach = _ONE_ROLLOUT if may_spread else _ONE_ONSET
        is_near = alert.since and cause.since and abs(alert.since - cause.since) <= reach
        may_follow = family(alert.metric) != "feature" or cause.metric == "daily_rows"
        is_as_grave = not is_graver(alert.severity, cause.severity)
        if is_near and may_follow and is_as_grave and not cause.cause:
            return as_echo(alert, cause)
    return alert


def _followed(
    inputs: DayInput, alert: Alert, jump: Jump | None, finder: Finder, at: datetime
) -> Alert:
    day = inputs.day
    if _is_gone(inputs, alert):
        return resolve(alert, "slice gone", at)
    if jump:
        alert = _retold(inputs, alert, jump, finder)
    if jump or not _is_back(inputs, alert):
        return replace(alert, window_start=day.window.start)
    note = f"It is back to normal on {reports.date_of(inputs, day)}."
    return resolve(replace(alert, description=f"{note} {alert.description}"), "recovered", at)


def _retold(inputs: DayInput, alert: Alert, jump: Jump, finder: Finder) -> Alert:
    """In today's words if a feature's break has spread or become another. It never gets milder."""
    today, old = profile_getter(alert.key)(inputs.day), alert.evidence
    has_a_story = alert.cause or "confirmed_by" in old
    if family(alert.metric) != "feature" or has_a_story or not (today and jump.before):
        return alert
    first = jump.before
    if jump.signal.kind == old.get("signal", {}).get("kind"):
        if jump.signal.share(today) < _WORSE * old["value"]:
            return alert
        first = next((day for day in inputs.earlier if day.window.start == alert.since), first)
    finding = reports.jump_report(inputs, alert.key, jump, first, finder)
    new = opened(inputs.monitor, alert.key, finding, alert.opened_at)
    if "place" in old and "place" not in new.evidence:
        # A rollout that has reached every row is still the cause.
        summary, evidence = f"{new.summary}, first in {old['place']}", {"place": old["place"]}
        new = replace(new, summary=summary, evidence=new.evidence | evidence)
    severity = min(alert.severity, new.severity, key=SEVERITIES.index)
    return replace(new, id=alert.id, since=alert.since, severity=severity)


def _is_back(inputs: DayInput, alert: Alert) -> bool:
    day, calendar = inputs.day, inputs.monitor.window.calendar
    kept = dict(alert.evidence.get("signal", {}))
    if expected := kept.get("expected"):
        is_low = volume.has_fallen(calendar, day, alert.slice, expected, _RECOVERY_LEEWAY)
        return volume.is_open(calendar, day, alert.slice, expected) and not is_low
    profile_of = profile_getter(alert.key)
    if not profile_of(day):
        return False
    if not kept:
        return True
    if (place := kept.pop("place", None)) and _is_closed(inputs, *place):
        return False
    shares = (alert.evidence[name] for name in ("baseline", "bound", "value"))
    profiles = filter(None, map(profile_of, (day, *reversed(inputs.earlier))))
    return has_recovered(Signal(**kept), profiles, *shares)


def _is_closed(inputs: DayInput, column: str, value: str | None) -> bool:
    """Whether the place has rows on other days, but has none on this day of the week."""

    def has_rows(day: Day) -> bool:
        feature = day.features.get(column)
        return bool(day.rows_in(Slice([(column, value)])) or (feature and value in feature.common))

    earlier = [has_rows(day) for day in inputs.earlier[-14:]]
    is_absent = not (has_rows(inputs.day) or any(earlier[-7:-6]))
    return is_absent and any(earlier[:-7]) and sum(earlier[-7:]) > 3


def _is_gone(inputs: DayInput, alert: Alert) -> bool:
    """For an alert on scores, a slice is gone once it is too small to check."""
    if not set(alert.slice.columns) <= set(inputs.monitor.slice_by):
        return True
    days = [day for day in (*inputs.earlier, inputs.day) if day.rows]
    days = [day for day in days if not inputs.is_expected("daily_rows", day)][-_GONE_DAYS:]
    is_there = (
        day.rows_in(alert.slice) if alert.metric == "daily_rows" else alert.slice in day.scores
        for day in days
    )
    return len(days) == _GONE_DAYS and not any(is_there)
