"""Turns verdicts into findings that explain themselves."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from monitor.domain.alerts import AlertKey, Recovery
from monitor.domain.metrics import METRICS, family, title
from monitor.domain.results import DIAGNOSES, Result
from monitor.domain.slices import OVERALL, Slice, spell
from monitor.domain.verdicts import Verdict
from monitor.drift.data_checks import when, where
from monitor.drift.echoes import find_echoes
from monitor.drift.evaluation import Evaluation
from monitor.drift.expected import is_expected
from monitor.drift.findings import ECHOES, Clear, Findings, Firing, Keep
from monitor.drift.inputs import DriftInput
from monitor.drift.label_feed import feed_findings, is_mild
from monitor.drift.mix import mix_effect
from monitor.drift.rollouts import is_new_version
from monitor.drift.stats.transforms import transform_of

_OWN_EVIDENCE = 2.0
"""The standard errors by which an echo must still be off, once its cause has recovered."""


def held_to_old_bounds(inputs: DriftInput, evaluation: Evaluation) -> Evaluation:
    """A fault that began between a `rebaseline` and its first window was accepted by nobody.

    The new baseline learns it, so it is not `ok` until it is back inside the bound that it broke.
    The same holds when `expect` takes windows out of a baseline, and later ones fill their places.
    """
    verdicts, since = dict(evaluation.verdicts), inputs.baseline.applies_from
    for (slice, metric), alert in inputs.open.items():
        verdict, bound = _verdict(evaluation, (slice, metric)), alert.evidence.get("bound")
        is_older = since and alert.window_start and alert.window_start < since
        if not (verdict and verdict.state == "ok") or verdict.written or bound is None:
            continue
        fell, level = alert.evidence["judged_value"] < bound, alert.evidence.get("baseline")
        if level not in (None, verdict.baseline) and _is_refilled(inputs, slice):
            # The bound that it broke may be wide for noise, and so lie beyond the new level.
            bound = float(transform_of(metric).tolerated(np.array(level), -1 if fell else 1))
        elif not is_older:
            continue
        if verdict.value is not None and (verdict.value < bound) == fell:
            held = (
                verdict._replace(lower_bound=bound) if fell else verdict._replace(upper_bound=bound)
            )
            verdicts[slice] = verdicts[slice] | {metric: held._replace(state="watch")}
    return replace(evaluation, verdicts=verdicts)


def _is_refilled(inputs: DriftInput, slice: Slice) -> bool:
    """Whether the slice's pinned baseline reaches past a window that is expected."""
    baseline, members = inputs.baseline, inputs.baseline.windows_of(slice)
    if baseline.rule.rolling or not members:
        return False
    passed = (each for each in inputs.history.since(baseline.since) if each < members[-1])
    return any(is_expected(inputs.monitor, each) for each in passed)


def without_stale_evidence(inputs: DriftInput, evaluation: Evaluation) -> DriftInput:
    """The windows in which a cause was firing stop counting for its echoes when it recovers."""
    calendar, since = inputs.monitor.window.calendar, {}
    for key, cause in _orphans(inputs, evaluation).items():
        if last := inputs.open[cause].window_start:
            since[key] = Recovery(None, min(calendar.containing(last).end, inputs.start))
    return replace(inputs, recovered={**inputs.recovered, **since}) if since else inputs


def drift_findings(inputs: DriftInput, evaluation: Evaluation) -> Findings:
    findings: Findings = {}
    firing = {
        (slice, metric): verdict
        for slice, verdicts in evaluation.verdicts.items()
        for metric, verdict in verdicts.items()
        if verdict.state == "firing"
    }
    orphans = _orphans(inputs, evaluation)
    for key in inputs.open.keys() - firing.keys():
        verdict = _verdict(evaluation, key)
        if verdict and verdict.state == "ok":
            findings[key] = _recovery(inputs, key, verdict)
        elif (
            verdict
            and key in orphans
            and not evaluation.moves[key[1]].sigmas(key[0]) > _OWN_EVIDENCE
        ):
            findings[key] = replace(
                _recovery(inputs, key, verdict), note="Its cause has recovered."
            )
        elif verdict and verdict.state == "watch":
            findings[key] = Keep()
    kept = sorted((k for k, finding in findings.items() if isinstance(finding, Keep)), key=repr)
    causes = _causes(firing, kept, evaluation)
    for key, verdict in firing.items():
        mix = mix_effect(inputs, key[1]) if key[0] == OVERALL and not verdict.version else None
        finding = _firing(inputs, key, verdict, causes.get(key), mix)
        findings[key] = replace(finding, is_mild=is_mild(inputs, evaluation.verdicts, key))
    return findings | feed_findings(inputs, evaluation.verdicts)


def _verdict(evaluation: Evaluation, key: AlertKey) -> Verdict | None:
    return evaluation.verdicts.get(key[0], {}).get(key[1])


