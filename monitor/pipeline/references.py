"""Gathers what earlier windows tell the measures of a new one."""

from datetime import datetime
from functools import cache

from monitor.domain.curves import Curve
from monitor.domain.slices import Slice
from monitor.drift.case import SPANS
from monitor.drift.membership import windows_before
from monitor.measures.pooling import pool
from monitor.measures.reference import Reference
from monitor.pipeline.tracker import Tracker


def references_for(tracker: Tracker, start: datetime) -> dict[Slice, Reference]:
    """Empty unless the monitor asks for a measure that looks back."""
    measures, history = tracker.monitor.measures, tracker.history
    needs_baseline = measures.score_drift or measures.estimate
    if not (needs_baseline or measures.recommend):
        return {}
    curves = cache(history.curves)
    recent = history.before(start, SPANS[-1])

    def pooled(slice: Slice, starts: list[datetime] | tuple[datetime, ...]) -> Curve | None:
        parts = [curves(each)[slice][""] for each in starts if slice in curves(each)]
        return pool(parts) if parts else None

    references = {}
    previous = [history.revision(each).results for each in recent]
    for slice in {*tracker.file, *tracker.baseline.members}.union(*previous):
        baseline = None
        if needs_baseline:
            # Live windows come first: a file may be class-balanced, which shifts its scores.
            baseline = pooled(slice, windows_before(tracker.baseline, slice, start))
            if baseline is None and slice in tracker.file:
                baseline = tracker.file[slice].curves.get("")
        advice = (
            results[slice].value("advised_threshold") for results in previous if slice in results
        )
        references[slice] = Reference(
            baseline,
            pooled(slice, recent) if measures.recommend else None,
            next((threshold for threshold in advice if threshold is not None), None),
        )
    return references
