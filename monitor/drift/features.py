"""Sets a feature's days beside the baseline's. All that it has of them is their profiles."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from math import log, sqrt

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.days import LEVELS, Day, Profile
from monitor.domain.feature_drift import FeatureDrift
from monitor.domain.sample import number_in
from monitor.domain.slices import printable
from monitor.measures.profiles import COMMON_VALUES

ABSENT = "The source has no such column. Restore it, or take it out of columns.features."
_TOO_MANY = (
    "It has too many distinct values to compare, as ids and free text do, so only its NULL share "
    "counts. Group its values in source.query, or take it out of columns.features."
)
_USUAL_VALUES, _NEW_VALUES = 20, 5
_LEAST_SHARE = 0.01
"""Of the rows, for a value to have a bin of its own."""
_THINNEST = 0.05
_FEW_VALUES, _MANY_VALUES = 0.95, 0.2
"""The shares of rows that hold common values above which numbers are categories, and under which
text is not."""
_FEWEST_ROWS = 50
_NOTABLE = 0.05
"""The distance from which a move is put into words."""
_NAME_LENGTH = 40
_NULL, _OTHER = "NULL", "other values"
_SUBJECTS = {"0": "Zeros", "text": "Text", "any value": "Values", _OTHER: "Other values"}
_LEVELS, _DECILES = np.array(LEVELS), np.arange(1, 10) / 10
_LOW, _HIGH = LEVELS.index(0.3), LEVELS.index(0.7)


class Pooled:
    """One feature over some days. Shares are of all the rows."""

    def __init__(self, name: str, days: Sequence[Day]) -> None:
        self._parts = [(day.features[name], day.weight) for day in days if name in day.features]
        self.days = [day for day in days if name in day.features]
        self.rows = sum(each.rows * weight for each, weight in self._parts)

    @cached_property
    def size(self) -> float:
        """Kish's effective number of rows, since large days are sampled."""
        return self.rows**2 / sum(each.rows * weight**2 for each, weight in self._parts)

    @cached_property
    def missing(self) -> float:
        return self._share("missing")

    @cached_property
    def common(self) -> Counter[str]:
        shares: dict[str, float] = {}
        for each, weight in self._parts:
            for value, rows in each.common.items():
                shares[value] = shares.get(value, 0) + rows * weight / self.rows
        return Counter(shares)

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is compared by range, and not by value."""
        is_few = len(self.common) <= _USUAL_VALUES and self._coverage >= _FEW_VALUES
        return self._share("numbers") > self._share("texts") and not is_few

    @cached_property
    def has_too_many_values(self) -> bool:
        if self.size * (1 - self.missing) < _FEWEST_ROWS or self._coverage >= _MANY_VALUES:
            return False
        return self._counts_up() if self.is_numeric else True

    @cached_property
    def deciles(self) -> Floats:
        """Of the numbers other than zero, with enough digits to tell them apart."""
        points = np.unique([each.quantiles for each, _ in self._parts if each.quantiles])
        if not len(points):
            return np.empty(0)
        levels = self._up_to(points) / self._share("numbers")
        found = points[np.minimum(levels.searchsorted(_DECILES), len(points) - 1)]
        short = np.array([float(f"{each:.4g}") for each in found])
        return short if np.abs(short - found).max() <= np.ptp(found) / 100 else found

    @cached_property
    def edges(self) -> Floats:
        """The deciles, but for one just past a tie: no quantile can place so thin a range."""
        edges = np.unique(self.deciles)
        shares = np.diff(self._up_to(edges), prepend=0.0)
        return edges[shares >= _THINNEST * self._share("numbers")]

    @cached_property
    def in_own_ranges(self) -> list[float]:
        """A baseline's serve every window that is compared with it."""
        return self.by_range(self.edges)

    def listed_on(self, value: str) -> float:
        """The share of the days on which commoner values did not crowd it out."""
        days = (value in each.common or each.distinct <= COMMON_VALUES for each, _ in self._parts)
        return sum(days) / len(self._parts)

    def by_range(self, edges: Floats) -> list[float]:
        """The shares of zero, of each range and of text."""
        numbers, texts = self._share("numbers"), self._share("texts")
        ranges = np.diff(self._up_to(edges), prepend=0.0, append=numbers)
        return [1 - self.missing - numbers - texts, *ranges.tolist(), texts]

    def by_value(self, values: Sequence[str]) -> list[float]:
        shares = [float(self.common[value]) for value in values]
        return [*shares, 1 - self.missing - sum(shares)]

    @cached_property
    def _coverage(self) -> float:
        return self.common.total() / (1 - self.missing) if self.missing < 1 else 1.0

    def _share(self, count: str) -> float:
        rows: float = sum(getattr(each, count) * weight for each, weight in self._parts)
        return rows / self.rows

    @cached_property
    def _numbers(self) -> list[tuple["_Numbers", float]]:
        return [(_Numbers(each), weight) for each, weight in self._parts if each.quantiles]

    def _up_to(self, edges: Floats) -> Floats:
        rows = (numbers.up_to(edges) * weight for numbers, weight in self._numbers)
        return sum(rows, np.zeros(len(edges))) / self.rows

    def _counts_up(self) -> bool:
        """Whether each day's numbers lie above the last one's, as ids and times do."""
        days = [each.quantiles for each, _ in self._parts if each.quantiles]
        return len(days) > 2 and all(old[_HIGH] < new[_LOW] for old, new in pairwise(days))