def _orphans(inputs: DriftInput, evaluation: Evaluation) -> dict[AlertKey, AlertKey]:
    """Each echo of a learnt bound whose cause recovers in this window, with that cause."""
    orphans = {}
    for key, alert in inputs.open.items():
        own, cause = _verdict(evaluation, key), alert.cause and _verdict(evaluation, alert.cause)
        is_recovering = alert.cause in inputs.open and cause and cause.state == "ok"
        if alert.cause and is_recovering and own and not own.written:
            orphans[key] = alert.cause
    return orphans


def _recovery(inputs: DriftInput, key: AlertKey, verdict: Verdict) -> Clear:
    calendar = inputs.monitor.window.calendar
    value = _own_result(inputs, key[0], verdict).value(key[1])
    note = f"It is back to {_show(key[1], value)} in {when(inputs)}."
    if verdict.highest_seen is not None:
        note += f" That is over scores up to {verdict.highest_seen:.3g}, as the baseline's now is."
    evidence = {} if verdict.written else {"recovered_in": calendar.stamp(inputs.start)}
    return Clear(note=note, evidence=evidence)


def _own_result(inputs: DriftInput, slice: Slice, verdict: Verdict) -> Result:
    result = inputs.table[slice]
    return result.versions[verdict.version] if verdict.version else result


def _causes(
    firing: dict[AlertKey, Verdict], kept: list[AlertKey], evaluation: Evaluation
) -> dict[AlertKey, AlertKey]:
    causes: dict[AlertKey, AlertKey] = {}
    # An alert that is only kept may be an echo too, and its own echoes then share its cause.
    alerting = [*firing, *kept]
    for metric in {metric for _, metric in alerting if firing}:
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
    for slice, metric in alerting:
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
    result, value = _own_result(inputs, slice, verdict), verdict.value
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
        "version": verdict.version or inputs.revision.version,
        "worst": value,
        "worst_window": inputs.monitor.window.calendar.stamp(inputs.start),
    }
    if not result.labelled:
        del evidence["positives"]
    if verdict.highest_seen is not None:
        evidence["highest_seen"] = verdict.highest_seen
    if mix is not None and verdict.baseline is not None and figure.value is not None:
        evidence |= {"mix": mix, "within": figure.value - verdict.baseline - mix}

    show = partial(_show, metric)
    place = where(slice)
    if version := verdict.version or _new_version(inputs, metric):
        place += f" under version {version}"
    origin = "" if verdict.baseline is None else f" from {show(verdict.baseline)}"
    return Firing(
        summary=f"{title(metric)} {place} {'fell' if fell else 'rose'}{origin} to {show(value)}",
        description=" ".join(_sentences(inputs, result, metric, verdict, evidence, cause)),
        window_start=inputs.revision.window.start,
        since=inputs.starts[verdict.span - 1],
        evidence=evidence,
        cause=cause,
        quiet=cause is not None and not verdict.written,
    )


def _new_version(inputs: DriftInput, metric: str) -> str | None:
    """The version that scored the whole window, if the baseline began under another."""
    version = inputs.revision.sole_version
    return (
        spell(version)
        if is_new_version(inputs, version) and METRICS[family(metric)].ranks
        else None
    )


def _show(metric: str, number: float | None) -> str:
    if number is None:
        return "undefined"
    return f"{number:.2%}" if metric == "prevalence" else f"{number:z.3f}"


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
    among = f" with {result.positives:,} positive{plural}" if result.labelled else ""
    sentences = [
        f"In {window} it was {show(figure.value)}{interval}, on {result.rows:,} rows{among}."
    ]
    conditions = [f"over the last {verdict.span} {calendar.period}s"] if verdict.span > 1 else []
    if metric == "pr_auc" and not verdict.written:
        conditions.append("at the baseline's prevalence")
    if conditions:
        sentences.append(f"Taken {' and '.join(conditions)}, it is {show(verdict.value)}.")
    kind = "written" if verdict.written else "learnt"
    sentences.append(f"The {kind} bound is {show(evidence['bound'])}.")
    if verdict.highest_seen is not None:
        sentences.append(
            "The top of the ranking has lost its labels, so this and the baseline are both over "
            f"scores up to {verdict.highest_seen:.3g}."
        )
    if "mix" in evidence:
        sentences.append(
            f"A change in the mix of slices moved it by {show(evidence['mix'])}, "
            f"and change inside them by {show(evidence['within'])}."
        )
    versions = [
        inputs.history.revisions[start].version
        for start in inputs.starts[: max(verdict.span + 1, 4)]
    ]
    earlier = next((version for version in versions if version != versions[0]), None)
    if versions[0] is not None and earlier is not None:
        sentences.append(f"The model version changed from {earlier} to {versions[0]}.")
    sentences += [DIAGNOSES[name] for name in result.diagnoses]
    if cause:
        sentences[-1] += f"{ECHOES}{title(cause[1])} {where(cause[0])}."
    return sentences
