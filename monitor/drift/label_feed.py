"""Tells a mere move in prevalence, which is a warning, from a label feed that has broken."""

from monitor.domain.alerts import AlertKey
from monitor.domain.slices import OVERALL
from monitor.domain.verdicts import Verdicts
from monitor.drift.data_checks import when, where
from monitor.drift.findings import Clear, Findings, Firing
from monitor.drift.inputs import DriftInput

_FACTOR = 4.0
"""A feed is taken for broken when either class has fallen to under a quarter of its share."""


def is_mild(inputs: DriftInput, verdicts: Verdicts, key: AlertKey) -> bool:
    """Whether it is a learnt move in prevalence, with the ranking intact and the feed working."""
    slice, metric = key
    if metric != "prevalence" or verdicts[slice][metric].written:
        return False
    if key in inputs.open:
        return inputs.open[key].is_mild
    ranking = verdicts[slice].get("roc_auc")
    return not (_is_broken(inputs, verdicts, key) or (ranking and ranking.state == "firing"))


def feed_findings(inputs: DriftInput, verdicts: Verdicts) -> Findings:
    """An open warning on prevalence stays one, so a break under it is a new alert."""
    findings: Findings = {}
    for key in sorted(inputs.open, key=lambda key: key[0].sort_key()):
        slice, metric = key
        verdict = verdicts.get(slice, {}).get("prevalence")
        if not verdict or verdict.state == "undecided":
            continue
        is_broken = _is_broken(inputs, verdicts, (slice, "prevalence"))
        is_said = isinstance(findings.get((OVERALL, "label_feed")), Firing)
        if metric == "label_feed" and not is_broken:
            findings[key] = Clear()
        is_warning = metric == "prevalence" and inputs.open[key].is_mild and not verdict.written
        if is_warning and is_broken and verdict.state == "firing" and not is_said:
            findings[slice, "label_feed"] = Firing(
                f"The label feed looks broken {where(slice)}",
                f"In {when(inputs)}, {inputs.table[slice].value('prevalence'):.2%} of labelled "
                f"rows were positive, against {verdict.baseline:.2%} in the baseline.",
                inputs.start,
            )
    return findings


def _is_broken(inputs: DriftInput, verdicts: Verdicts, key: AlertKey) -> bool:
    verdict, newest = verdicts[key[0]][key[1]], inputs.table[key[0]].value("prevalence")
    if newest is None or verdict.baseline is None:
        return False
    return not verdict.baseline / _FACTOR < newest < 1 - (1 - verdict.baseline) / _FACTOR
