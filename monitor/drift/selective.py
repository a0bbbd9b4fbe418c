"""Selective labels: when the top of the ranking is lost, compare over the scores still seen."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from monitor.domain.slices import OVERALL, Slice
from monitor.drift.findings import Clear, Findings, Firing
from monitor.drift.inputs import DriftInput
from monitor.drift.membership import windows_before
from monitor.measures.truncation import highest_seen, truncated, weight_at_top


def find_cuts(inputs: DriftInput, start: datetime) -> dict[Slice, float]:
    """The highest score seen, for each broad slice whose ranking has lost its top."""
    history, cuts = inputs.history, {}
    table = history.tables[start]
    overall = table.curves[0].get("")
    if not (overall and table.effective_rows[0]) or isinstance(inputs.monitor.columns.score, dict):
        return {}
    # A small slice may have none of a holdout's few heavy rows by chance, which is no edge.
    labelled = overall.true_positives + overall.false_positives
    heavy = weight_at_top(labelled, overall.weight / table.effective_rows[0])
    for row in table.broad_rows:
        slice, curve = table.slices[row], table.curves[row].get("")
        members = windows_before(inputs.baseline, slice, start)
        curves = (history.tables[member].own_curves for member in members)
        baseline = [each[slice] for each in curves if slice in each]
        if curve and table.effective_rows[row]:
            weight = max(curve.weight / table.effective_rows[row], heavy if row else 0)
            highest = highest_seen(curve, weight, baseline, _is_one_model(inputs, start, members))
            if highest is not None:
                cuts[slice] = highest
    return cuts


def _is_one_model(inputs: DriftInput, start: datetime, members: Sequence[datetime]) -> bool:
    """Whether the version that scored those windows scored all of this one."""
    versions = {inputs.history.revisions[each].version for each in (start, *members)}
    return len(versions) == 1 and not inputs.history.tables[start].versions


def below_the_cuts(inputs: DriftInput) -> DriftInput:
    """With every window, and the baseline's, cut off where the newest is."""
    cuts = find_cuts(inputs, inputs.start)
    if not cuts:
        return inputs
    highest = {}
    for slice in inputs.slices:
        values = dict(slice)
        shared = (
            cut for where, cut in cuts.items() if all(values.get(c, v) == v for c, v in where)
        )
        if (lowest := min(shared, default=None)) is not None:
            highest[slice] = lowest

    history = inputs.history
    starts = {*inputs.starts, *(start for members in inputs.members for start in members)}
    tables = {
        **history.tables,
        **{start: truncated(history.tables[start], highest) for start in starts},
    }
    files = {revision: truncated(table, highest) for revision, table in history.files.items()}
    return replace(
        inputs, history=replace(history, tables=tables, files=files), highest_seen=highest
    )


def selective_findings(inputs: DriftInput, compared: DriftInput) -> Findings:
    """It takes two windows, because the top's labels may only be a little later than the rest."""
    key = OVERALL, "selective_labels"
    if not compared.highest_seen:
        # Under another version an edge may be hidden by its scale, so to find none says nothing.
        members = windows_before(inputs.baseline, OVERALL, inputs.start)
        can_tell = inputs.table.labelled[0] and _is_one_model(inputs, inputs.start, members)
        return {key: Clear()} if can_tell else {}
    cuts, earlier = find_cuts(inputs, inputs.start), inputs.starts[1:2]
    if key not in inputs.open and not (earlier and find_cuts(inputs, earlier[0])):
        return {}
    slice = next(iter(cuts))
    return {
        key: Firing(
            f"The top of the ranking has lost its labels{f' in {slice}' if slice else ''}",
            f"Rows that score above {cuts[slice]:.3g} have no labels or are gone, as when flagged "
            "rows are blocked. ROC-AUC, PR-AUC and prevalence are compared with the baseline over "
            "the scores that are still seen, so decay among the higher ones cannot page.",
            inputs.start,
            since=earlier[0] if earlier else None,
            evidence={"highest_seen": cuts[slice]},
        )
    }
