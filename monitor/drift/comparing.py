"""Gives a window the figures that compare its curves with the baseline in force."""

from monitor.domain.curves import Curve
from monitor.domain.slices import OVERALL, Slice
from monitor.drift.inputs import DriftInput
from monitor.drift.membership import windows_before
from monitor.measures.comparisons import compare, comparisons_of
from monitor.measures.pooling import pool


def with_comparisons(inputs: DriftInput) -> DriftInput:
    if not comparisons_of(inputs.monitor.measures):
        return inputs
    tables, members = inputs.history.tables, windows_before(inputs.baseline, OVERALL, inputs.start)
    # Retention has deleted the curves of an old rolling baseline, so the stored figures stay.
    if any(tables[start].labelled[0] and not tables[start].curves[0] for start in members):
        return inputs
    table = compare(inputs.table, _baseline_curves(inputs), inputs.monitor.measures)
    return inputs.with_tables({inputs.start: table})


def _baseline_curves(inputs: DriftInput) -> dict[Slice, Curve]:
    history, file = inputs.history, inputs.baseline.file_revision
    # Live windows come first: a file may be class-balanced, which shifts its scores.
    curves = history.files[file].own_curves.copy() if file else {}
    for starts, rows in inputs.members.items():
        windows = [history.tables[start].own_curves for start in starts]
        for slice in (inputs.slices[row] for row in rows):
            if parts := [each[slice] for each in windows if slice in each]:
                curves[slice] = pool(parts)
    return curves
