"""When a new model version becomes the baseline."""

from dataclasses import replace

from monitor.domain.baselines import Baseline
from monitor.domain.metrics import DATA_ALERTS
from monitor.domain.slices import OVERALL
from monitor.domain.verdicts import Verdicts
from monitor.drift.findings import Clear, Findings, Firing
from monitor.drift.inputs import DriftInput

_PROVING_WINDOWS = 4


def promoted(inputs: DriftInput, verdicts: Verdicts, findings: Findings) -> Baseline | None:
    """A baseline of the newest windows, if their version has proved at least as good."""
    baseline, revisions = inputs.baseline, inputs.history.revisions
    starts, version = inputs.starts[:_PROVING_WINDOWS], inputs.revision.sole_version
    if not (baseline.rule.first and baseline.windows and version):
        return None
    is_new = revisions[baseline.windows[0]].version not in (None, version)
    is_alone = [revisions[start].sole_version for start in starts] == [version] * _PROVING_WINDOWS
    alerting = {key for key in inputs.open if not isinstance(findings.get(key), Clear)}
    alerting |= {key for key, finding in findings.items() if isinstance(finding, Firing)}
    if not (is_new and is_alone) or any(metric not in DATA_ALERTS for _, metric in alerting):
        return None
    verdict = verdicts.get(OVERALL, {}).get("roc_auc")
    values = inputs.recent.figure("roc_auc")[0, :_PROVING_WINDOWS]
    if not (verdict and verdict.baseline and values.mean() >= verdict.baseline):
        return None
    labelled = inputs.recent.labelled[:, :_PROVING_WINDOWS] > 0
    members = {
        slice: tuple(sorted(s for s, has in zip(starts, row, strict=True) if has))[: baseline.size]
        for slice, row in zip(inputs.slices, labelled.tolist(), strict=True)
    }
    levels = {s: each["roc_auc"].baseline for s, each in verdicts.items() if "roc_auc" in each}
    return replace(
        baseline,
        version=baseline.version + 1,
        reason=f"model version {version}",
        since=starts[-1],
        applies_from=inputs.revision.window.end,
        members=members,
        accepted=frozenset(),
        floors=baseline.floors | {slice: level for slice, level in levels.items() if level},
    )
