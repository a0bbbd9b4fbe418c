"""Turns verdicts into findings that explain themselves."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from monitor.domain.curves import Curve
from monitor.domain.metrics import title
from monitor.domain.results import DIAGNOSES, Result
from monitor.domain.slices import OVERALL, Slice
from monitor.domain.verdicts import Verdict
from monitor.drift.case import Case, Key
from monitor.drift.causes import find_echoes
from monitor.drift.findings import Clear, Findings, Firing, Keep
from monitor.drift.judge import Judgement
from monitor.drift.mix import mix_effect

Curves = Callable[[], Mapping[Slice, Mapping[str, Curve]]]
"""Gives the judged window's curves, which only a move overall needs."""


def drift_findings(case: Case, judgement: Judgement, curves: Curves) -> Findings:
    findings: Findings = {}
    firing: dict[Key, Verdict] = {}
    for slice, verdicts in judgement.verdicts.items():
        for metric, verdict in verdicts.items():
            if verdict.state == "firing":
                firing[slice, metric] = verdict
            elif verdict.state == "ok" and (slice, metric) in case.open:
                window = case.monitor.window.calendar.describe(case.revision.window.start)
                value = _show(metric, case.revision.results[slice].value(metric))
                findings[slice, metric] = Clear(note=f"It is back to {value} in {window}.")
            elif verdict.state != "undecided":
                findings[slice, metric] = _CLEAR if verdict.state == "ok" else _KEEP
    kept = [key for key in case.open if findings.get(key) is _KEEP]
    causes = _causes(firing, kept, judgement)
    for key, verdict in firing.items():
        mix = mix_effect(case, key[1], curves()) if key[0] == OVERALL else None
        findings[key] = _firing(case, key, verdict, causes.get(key), mix)
    return findings


_CLEAR, _KEEP = Clear(), Keep()


def _causes(firing: dict[Key, Verdict], kept: list[Key], judgement: Judgement) -> dict[Key, Key]:
    causes: dict[Key, Key] = {}
    alerting = [*firing, *kept]
    for metric in {metric for _, metric in firing}:
        spans = {
            slice: judgement.verdicts[slice][name].span
            for slice, name in alerting
            if name == metric
        }
        echoes = find_echoes(spans, judgement.moves[metric])
        causes |= {(echo, metric): (cause, metric) for echo, cause in echoes.items()}
    # A worse ranking lowers both areas, and that is one fault.
    ranking = sorted(
        (slice for slice, name in alerting if name == "roc_auc"), key=len, reverse=True
    )
    for slice, metric in firing:
        if metric == "pr_auc" and (slice, metric) not in causes:
            holder = next((other for other in ranking if slice.within(other)), None)
            if holder is not None:
                causes[slice, metric] = (holder, "roc_auc")
    for key, cause in causes.items():
        while cause in causes:
            cause = causes[key] = causes[cause]
    return causes


def _firing(case: Case, key: Key, verdict: Verdict, cause: Key | None, mix: float | None) -> Firing:
    slice, metric = key
    result, value = case.revision.results[slice], verdict.value
    assert value is not None
    fell = verdict.lower_bound is not None and value < verdict.lower_bound
    bound = verdict.lower_bound if fell else verdict.upper_bound
    figure = result.figures[metric]
    evidence: dict[str, Any] = {
        "value": figure.value,
        "low": figure.low,
        "high": figure.high,
        "judged_value": value,
        "baseline": verdict.baseline,
        "bound": bound,
        "span": verdict.span,
        "rows": result.rows,
        "positives": result.positives,
        "diagnoses": list(result.diagnoses),
        "version": case.revision.version,
    }
    if mix is not None and verdict.baseline is not None and figure.value is not None:
        evidence |= {"mix": mix, "within": figure.value - verdict.baseline - mix}

    show = partial(_show, metric)
    where = f"in {slice}" if slice else "overall"
    origin = "" if verdict.baseline is None else f" from {show(verdict.baseline)}"
    # Only a roll-up of the cause tells anything new: that the fault now shows in the whole.
    is_rollup = cause is not None and cause[0] != slice and cause[0].within(slice)
    return Firing(
        summary=f"{title(metric)} {where} {'fell' if fell else 'rose'}{origin} to {show(value)}",
        description=" ".join(_sentences(case, result, metric, verdict, evidence, cause)),
        window_start=case.revision.window.start,
        since=case.recent[verdict.span - 1].window.start,
        evidence=evidence,
        cause=cause,
        quiet=cause is not None and not is_rollup and not verdict.written,
    )


def _show(metric: str, number: float | None) -> str:
    return f"{number:.2%}" if metric == "prevalence" else f"{number:.3f}"


def _sentences(
    case: Case,
    result: Result,
    metric: str,
    verdict: Verdict,
    evidence: dict[str, Any],
    cause: Key | None,
) -> list[str]:
    show = partial(_show, metric)
    calendar, figure = case.monitor.window.calendar, result.figures[metric]
    window, interval = calendar.describe(case.revision.window.start), ""
    if figure.low is not None:
        interval = f" (95% interval {show(figure.low)} to {show(figure.high)})"
    plural = "" if result.positives == 1 else "s"
    sentences = [
        f"In {window} it was {show(figure.value)}{interval}, "
        f"on {result.rows:,} rows with {result.positives:,} positive{plural}."
    ]
    conditions = [f"over the last {verdict.span} {calendar.period}s"] if verdict.span > 1 else []
    if metric == "pr_auc" and not verdict.written:
        conditions.append("at the baseline's prevalence")
    if conditions:
        sentences.append(f"Taken {' and '.join(conditions)}, it is {show(verdict.value)}.")
    kind = "written" if verdict.written else "learnt"
    sentences.append(f"The {kind} bound is {show(evidence['bound'])}.")
    if cause:
        where = f"in {cause[0]}" if cause[0] else "overall"
        sentences.append(f"This echoes the alert on {title(cause[1])} {where}.")
    if "mix" in evidence:
        sentences.append(
            f"A change in the mix of slices moved it by {show(evidence['mix'])}, "
            f"and change inside them by {show(evidence['within'])}."
        )
    versions = [revision.version for revision in case.recent]
    earlier = next((version for version in versions if version != versions[0]), None)
    if versions[0] is not None and earlier is not None:
        sentences.append(f"The model version changed from {earlier} to {versions[0]}.")
    return sentences + [DIAGNOSES[name] for name in result.diagnoses]
