"""Alerts about a window's rows: too few, too many, gone, repeated or unscored."""

from collections.abc import Callable, Iterable
from math import exp, inf, nan, sqrt

import numpy as np

from monitor.config.judging import Bound
from monitor.domain.alerts import AlertKey
from monitor.domain.batch import Floats
from monitor.domain.slices import CLASS_COLUMN, OVERALL, Slice
from monitor.domain.table import BROAD_SHARE, Flags
from monitor.drift import membership
from monitor.drift.bounds import (
    absolute_limits,
    is_configured,
    relative_limits,
    setting_for,
    settings_for,
)
from monitor.drift.findings import Clear, Findings, Firing
from monitor.drift.inputs import DriftInput

GONE_AFTER = 4
"""Windows without rows after which a slice counts as gone for good."""
FEWEST_ROWS = 20
"""Below this many rows, chance alone could empty a slice or tie its scores."""

_AMPLE_ROWS = 100
_FEWEST_WINDOWS = 3
_SIGMAS = 5
_MAD_TO_SD = 1.48

Problem = tuple[str, str]
"""A summary and a description."""


def data_findings(inputs: DriftInput) -> Findings:
    """Every check but label coverage, which has to wait."""
    calendar, start = inputs.monitor.window.calendar, inputs.start
    if not inputs.table.rows[0]:
        if membership.is_closed_day(inputs.baseline, calendar, start):
            return {}
        cause = "The source answered, but had no rows with a time in that window."
        return {(OVERALL, "no_rows"): firing(inputs, 0, (f"No rows in {when(inputs)}", cause))}
    repeats = (
        f"{inputs.revision.repeated_ids:,} rows repeat an id in {when(inputs)}",
        "A join may be counting some predictions more than once, which skews every figure.",
    )
    has_repeats = inputs.revision.repeated_ids > 0
    findings: Findings = {
        (OVERALL, "no_rows"): Clear(),
        (OVERALL, "repeated_ids"): firing(inputs, 0, repeats) if has_repeats else Clear(),
    }
    return findings | _scores(inputs) | _volume(inputs) | _missing_slices(inputs)


def gone_findings(inputs: DriftInput, keys: Iterable[AlertKey]) -> Findings:
    """Clears those keys whose slice has stayed gone."""
    present = inputs.recent.present[:, :GONE_AFTER]
    if not present[0].all():
        return {}
    seen = {inputs.slices[row] for row in np.flatnonzero(present.any(axis=1))}
    note = f"This slice has had no rows for {GONE_AFTER} {inputs.monitor.window.period}s."
    # A slice that is expected to lack rows has not gone for good.
    may_return = not inputs.is_unexpected("missing_slice")[:GONE_AFTER].all()
    findings: Findings = {}
    for key in (key for key in keys if key[0] not in seen):
        if not is_configured(inputs.monitor, key[0]):
            findings[key] = Clear("slice gone", "The config no longer asks for this slice.")
        elif not may_return:
            findings[key] = Clear("slice gone", note)
    return findings


def slice_findings(
    inputs: DriftInput, metric: str, bad: Flags, good: Flags, problem: Callable[[int], Problem]
) -> Findings:
    """Fires for the `bad` rows, unless a broader slice says it for them, and clears the `good`."""
    findings: Findings = {}
    for row in np.flatnonzero(bad).tolist():
        slice = inputs.slices[row]
        holders = [OVERALL, *(Slice([pair]) for pair in slice)]
        # A multiclass monitor's class slices hold the same rows again.
        is_class = isinstance(inputs.monitor.columns.score, dict) and CLASS_COLUMN in slice.columns
        is_said = any((holder, metric) in findings for holder in holders)
        if not (is_class or is_said or setting_for(inputs.monitor, slice, metric) == "off"):
            findings[slice, metric] = firing(inputs, row, problem(row))
    alerting = {slice for slice, name in inputs.open if name == metric}
    for row in np.flatnonzero(good & ~bad).tolist() if alerting else ():
        if inputs.slices[row] in alerting:
            findings[inputs.slices[row], metric] = Clear()
    return findings


def firing(inputs: DriftInput, row: int, problem: Problem) -> Firing:
    table, has_rows = inputs.table, row < len(inputs.table)
    evidence = {
        "rows": int(table.rows[row]) if has_rows else 0,
        "positives": int(table.positives[row]) if has_rows else 0,
    }
    if not inputs.monitor.columns.label:
        del evidence["positives"]
    return Firing(*problem, inputs.start, evidence=evidence)


def when(inputs: DriftInput) -> str:
    return inputs.monitor.window.calendar.describe(inputs.start)


def where(slice: Slice) -> str:
    return f"in {slice}" if slice else "overall"


def _is_news(inputs: DriftInput, happened: Flags) -> Flags:
    """Whether what happened in the newest window is more than a slice's rows coming in clusters.

    `happened` has that window and the one before. A large slice is believed at once, and so is one
    of ample and even size. Any other must show it twice running.
    """
    rows, had_rows = inputs.recent.rows[:, 1:], inputs.recent.present[0, 1:]
    shares = rows[:, had_rows] / rows[0, had_rows]
    if shares.shape[1] < _FEWEST_WINDOWS:
        twice: Flags = happened[:, 0] & (happened[:, 1] | (np.arange(len(rows)) == 0))
        return twice
    # Windows from before a slice first appeared say nothing of it.
    had_begun = (shares[:, ::-1] > 0).cumsum(axis=1)[:, ::-1] > 0
    is_large = ((shares >= BROAD_SHARE) == had_begun).all(axis=1)
    is_ample = rows[:, had_rows].min(axis=1) >= _AMPLE_ROWS
    is_even = shares.mean(axis=1) > _SIGMAS * shares.std(axis=1)
    news: Flags = happened[:, 0] & (is_large | (is_ample & is_even) | happened[:, 1])
    return news


