"""A bounded set of exact points on one slice's ROC and PR curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.domain.runs import Runs, joined
from monitor.domain.thresholds import write_threshold

Singles = NDArray[np.float32]


@dataclass(slots=True, eq=False)
class Curve:
    """What is flagged at each threshold, from the highest to the lowest score.

    Counts are cumulative, and weighted where the rows are. The origin is implied.
    """

    thresholds: Floats
    true_positives: Floats
    false_positives: Floats
    pending: Floats
    """Rows without a label at or above each threshold."""
    spread: Singles
    """For each of the three counts, the share of each step that lies strictly between its two
    thresholds. The rest is tied at the lower one."""
    gaps: Singles | None = None
    """How far, at least, the next lower score lies under each threshold. None: it is not known."""

    @property
    def positives(self) -> float:
        return float(self.true_positives[-1])

    @property
    def negatives(self) -> float:
        return float(self.false_positives[-1])

    @property
    def weight(self) -> float:
        """Of all scored rows, labelled or not."""
        return self.positives + self.negatives + float(self.pending[-1])

    @property
    def counts(self) -> tuple[Floats, Floats, Floats]:
        return self.true_positives, self.false_positives, self.pending

    def written(self, threshold: float) -> str:
        """As the shortest decimal that is known to flag the same rows."""
        at = np.flatnonzero(self.thresholds == threshold)
        if self.gaps is None or not len(at):
            return write_threshold(threshold)
        return write_threshold(threshold, below=threshold - self.gaps.item(at[0]))

    def record(self) -> dict[str, Any]:
        """Aligned JSON arrays. The first point flags nothing, so it has no threshold."""
        tp = np.append(0.0, self.true_positives)
        fp = np.append(0.0, self.false_positives)
        recall = _shares(tp, self.positives)
        return {
            "thresholds": [None, *self.thresholds.tolist()],
            "true_positives": tp.tolist(),
            "false_positives": fp.tolist(),
            "fpr": _shares(fp, self.negatives),
            "tpr": recall,
            "recall": recall,
            "precision": _shares(tp, tp + fp),
        }


@dataclass(frozen=True, eq=False)
class Curves:
    """Several slices' curves end to end. A slice with no rows has an empty run."""

    runs: Runs
    thresholds: Floats
    counts: Floats
    spread: Singles
    gaps: Singles | None
    """None unless every curve has them."""

    @staticmethod
    def of(curves: Sequence[Curve]) -> "Curves":
        thresholds = [curve.thresholds for curve in curves]
        counts = [joined(parts) for parts in zip(*(curve.counts for curve in curves), strict=True)]
        gaps = [curve.gaps for curve in curves if curve.gaps is not None]
        return Curves(
            Runs(list(map(len, thresholds))),
            joined(thresholds),
            np.array(counts),
            joined([curve.spread for curve in curves]),
            joined(gaps) if len(gaps) == len(curves) else None,
        )

    def __iter__(self) -> Iterator[Curve | None]:
        tp, fp, pending = self.counts
        for start, stop in self.runs:
            at = slice(start, stop)
            gaps = None if self.gaps is None else self.gaps[at]
            yield (
                Curve(self.thresholds[at], tp[at], fp[at], pending[at], self.spread[:, at], gaps)
                if stop > start
                else None
            )

    def only(self) -> Curve:
        (curve,) = filter(None, self)
        return curve


def gaps_between(thresholds: Floats, below: Floats) -> Singles:
    """Rounded down, so that none takes in the score below."""
    with np.errstate(over="ignore"):
        nearest = (thresholds - below).astype(np.float32)
    # One less in its bits is the next number down, which `nextafter` takes far longer to find.
    return (nearest.view(np.int32) - (nearest > 0)).view(np.float32)


def _shares(parts: Floats, wholes: Floats | float) -> list[float | None]:
    pairs = zip(parts.tolist(), np.broadcast_to(wholes, parts.shape).tolist(), strict=True)
    return [part / whole if whole else None for part, whole in pairs]
