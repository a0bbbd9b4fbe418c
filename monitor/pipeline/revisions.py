"""Compares a new reading of a window with the stored one."""

from math import isclose

from monitor.config.data import Labels
from monitor.domain.metrics import METRICS, family
from monitor.domain.results import Result, Revision

_LOOKING_BACK = ("score_drift", "estimate", "recommend")


def share_lost(stored: Revision, new: Revision, labels: Labels) -> float:
    """The share of the window's rows, or of its labels, that the source no longer has."""
    old, now = stored.overall, new.overall
    pairs = [(old.rows, now.rows), (old.labelled, now.labelled)]
    # Here a purged label reads as a negative. Corrections remove some positives, but not most.
    if labels.missing == "negative" and now.positives < old.positives / 2 - 2:
        pairs.append((old.positives, now.positives))
    return max(1 - after / before if before else 0.0 for before, after in pairs)


def has_changed(stored: Revision, new: Revision) -> bool:
    def notes(revision: Revision) -> tuple[object, ...]:
        return (
            revision.results.keys(),
            revision.versions,
            revision.unknown_labels,
            revision.repeated_ids,
        )

    return notes(stored) != notes(new) or any(
        _differs(result, new.results[slice]) for slice, result in stored.results.items()
    )


def _differs(old: Result, new: Result) -> bool:
    def counts(result: Result) -> tuple[object, ...]:
        return result.rows, result.labelled, result.positives, result.excluded

    def same(name: str) -> bool:
        before, after = old.value(name), new.value(name)
        # Sums of weights depend a little on the order in which rows arrive.
        return before == after or (None not in (before, after) and isclose(before or 0, after or 0))

    # Figures that look back move with other windows, which is no reason to revise this one.
    names = (name for name in new.figures if METRICS[family(name)].needs not in _LOOKING_BACK)
    return counts(old) != counts(new) or not all(map(same, names))
