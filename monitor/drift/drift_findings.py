"""Turns verdicts into findings that explain themselves."""

from functools import partial
from typing import Any

from monitor.domain.alerts import AlertKey
from monitor.domain.metrics import title
from monitor.domain.results import DIAGNOSES, Result
from monitor.domain.slices import OVERALL
from monitor.domain.verdicts import Verdict
from monitor.drift.echoes import find_echoes
from monitor.drift.evaluation import Evaluation
from monitor.drift.findings import Clear, Findings, Firing, Keep
from monitor.drift.inputs import DriftInput
from monitor.drift.mix import mix_effect


def drift_findings(inputs: DriftInput, evaluation: Evaluation) -> Findings:
    findings: Findings = {}
    firing: dict[AlertKey, Verdict] = {}
    for slice, verdicts in evaluation.verdicts.items():
        for metric, verdict in verdicts.items():
            if verdict.state == "firing":
                firing[slice, metric] = verdict
            elif verdict.state == "ok" and (slice, metric) in inputs.open:
                window = inputs.monitor.window.calendar.describe(inputs.revision.window.start)
                value = _show(metric, inputs.table[slice].value(metric))
                findings[slice, metric] = Clear(note=f"It is back to {value} in {window}.")
            elif verdict.state == "watch" and (slice, metric) in inputs.open:
                findings[slice, metric] = Keep()
    kept = [key for key, finding in findings.items() if isinstance(finding, Keep)]
    causes = _causes(firing, kept, evaluation)
    for key, verdict in firing.items():
        mix = mix_effect(inputs, key[1]) if key[0] == OVERALL else None
        findings[key] = _firing(inputs, key, verdict, causes.get(key), mix)
    return findings


def _causes(
    firing: dict[AlertKey, Verdict], kept: list[AlertKey], evaluation: Evaluation
) -> dict[AlertKey, AlertKey]:
    causes: dict[AlertKey, AlertKey] = {}
    alerting = [*firing, *kept]
    for metric in {metric for _, metric in firing}:
        spans = {
            slice: evaluation.verdicts[slice][name].span
            for slice, name in alerting
            if name == metric
        }
        echoes = find_echoes(spans, evaluation.moves[metric])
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


def _firing(
    inputs: DriftInput, key: AlertKey, verdict: Verdict, cause: AlertKey | None, mix: float | None
) -> Firing:
    slice, metric = key
    result, value = inputs.table[slice], verdict.value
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
        "version": inputs.revision.version,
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
        description=" ".join(_sentences(inputs, result, metric, verdict, evidence, cause)),
        window_start=inputs.revision.window.start,
        since=inputs.starts[verdict.span - 1],
        evidence=evidence,
        cause=cause,
        quiet=cause is not None and not is_rollup and not verdict.written,
    )


def _show(metric: str, number: float | None) -> str:
    return f"{number:.2%}" if metric == "prevalence" else f"{number:.3f}"


def _sentences(
    inputs: DriftInput,
    result: Result,
    metric: str,
    verdict: Verdict,
    evidence: dict[str, Any],
    cause: AlertKey | None,
) -> list[str]:
    show = partial(_show, metric)
    calendar, figure = inputs.monitor.window.calendar, result.figures[metric]
    window, interval = calendar.describe(inputs.revision.window.start), ""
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
    versions = [inputs.history.revisions[start].version for start in inputs.starts]
    earlier = next((version for version in versions if version != versions[0]), None)
    if versions[0] is not None and earlier is not None:
        sentences.append(f"The model version changed from {earlier} to {versions[0]}.")
    return sentences + [DIAGNOSES[name] for name in result.diagnoses]
