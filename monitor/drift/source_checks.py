"""Alerts that say that a monitor cannot see."""

from datetime import timedelta

from monitor.domain.metrics import title
from monitor.domain.slices import OVERALL
from monitor.domain.verdicts import Verdicts
from monitor.drift.expected import is_expected
from monitor.drift.findings import Clear, Findings, Firing
from monitor.drift.inputs import DriftInput

ERASURES = 0.1
"""A window may lose this share of its rows, as to erasure requests, and still take late labels."""
LATE_AFTER = timedelta(days=1)
"""How long past its due time a window may lack its last days before that is an alert."""


def outage_findings(down: Firing | None = None, overdue: str | None = None) -> Findings:
    """For a pass that has failed, or not, and for the window named by `overdue`."""
    stale = Firing(
        f"No results yet for {overdue}",
        "Until it is evaluated, drift in it cannot page.",
        since=down.since if down else None,
        cause=(OVERALL, "source_down"),
        quiet=True,
    )
    return {
        (OVERALL, "source_down"): down or Clear(),
        (OVERALL, "stale"): stale if overdue else Clear(),
    }


def blind_findings(inputs: DriftInput, verdicts: Verdicts) -> Findings:
    """As things stand at the newest window."""
    return {
        (OVERALL, "late_rows"): _late_rows(inputs),
        (OVERALL, "held_window"): _held_window(inputs),
        (OVERALL, "unreadable_times"): _unreadable_times(inputs),
    } | _no_baseline(inputs, verdicts)


def _late_rows(inputs: DriftInput) -> Firing | Clear:
    calendar, delay = inputs.monitor.window.calendar, inputs.monitor.labels.delay
    for revision in (inputs.history.revisions[start] for start in inputs.starts):
        window, newest = revision.window, revision.missing_since
        # A window with no rows at all has an alert of its own.
        if newest and newest > window.start and inputs.now >= window.end + delay + LATE_AFTER:
            return Firing(
                f"The last days of {calendar.describe(window.start)} are missing",
                f"The newest row is from {calendar.stamp(newest)}. Until the rest arrive, drift in "
                "that window cannot page.",
                window.start,
            )
    return Clear()


def _held_window(inputs: DriftInput) -> Firing | Clear:
    monitor = inputs.monitor
    oldest = inputs.now - monitor.labels.delay - monitor.labels.revise_for
    revisions = [inputs.history.revisions[start] for start in inputs.history.starts]
    revisable = [each for each in revisions if each.window.end >= oldest]
    held = [each for each in revisable if each.held_loss > ERASURES]
    # A table that drops its oldest rows hides nothing, if they had their labels by then.
    if held == revisable[:-1][: len(held)] and monitor.labels.missing == "pending":
        held = [each for each in held if each.awaits_labels]
    if not held:
        return Clear()
    window = held[-1].window
    return Firing(
        f"The source has lost {held[-1].held_loss:.0%} of the rows or labels of "
        f"{monitor.window.calendar.describe(window.start)}",
        "Its stored results are kept, so labels that arrive for it now cannot page.",
        window.start,
        since=held[0].window.start,
    )


def _unreadable_times(inputs: DriftInput) -> Firing | Clear:
    if not (values := inputs.revision.unreadable_times):
        return Clear()
    return Firing(
        "Some rows have a time that cannot be read",
        f"They are in no window. Among their times: {', '.join(map(repr, values))}.",
        inputs.start,
    )


def _is_starved(inputs: DriftInput) -> bool:
    """Whether the baseline has had twice its time, and this window is kept out of it too."""
    passed = sum(each < inputs.start for each in inputs.history.since(inputs.baseline.since))
    return passed >= 2 * inputs.baseline.size and is_expected(inputs.monitor, inputs.start)


def _no_baseline(inputs: DriftInput, verdicts: Verdicts) -> Findings:
    overall = verdicts.get(OVERALL, {})

    def unjudged(metrics: list[str], advice: str) -> Findings:
        summary = f"{', '.join(map(title, metrics))} cannot be judged"
        return {(OVERALL, "no_baseline"): Firing(summary, advice, inputs.start)}

    if lacking := [metric for metric, each in overall.items() if each.reason == "no_baseline"]:
        advice = "The baseline's windows have no such figure. `rocwatch rebaseline` learns one."
        return unjudged(lacking, advice)
    forming = [metric for metric, each in overall.items() if each.reason == "baseline_forming"]
    if forming and _is_starved(inputs):
        advice = "No baseline can form, since `expect` keeps its windows out. Shorten the period."
        return unjudged(forming, advice)
    is_known = all(each.state != "undecided" for each in overall.values())
    return {(OVERALL, "no_baseline"): Clear()} if overall and is_known else {}