class _Numbers:
    """A day's numbers other than zero. The common ones are counted, and the rest interpolated.

    The quantiles alone would say what share a tie holds only to the nearest tenth.
    """

    def __init__(self, profile: Profile) -> None:
        found = ((number_in(value), rows) for value, rows in profile.common.items())
        # Rounded as the quantiles are.
        ties = sorted((float(f"{value:.6g}"), rows) for value, rows in found if abs(value) > 0)
        self._ties = np.array([value for value, _ in ties])
        self._tied = np.cumsum([0, *(rows for _, rows in ties)])
        self._rest, quantiles = profile.numbers - self._tied[-1], np.array(profile.quantiles)
        self._points, first = np.unique(quantiles, return_index=True)
        last = quantiles.searchsorted(self._points, "right") - 1
        # A quantile may lie anywhere within its tie, so the rest's rank there has two limits.
        least = _LEVELS[last] * profile.numbers - self._tied_up_to(self._points)
        most = _LEVELS[first] * profile.numbers - self._tied[self._ties.searchsorted(self._points)]
        least, most = np.maximum.accumulate(least), np.minimum.accumulate(most[::-1])[::-1]
        self._ranks = (least.clip(0, self._rest) + most.clip(0, self._rest)) / 2

    def up_to(self, edges: Floats) -> Floats:
        rest: Floats = np.interp(edges, self._points, self._ranks, 0, self._rest)
        return self._tied_up_to(edges) + rest

    def _tied_up_to(self, edges: Floats) -> Floats:
        rows: Floats = self._tied[self._ties.searchsorted(edges, "right")]
        return rows


def problem_with(name: str, now: Pooled, days: Sequence[Day]) -> str:
    """Why a feature cannot be watched in full on these days, if it cannot."""
    newest = next((day for day in reversed(days) if day.rows), None)
    if newest and name in newest.absent:
        return ABSENT
    return _TOO_MANY if now.rows and now.has_too_many_values else ""


