"""Selective labels: when the top of the ranking is lost, compare over the scores still seen."""

from dataclasses import replace
from datetime import datetime

from monitor.domain.slices import OVERALL, Slice
from monitor.domain.table import ResultTable
from monitor.drift.findings import Clear, Findings, Firing
from monitor.drift.inputs import DriftInput
from monitor.drift.membership import windows_before
from monitor.measures.truncation import highest_seen, truncated


def find_cuts(inputs: DriftInput, start: datetime) -> dict[Slice, float]:
    """The highest score seen, for each broad slice whose ranking has lost its top."""
    history, cuts = inputs.history, {}
    table = history.tables[start]
    if table.versions or isinstance(inputs.monitor.columns.score, dict):
        return {}
    for row in table.broad_rows:
        slice, curve = table.slices[row], table.curves[row].get("")
        baseline = [
            history.tables[member].own_curves[slice]
            for member in windows_before(inputs.baseline, slice, start)
            # Another version's scores may be on another scale.
            if history.revisions[member].version == history.revisions[start].version
            and slice in history.tables[member].own_curves
        ]
        if curve and table.effective_rows[row]:
            highest = highest_seen(curve, curve.weight / table.effective_rows[row], baseline)
            if highest is not None:
                cuts[slice] = highest
    return cuts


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

    def cut_off(table: ResultTable) -> ResultTable:
        results = table.results()
        return ResultTable.of(
            truncated(r, highest[r.slice]) if r.slice in highest else r for r in results
        )

    history = inputs.history
    starts = {*inputs.starts, *(start for members in inputs.members for start in members)}
    tables = {**history.tables, **{start: cut_off(history.tables[start]) for start in starts}}
    files = {revision: cut_off(table) for revision, table in history.files.items()}
    return replace(
        inputs, history=replace(history, tables=tables, files=files), highest_seen=highest
    )


def selective_findings(inputs: DriftInput, compared: DriftInput) -> Findings:
    """It takes two windows, because the top's labels may only be a little later than the rest."""
    key = OVERALL, "selective_labels"
    if not compared.highest_seen:
        return {key: Clear()} if inputs.table.labelled[0] else {}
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
