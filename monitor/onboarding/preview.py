"""What a monitor would see in its last closed window. It stores and sends nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

from monitor.config.measures import Measures
from monitor.config.model import Config, Monitor
from monitor.domain.alerts import Alert
from monitor.domain.results import Result, Revision
from monitor.domain.slices import OVERALL, Slice
from monitor.drift.case import Case
from monitor.drift.data_checks import ONLY_POSITIVES
from monitor.drift.judge import judge
from monitor.drift.membership import start_baseline
from monitor.errors import InputError
from monitor.measures.window import measure
from monitor.pipeline import schedule
from monitor.pipeline.files import baseline_results
from monitor.source.sql import SqlSource


def preview(config: Config, monitor: Monitor, now: datetime) -> dict[str, Any]:
    calendar, window = monitor.window.calendar, schedule.last_due(monitor, now)
    with SqlSource(monitor) as source:
        first_row_at = source.first_time()
        batch = source.read(window)
        index = source.missing_index()
        settled = None
        if monitor.labels.missing == "negative":
            older = calendar.last_closed(window.end - monitor.labels.delay - timedelta(weeks=4))
            settled = measure(source.read(older), Measures())[OVERALL]
    if first_row_at is None:
        raise InputError("the source has no rows.")
    if monitor.baseline.file:
        baseline_results(monitor, monitor.baseline.file)
    results = measure(batch, monitor.measures, monitor.overrides)
    # A baseline of windows just like this one shows what sampling error alone would hide.
    size = start_baseline(monitor, monitor.baseline, window.start, 1, "").size
    normal = {slice: [result] * size for slice, result in results.items()}
    verdicts = judge(Case(monitor, [Revision(window, results, now)], normal, normal)).verdicts
    first = schedule.first_window(monitor, window.start, first_row_at)
    return {
        "monitor": monitor.name,
        "window_start": calendar.stamp(window.start),
        "window_end": calendar.stamp(window.end),
        "first_row_at": calendar.stamp(first_row_at),
        "history_windows": len(list(calendar.between(first, window))),
        "baseline_windows": size,
        "next_run": calendar.stamp(schedule.due_at(monitor, calendar.shift(window, 1))),
        "missing_index": index,
        "unknown_labels": batch.unknown_labels,
        "repeated_ids": batch.repeated_ids,
        "warnings": list(_warnings(config, monitor, results, settled)),
        "slices": [
            result.record()
            | {
                "detectable": {
                    name: each.detectable for name, each in verdicts.get(slice, {}).items()
                }
            }
            for slice, result in results.items()
        ],
    }


def _warnings(
    config: Config, monitor: Monitor, results: dict[Slice, Result], settled: Result | None
) -> Iterator[str]:
    """Settings that are valid, but probably not what was meant. `settled` is an older window."""
    overall = results[OVERALL]
    if overall.has_only_positive_labels:
        yield f"Only positives have labels, so drift cannot be judged. {ONLY_POSITIVES}"
    now, before = overall.figures["prevalence"], settled and settled.figures["prevalence"]
    if before and now.high is not None and now.high < (before.low or 0):
        yield (
            f"Prevalence is {now.value:.2%}, against {before.value:.2%} in an older window. "
            "If labels are still arriving, raise labels.delay, or they will page as a fall."
        )
    for override in monitor.overrides:
        if overall.rows and not any(slice.within(override.slice) for slice in results):
            yield f"The override for {Slice(override.slice.items())} matches no slice here."
    blind = Alert(monitor.name, OVERALL, "source_down", "warning", datetime.now(UTC), "")
    if not any(receiver.match.covers(blind) for receiver in config.receivers):
        yield "No receiver would be told if this monitor could not read its source."