def _missing_slices(inputs: DriftInput) -> Findings:
    """Of slices that are nearly always there, and large enough that chance cannot empty them."""
    reference, present = inputs.reference, inputs.recent.present[:, 0]
    windows = reference.present.sum(axis=1)
    if not windows[0]:
        return {}
    shrinkage = min(1.0, inputs.table.rows[0] / (reference.rows[0].sum() / windows[0]))
    expected = _fewest_rows(inputs) * shrinkage * (windows >= 0.75 * windows[0])

    def problem(row: int) -> Problem:
        summary = f"{inputs.slices[row]} has no rows in {when(inputs)}"
        return summary, f"At least {expected[row]:,.0f} were expected."

    missing = _is_news(inputs, ~inputs.recent.present[:, :2]) & (expected >= FEWEST_ROWS)
    # A slice that the config has ceased to ask for has not lost its rows.
    for row in np.flatnonzero(missing).tolist():
        missing[row] = is_configured(inputs.monitor, inputs.slices[row])
    return slice_findings(inputs, "missing_slice", missing, present, problem)


def _volume(inputs: DriftInput) -> Findings:
    rows, windows = inputs.recent.rows[:, 0], inputs.reference.present.sum(axis=1)
    known = (windows >= _FEWEST_WINDOWS) | ((windows > 0) & inputs.ready)
    width, fewest = np.array([len(each) for each in inputs.slices]), _fewest_rows(inputs)
    # Slices' sizes shift all the time, so only a collapse is news.
    low = np.where((width == 1) & (fewest >= 10 * FEWEST_ROWS) & known, fewest / 10, -inf)
    high = np.full(len(rows), inf)

    def typical(row: int) -> float:
        return exp(np.median(_log_rows(inputs, row))) if known[row] else nan

    if known[0]:
        low[0], high[0] = _overall_limits(inputs, typical(0))
    for row, setting in enumerate(settings_for(inputs.monitor, inputs.slices, "volume")):
        if isinstance(setting, Bound):
            limits = absolute_limits(setting), relative_limits(setting, typical(row))
            low[row], high[row] = max(each[0] for each in limits), min(each[1] for each in limits)

    def problem(row: int) -> Problem:
        verb, bound = ("fell", low[row]) if rows[row] < low[row] else ("rose", high[row])
        summary = f"Rows {where(inputs.slices[row])} {verb} to {rows[row]:,.0f} in {when(inputs)}"
        baseline = f"The baseline has about {typical(row):,.0f}. " if known[row] else ""
        return summary, f"{baseline}The bound is {bound:,.0f}."

    # A cross has no learnt bound, but may have an alert from a written one that is now removed.
    judged = (rows > 0) & (known | np.isfinite(low) | np.isfinite(high) | (width > 1))
    return slice_findings(
        inputs, "volume", judged & ((rows < low) | (rows > high)), judged, problem
    )


def _overall_limits(inputs: DriftInput, typical: float) -> tuple[float, float]:
    logs = _log_rows(inputs, 0)
    # From the median deviation, so that one odd window in the baseline does not count.
    spread = exp(_SIGMAS * _MAD_TO_SD * np.median(abs(logs - np.median(logs))))
    chance = _SIGMAS * sqrt(typical)
    low = min(typical / min(max(2, spread), 10), typical - chance)
    if inputs.monitor.window.period == "day":
        # Quiet days of the week are few, but they are no fault.
        low = min(low, exp(logs.min()) / 2)
    return low, max(typical * max(3, spread), typical + chance)


def _log_rows(inputs: DriftInput, row: int) -> Floats:
    logs: Floats = np.log(inputs.reference.rows[row][inputs.reference.present[row]])
    return logs


def _fewest_rows(inputs: DriftInput) -> Floats:
    """In any of each slice's baseline windows; 0 if it has none."""
    fewest = np.where(inputs.reference.present, inputs.reference.rows, inf).min(axis=1)
    return np.where(np.isfinite(fewest), fewest, 0.0)


def _scores(inputs: DriftInput) -> Findings:
    recent, reference = inputs.recent, inputs.reference
    rows, has_baseline = recent.rows[:, 0], reference.present.any(axis=1)
    is_overall = np.arange(len(rows)) == 0
    unscored = recent.gather(lambda table: table.unscored_share)[:, 0]
    worst = np.where(has_baseline, reference.gather(lambda t: t.unscored_share).max(axis=1), 1.0)
    missing = (unscored == 1) | ((unscored > worst + 0.1) & (rows * unscored >= FEWEST_ROWS))
    # A slice that was always so, such as one that rules decide, is no news.
    was_constant = reference.gather(lambda table: table.has_constant_scores).any(axis=1)
    is_constant = recent.gather(lambda table: table.has_constant_scores)[:, :2] > 0
    constant = _is_news(inputs, is_constant) & (rows >= FEWEST_ROWS) & (is_overall | ~was_constant)

    def problem(row: int) -> Problem:
        place = f"{where(inputs.slices[row])} in {when(inputs)}"
        if missing[row]:
            whose = " (the model's or a challenger's)" * bool(inputs.monitor.columns.challengers)
            summary = f"{unscored[row]:.0%} of scores{whose} are missing {place}"
            return summary, "They are NULL, NaN or infinite."
        return f"Every score is the same {place}", "The model may have fallen back to a default."

    can_tell = is_overall | ((rows >= FEWEST_ROWS) & has_baseline)
    return slice_findings(
        inputs,
        "scores",
        can_tell & (missing | constant),
        (rows > 0) & ~(is_constant[:, 0] & (rows >= FEWEST_ROWS)),
        problem,
    )
