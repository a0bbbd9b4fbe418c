"""Joins a window's alerts to the daily alerts that saw the same incident weeks before."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from monitor.config.judging import is_graver
from monitor.config.model import Monitor
from monitor.domain.alerts import Alert
from monitor.domain.metrics import family
from monitor.drift.findings import ECHOES

_FORETOLD_BY = {
    "no_rows": ["daily_rows"],
    "volume": ["daily_rows"],
    "missing_slice": ["daily_rows"],
    "scores": ["daily_scores"],
    "roc_auc": ["daily_scores", "feature", "score_jump"],
}
"""The likeliest cause first."""
_COST = " The labels have since come in:"


def with_stories(changed: list[Alert], breaks: Sequence[Alert], monitor: Monitor) -> list[Alert]:
    """The alerts that changed, and with them the daily ones whose cost is now known."""
    told: dict[str, Alert] = {}
    for alert in changed:
        is_fresh = not (alert.resolved_at or alert.cause or "follows" in alert.evidence)
        early = _early_alert(alert, breaks, monitor) if is_fresh else None
        if early and alert.metric != "roc_auc":
            alert = _recalling(alert, early) if early.resolved_at else as_echo(alert, early)
        elif early and alert.evidence.get("baseline") is not None:
            cost = alert.evidence["baseline"] - alert.evidence["worst"]
            alert = _confirming(alert, early, cost)
            told[early.id] = _with_cost(told.get(early.id, early), alert, cost)
        told.setdefault(alert.id, alert)
    return list(told.values())


def after_window_alerts(daily: Alert, open_alerts: Iterable[Alert]) -> Alert:
    """A daily alert that waited for late rows may come second, and is then the echo."""
    for each in open_alerts:
        says_the_same = not each.is_drift and daily.metric in _FORETOLD_BY.get(each.metric, ())
        if says_the_same and daily.slice == each.slice and daily.severity == each.severity:
            return daily if daily.cause or each.cause else as_echo(daily, each)
    return daily


def _early_alert(alert: Alert, breaks: Sequence[Alert], monitor: Monitor) -> Alert | None:
    """A break in the same rows, on a day of the alert's evidence, that was found no later."""
    kinds, values = _FORETOLD_BY.get(alert.metric, []), dict(alert.slice)
    if not (kinds and alert.since and alert.window_start):
        return None
    end = monitor.window.calendar.containing(alert.window_start).end
    # What broke after the days that opened the alert did not cause it.
    end = min(end, alert.opened_at - monitor.labels.delay)
    found = [
        each
        for each in breaks
        if family(each.metric) in kinds and "signal" in each.evidence
        if each.since and each.window_start and each.opened_at <= alert.opened_at
        if each.cause != alert.fingerprint
        if each.since < end and each.window_start >= alert.since
        if all(values.get(column, value) == value for column, value in _rows_of(each))
    ]

    def rank(each: Alert) -> tuple[bool, int, bool, str]:
        moved = each.evidence.get("scores_moved", True)
        return not moved, kinds.index(family(each.metric)), each.cause is not None, each.metric

    return min(found, key=rank, default=None)


def _rows_of(daily: Alert) -> list[tuple[str, str | None]]:
    """Its slice, and the place that the break is confined to."""
    place = daily.evidence["signal"].get("place")
    return [*daily.slice, *([place] if place else [])]


def _recalling(alert: Alert, early: Alert) -> Alert:
    story = f"An earlier alert, which has since ended, told of these days: {early.summary}."
    return replace(
        alert,
        description=f"{story} {alert.description}",
        evidence=alert.evidence | {"follows": early.id},
    )


def as_echo(alert: Alert, cause: Alert) -> Alert:
    description = f'{alert.description}{ECHOES}"{cause.summary}".'
    return replace(alert, cause=cause.fingerprint, quiet=True, description=description)


def _confirming(alert: Alert, early: Alert, cost: float) -> Alert:
    """It is always sent. It joins the open incident, unless that is too mild to page for it."""
    joins = not early.resolved_at and not is_graver(alert.severity, early.severity)
    ended = ", which has since ended" if early.resolved_at else ""
    story = f"The labels confirm an earlier alert{ended}: {early.summary}."
    return replace(
        alert,
        cause=early.fingerprint if joins else None,
        description=f"{story} It has cost {cost:.3f} in ROC-AUC. {alert.description}",
        evidence=alert.evidence | {"follows": early.id, "roc_auc_cost": cost},
    )


def _with_cost(early: Alert, later: Alert, cost: float) -> Alert:
    """The largest that any slice has shown."""
    if cost <= early.evidence.get("roc_auc_cost", 0):
        return early
    text, echoes, cause = early.description.partition(ECHOES)
    return replace(
        early,
        description=f"{text.partition(_COST)[0]}{_COST} {later.summary}.{echoes}{cause}",
        evidence=early.evidence | {"confirmed_by": later.id, "roc_auc_cost": cost},
    )