def compare_feature(now: Pooled, before: Pooled) -> FeatureDrift:
    """Both must have rows."""
    # A feature that was always NULL has no kind yet.
    guide = before if before.missing < 1 else now
    values: list[str] = []
    if guide.has_too_many_values:
        names, shares = ["any value"], [each.by_value(()) for each in (before, now)]
    elif guide.is_numeric:
        names = ["0", *_range_names(guide.edges), "text"]
        shares = [
            guide.in_own_ranges if each is guide else each.by_range(guide.edges)
            for each in (before, now)
        ]
    else:
        values = _values(now, before)
        names = [*(f"“{_shortened(value)}”" for value in values), _OTHER]
        shares = [each.by_value(values) for each in (before, now)]
    bins = [
        (name, round(max(old, 0), 4), round(max(new, 0), 4))
        for name, old, new in [
            *zip(names, *shares, strict=True),
            (_NULL, before.missing, now.missing),
        ]
        if max(old, new) > 1e-9
    ]
    noise = (len(bins) - 1) * (1 / before.size + 1 / now.size)
    noise += sum(_listing_noise(value, now, before) for value in values)
    distance = _distance(np.array([each[1:] for each in bins]), noise)
    is_ranged = guide.is_numeric and not guide.has_too_many_values
    return FeatureDrift(
        round(distance, 4),
        round(now.missing, 4),
        round(before.missing, 4),
        _in_words(bins, now, before, is_ranged) if distance >= _NOTABLE else "",
        _TOO_MANY if guide.has_too_many_values else "",
        bins=tuple(bins),
    )


def _distance(shares: Floats, noise: float) -> float:
    """`shares` has a row for each bin, and `noise` is the chi-square distance of no shift."""
    middle = shares.mean(axis=1, keepdims=True)
    ratios = np.divide(shares, middle, out=np.ones_like(shares), where=shares > 0)
    bits = float((shares * np.log2(ratios)).sum()) / 2
    return min(sqrt(max(bits - noise / (8 * log(2)), 0.0)), 1.0)


def _listing_noise(value: str, now: Pooled, before: Pooled) -> float:
    """A value that is among the commonest only on some days is counted in full or not at all.

    That counts twice, since the rest make up for it, and the baseline's commonest were lucky.
    """
    listed = max(now.listed_on(value), before.listed_on(value))
    share = (now.common[value] + before.common[value]) / 2
    return 2 * share * (1 / listed - 1) * (1 / len(now.days) + 1 / len(before.days))


def _values(now: Pooled, before: Pooled) -> list[str]:
    """The baseline's commonest, and the window's commonest that the baseline hardly had."""
    usual = [v for v, share in before.common.most_common(_USUAL_VALUES) if share >= _LEAST_SHARE]
    risen = [
        value
        for value, share in now.common.most_common()
        if value not in usual and share >= before.common[value] + 3 * _LEAST_SHARE
    ]
    return [*usual, *risen[:_NEW_VALUES]]


def _range_names(edges: Floats) -> list[str]:
    ends = [f"{edge:g}" for edge in edges]
    if not ends:
        return ["other numbers"]
    return [f"up to {ends[0]}", *(f"{a} to {b}" for a, b in pairwise(ends)), f"over {ends[-1]}"]


def _shortened(value: str) -> str:
    return printable(value if len(value) <= _NAME_LENGTH else f"{value[:_NAME_LENGTH]}…")


def _in_words(
    bins: Sequence[tuple[str, float, float]], now: Pooled, before: Pooled, is_ranged: bool
) -> str:
    # Of two that trade places, the one that rose is the news.
    name, old, new = max(
        bins, key=lambda each: abs(each[2] - each[1]) + 0.001 * (each[2] > each[1])
    )
    verb = "rose" if new > old else "fell"
    if not is_ranged or name in (_NULL, "0", "text"):
        subject = _SUBJECTS.get(name, name)
        if not old and name.startswith("“"):
            return f"{subject} is new, in {new:.0%} of rows."
        return f"{subject} {verb} from {old:.0%} to {new:.0%} of rows."
    said = f"Values {'from ' * (' to ' in name and name[0] != 'u')}{name} {verb}"
    said += f" from {old:.0%} to {new:.0%} of rows."
    medians = [f"{each.deciles[4]:g}" for each in (before, now) if len(each.deciles)]
    if len(set(medians)) < 2:
        return said
    has_zeros = any(name == "0" and max(shares) >= _LEAST_SHARE for name, *shares in bins)
    median = "Zeros apart, the median" if has_zeros else "The median"
    return f"{said} {median} went from {medians[0]} to {medians[1]}."
