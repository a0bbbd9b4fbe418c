"""Alerts about the rows themselves: too few, too many, gone, unscored or unlabelled."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from math import exp, inf, isinf, log, nan, sqrt
from statistics import fmean, median

from monitor.config.judging import Bound
from monitor.domain.results import Result
from monitor.domain.slices import CLASS_COLUMN, OVERALL, Slice
from monitor.drift.bounds import absolute_limits, relative_limits, setting_for
from monitor.drift.case import SPANS, Case, Key
from monitor.drift.findings import Clear, Findings, Firing

GONE_AFTER = SPANS[-1]
"""Windows without rows after which a slice counts as gone for good."""

_FEWEST_ROWS = 20
"""Below this many rows, chance alone could empty a slice or tie its scores."""
_FEWEST_WINDOWS = 3
_SIGMAS = 5

ONLY_POSITIVES = (
    "If no label means a negative, set labels: {missing: negative, delay: 30d}, with a delay that "
    "covers how long labels take."
)

Problem = tuple[str, str]
"""A summary and a description."""
Checked = Iterator[tuple[Slice, str, Problem | None]]


def data_findings(case: Case) -> Findings:
    """Every check but label coverage, which has to wait: see `coverage_findings`."""
    return _findings(case, _check_rows(case))


def gone_findings(case: Case, keys: Iterable[Key]) -> Findings:
    """Clears those keys whose slice has stayed gone."""
    last = case.recent[:GONE_AFTER]
    if len(last) < GONE_AFTER or not all(revision.overall.rows for revision in last):
        return {}
    present = set[Slice]().union(*(revision.results for revision in last))
    return {key: Clear("slice gone") for key in keys if key[0] not in present}


def coverage_findings(case: Case) -> Findings:
    """For a window that has had time enough for its labels."""
    return _findings(case, _check_coverage(case))


def label_patience(case: Case) -> timedelta:
    """How long after a window closes its labels may take, going by how long they took before."""
    labels = case.monitor.labels
    lags = [
        revision.read_at - revision.window.end
        for revision in case.recent
        if revision.overall.labelled and case.is_covered(revision.overall)
    ]
    longest = labels.delay + labels.revise_for
    return min(max(2 * min(lags), case.revision.window.length), longest) if lags else longest


def outage_findings(error: str | None, overdue: str | None, since: datetime | None) -> Findings:
    """For a source that cannot be read, and for the window named by `overdue`."""
    down = Firing("The source cannot be read", error or "", since=since)
    stale = Firing(
        f"No results yet for {overdue}",
        "Until it is evaluated, drift in it cannot page.",
        since=since,
    )
    if error:
        stale = replace(stale, cause=(OVERALL, "source_down"), quiet=True)
    return {
        (OVERALL, "source_down"): down if error else Clear(),
        (OVERALL, "stale"): stale if overdue else Clear(),
    }


def _findings(case: Case, checked: Checked) -> Findings:
    findings: Findings = {}
    firing: set[tuple[Slice, str]] = set()
    for slice, metric, problem in checked:
        # The broadest slices come first, and say it for those inside them.
        holders = [OVERALL, *(Slice([pair]) for pair in slice)] if problem else []
        if problem is None:
            findings[slice, metric] = _CLEAR
        elif setting_for(case.monitor, slice, metric) != "off" and not any(
            (holder, metric) in firing for holder in holders
        ):
            firing.add((slice, metric))
            result = case.revision.results.get(slice)
            evidence = {
                "rows": result.rows if result else 0,
                "positives": result.positives if result else 0,
            }
            findings[slice, metric] = Firing(
                *problem, case.revision.window.start, evidence=evidence
            )
    return findings


_CLEAR = Clear()


def _check_rows(case: Case) -> Checked:
    revision = case.revision
    if not revision.overall.rows:
        cause = "The source answered, but had no rows with a time in that window."
        if not case.closed_day:
            yield OVERALL, "no_rows", (f"No rows in {_when(case)}", cause)
        return
    yield OVERALL, "no_rows", None
    repeats = (
        f"{revision.repeated_ids:,} rows repeat an id in {_when(case)}",
        "A join may be counting some predictions more than once, which skews every figure.",
    )
    yield OVERALL, "repeated_ids", repeats if revision.repeated_ids else None
    for slice, result in _plain_results(case):
        normal = case.normal.get(slice, ())
        yield slice, "missing_slice", None
        yield slice, "scores", _scores_problem(case, result, normal)
        yield from _check_volume(case, result, normal)
    for slice in sorted(case.normal.keys() - revision.results.keys(), key=Slice.sort_key):
        if _is_plain(case, slice) and (expected := _expected_rows(case, slice)) >= _FEWEST_ROWS:
            summary = f"{slice} has no rows in {_when(case)}"
            yield slice, "missing_slice", (summary, f"At least {expected:,.0f} were expected.")


def _expected_rows(case: Case, slice: Slice) -> float:
    """The fewest to expect of a slice that is nearly always there; 0 if it comes and goes."""
    own, whole = case.normal[slice], case.normal.get(OVERALL, ())
    if not whole or len(own) < 0.75 * len(whole):
        return 0.0
    shrinkage = min(1.0, case.revision.overall.rows / fmean(result.rows for result in whole))
    return min(result.rows for result in own) * shrinkage


def _check_volume(case: Case, result: Result, normal: Sequence[Result]) -> Checked:
    setting = setting_for(case.monitor, result.slice, "volume")
    logs = [log(earlier.rows) for earlier in normal if earlier.rows]
    known = len(logs) >= _FEWEST_WINDOWS or (bool(logs) and result.slice in case.ready)
    usual = exp(median(logs)) if known else nan
    low, high = -inf, inf
    if isinstance(setting, Bound):
        lows, highs = zip(absolute_limits(setting), relative_limits(setting, usual), strict=True)
        low, high = max(lows), min(highs)
    elif known and not result.slice:
        # From the median deviation, so that one odd window in the baseline does not count.
        spread = exp(_SIGMAS * 1.48 * median(abs(each - log(usual)) for each in logs))
        low = min(usual / min(max(2, spread), 10), usual - _SIGMAS * sqrt(usual))
        if case.monitor.window.period == "day":
            # Quiet days of the week are few, but they are normal.
            low = min(low, exp(min(logs)) / 2)
        high = max(usual * max(3, spread), usual + _SIGMAS * sqrt(usual))
    elif known and len(result.slice) == 1:
        # Slices' sizes shift all the time, so only a collapse is news.
        low = exp(min(logs)) / 10 if exp(min(logs)) >= 10 * _FEWEST_ROWS else 0
    # A cross has no learnt bound, but may have an alert from a written one that is now removed.
    if isinf(low) and isinf(high) and len(result.slice) < 2:
        return
    if low <= result.rows <= high:
        yield result.slice, "volume", None
        return
    verb, bound = ("fell", low) if result.rows < low else ("rose", high)
    summary = f"Rows {_where(result.slice)} {verb} to {result.rows:,} in {_when(case)}"
    baseline = f"The baseline has about {usual:,.0f}. " if known else ""
    yield result.slice, "volume", (summary, f"{baseline}The bound is {bound:,.0f}.")


def _scores_problem(case: Case, result: Result, normal: Sequence[Result]) -> Problem | None:
    # A slice that was always so, such as one that rules decide, is no news.
    if result.slice and (result.rows < _FEWEST_ROWS or not normal):
        return None
    place = f"{_where(result.slice)} in {_when(case)}"
    unscored = _unscored(result)
    usual = max(map(_unscored, normal), default=1.0)
    if unscored == 1 or (unscored > usual + 0.1 and result.rows * unscored >= _FEWEST_ROWS):
        return f"{unscored:.0%} of scores are missing {place}", "They are NULL, NaN or infinite."
    was_constant = result.slice and any("constant_scores" in item.diagnoses for item in normal)
    if "constant_scores" in result.diagnoses and result.rows >= _FEWEST_ROWS and not was_constant:
        return f"Every score is the same {place}", "The model may have fallen back to a default."
    return None


def _unscored(result: Result) -> float:
    lost = (rows for reason, rows in result.excluded.items() if reason.startswith("score_"))
    return sum(lost) / result.rows if result.excluded else 0.0


def _check_coverage(case: Case) -> Checked:
    for slice, result in _plain_results(case):
        if not result.rows or _unscored(result) > 0.1 or (slice and result.rows < _FEWEST_ROWS):
            continue
        if not slice and (problem := _one_class_problem(case)):
            yield slice, "label_coverage", problem
            continue
        if case.is_covered(result) and (result.labelled or slice):
            yield slice, "label_coverage", None
            continue
        summary = f"Only {result.coverage:.0%} of rows {_where(slice)} have labels in {_when(case)}"
        description = f"Drift cannot be judged below {case.needed_coverage(slice):.0%}."
        if not result.labelled:
            description = "Drift cannot be judged without labels."
        if unknown := case.revision.unknown_labels:
            description += f" Labels in neither class: {', '.join(sorted(unknown)[:10])}."
        yield slice, "label_coverage", (summary, description)


def _one_class_problem(case: Case) -> Problem | None:
    """A monitor that has never seen both classes has no baseline to show that it is blind."""
    seen = [*(revision.overall for revision in case.recent), *case.normal.get(OVERALL, ())]
    overall = case.revision.overall
    if not overall.labelled or any(result.value("roc_auc") is not None for result in seen):
        return None
    if overall.has_only_positive_labels:
        return f"Only positives have labels in {_when(case)}", ONLY_POSITIVES
    if len(case.recent) >= GONE_AFTER:
        return "No window has had labels of both classes", "Drift cannot be judged on one class."
    return None


def _plain_results(case: Case) -> list[tuple[Slice, Result]]:
    return [item for item in case.revision.results.items() if _is_plain(case, item[0])]


def _is_plain(case: Case, slice: Slice) -> bool:
    """A multiclass monitor's class slices hold the same rows again, so they are not checked."""
    return isinstance(case.monitor.columns.score, str) or CLASS_COLUMN not in slice.columns


def _when(case: Case) -> str:
    return case.monitor.window.calendar.describe(case.revision.window.start)


def _where(slice: Slice) -> str:
    return f"in {slice}" if slice else "overall"
