"""The ways in which a column breaks. Each is a share of rows, which a break makes jump."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from math import inf
from operator import or_
from statistics import median
from typing import Literal, NamedTuple

import numpy as np

from monitor.domain.days import LEVELS, Profile
from monitor.domain.sample import Column, number_in
from monitor.domain.table import Flags

Kind = Literal["missing", "text", "out_of_range", "one_value", "unseen", "constant", "jump"]

_PLACEHOLDER = re.compile(
    r"(0|-1|-?9{3,}|-99)(\.0*)?"
    r"|\W*(unk(nown)?|undefined|none|null|nil|nan|n/?a|missing|default|other)?\W*",
    re.IGNORECASE,
)
_FAR_SMALLER = 10
_REACH = 3
"""A number is far out of range if it lies so many times the range beyond either end."""
_CUTS = [LEVELS.index(level) for level in (0.05, 0.5, 0.95)]
_MOST_KNOWN = 200
_RELEASE_NAME = re.compile(r"(?<![Cc]on)(?<!CON)(?i:version)|(?i:release|build)(?![a-z]|ING)")
_OF_THE_DAY = 0.75
"""A feature describes the day, and not the row, if it is one value on so many days."""
_DIGITS = re.compile(r"\d+")


class Margin(NamedTuple):
    """How far a share must pass its usual highest."""

    least: float
    swings: float
    """How many times more the way from its usual median to that highest."""


_PLAIN, _COMMON = Margin(0.04, 0.2), Margin(0.12, 1.0)
"""For what no healthy row shows, and for what a change in the mix of rows can bring about."""
_OF_A_PLACEHOLDER = Margin(0.1, 0.4)
_OF_SCORES = Margin(0.12, 2.0)
"""Scores that follow the weather, say, have storms far beyond any of the last eight weeks."""
_MOSTLY_KNOWN = 0.8


class Signal(NamedTuple):
    """An alert keeps it, so that recovery is judged by what broke, however long that lasts."""

    kind: Kind
    value: str | None = None
    low: float | None = None
    high: float | None = None
    known: Collection[str] = ()

    def tally(self, profile: Profile) -> tuple[float, int]:
        """The rows that show it, and those that could."""
        kind, _, low, high, _ = self
        match kind:
            case "jump" | "out_of_range":
                if not (quantiles := profile.quantiles):
                    return 0, profile.numbers
                below = 0.0 if low is None else _level(quantiles, bisect_left(quantiles, low), low)
                within = (
                    1.0 if high is None else _level(quantiles, bisect_right(quantiles, high), high)
                )
                return (below + 1 - within) * profile.numbers, profile.numbers
            case "missing":
                return profile.missing, profile.rows
            case "text":
                return profile.texts, profile.rows - profile.missing
            case "one_value":
                return profile.common.get(self.value or "", 0), profile.rows
            case "constant":
                return next(iter(profile.common.values()), 0), profile.numbers
            case "unseen":
                known = sum(rows for value, rows in profile.common.items() if value in self.known)
                return profile.rows - profile.missing - known, profile.rows

    def share(self, profile: Profile) -> float:
        hits, rows = self.tally(profile)
        return hits / rows if rows else 0.0

    @property
    def margin(self) -> Margin:
        if self.kind in ("missing", "text", "out_of_range"):
            return _PLAIN
        if self.kind == "jump":
            return _OF_SCORES
        return _OF_A_PLACEHOLDER if self.is_placeholder else _COMMON

    @property
    def is_plain(self) -> bool:
        """Whether no healthy row would show it."""
        return self.margin is not _COMMON and self.kind != "jump"

    @property
    def is_placeholder(self) -> bool:
        """Whether its one value is what programs write when they have none."""
        if self.kind != "one_value" or self.value is None:
            return False
        return self.low is not None or bool(_PLACEHOLDER.fullmatch(self.value))

    def rows(self, column: Column) -> Flags:
        """Which of a day's rows show it."""
        match self.kind:
            case "missing":
                return column.is_missing
            case "text":
                return (column.codes >= 0) & np.isnan(column.numbers)
            case "one_value" | "constant":
                return column.holds(self.value)
            case "unseen":
                return ~reduce(or_, map(column.holds, self.known), column.is_missing)
        outside: Flags = (column.numbers < self._ends[0]) | (column.numbers > self._ends[1])
        outside &= (column.numbers != 0) | (self.kind == "jump")
        return outside

    @property
    def _ends(self) -> tuple[float, float]:
        return -inf if self.low is None else self.low, inf if self.high is None else self.high


def score_faults(today: Profile) -> Iterator[Signal]:
    yield Signal("missing")
    yield Signal("constant", next(iter(today.common), None))


def score_jumps(usual: Sequence[Profile]) -> Iterator[Signal]:
    """Past the middle or either tail of the newest usual day."""
    quantiles = usual[-1].quantiles if usual else []
    if quantiles:
        low, middle, high = (quantiles[at] for at in _CUTS)
        yield from (Signal("jump", high=middle), Signal("jump", low=middle))
        yield from (Signal("jump", high=high), Signal("jump", low=low))


def feature_faults(name: str, today: Profile, usual: Sequence[Profile]) -> Iterator[Signal]:
    """The plainest first, since a break often shows as several."""
    yield Signal("missing")
    if today.numbers or usual[-1].numbers:
        yield Signal("text")
    if today.distinct == 1 and sum(each.distinct == 1 for each in usual) > _OF_THE_DAY * len(usual):
        # The month, a holiday or a tariff changes in all rows at once.
        signals = (Signal("one_value", value) for value in today.common)
        yield from (signal for signal in signals if signal.is_placeholder)
        return
    fences = _fences(usual)
    values, is_named_so = list(today.common), bool(_RELEASE_NAME.search(name))
    if is_named_so or usual[-1].texts:
        values = [value for value in values if not _is_release(value, usual, is_named_so)]
    if fences:
        far = Signal("out_of_range", None, *fences)
        # A default is often far out of range too, but it says more to name it.
        for value in values:
            is_far = value != "0" and not fences[0] <= number_in(value) <= fences[1]
            if is_far and today.common[value] > 0.9 * far.tally(today)[0]:
                yield far._replace(kind="one_value", value=value)
        yield far
    least = _OF_A_PLACEHOLDER.least * today.rows
    if today.texts and len(values) == len(today.common) and _has_new_values(today, usual[-2:]):
        known = _known(usual)
        unseen = Signal("unseen", known=known)
        # Amounts and ids are new every day, and one new value is a default, not a flood.
        is_closed = median(map(unseen.share, usual)) < 1 - _MOSTLY_KNOWN
        if is_closed and sum(value not in known for value in values) != 1:
            yield unseen
    yield from (Signal("one_value", value) for value in values if today.common[value] > least)


def _level(quantiles: Sequence[float], at: int, number: float) -> float:
    """The share of rows under a number that belongs at that position among the quantiles."""
    if not 0 < at < len(quantiles):
        return float(at > 0)
    way = (number / 2 - quantiles[at - 1] / 2) / (quantiles[at] / 2 - quantiles[at - 1] / 2)
    return LEVELS[at - 1] + way * (LEVELS[at] - LEVELS[at - 1])


def _fences(usual: Sequence[Profile]) -> tuple[float, float] | None:
    """From the third lowest and highest day, so that a stray value or two widens nothing."""
    ranges = [each.quantiles for each in usual if each.quantiles]
    if len(ranges) < 5:
        return None
    low, high = sorted(each[0] for each in ranges)[2], sorted(each[-1] for each in ranges)[-3]
    reach = _REACH * ((high - low) or abs(high))
    # An amount in a larger unit stays above zero, but far below any that was seen.
    return max(low - reach, low / _FAR_SMALLER if low > 0 else -inf), high + reach


def _has_new_values(today: Profile, newest: Sequence[Profile]) -> bool:
    """A quick test that spares most days the list of known values."""
    signal = Signal("unseen", known={value for each in newest for value in each.common})
    return signal.share(today) > min(map(signal.share, newest)) + _COMMON.least


def _known(usual: Sequence[Profile]) -> dict[str, int]:
    """The values that were common on at least two days."""
    days = Counter(value for profile in usual for value in profile.common)
    commonest = sorted(days, key=lambda value: (-days[value], value))[:_MOST_KNOWN]
    return {value: days[value] for value in commonest if days[value] > 1}


def _is_release(value: str, usual: Sequence[Profile], is_named_so: bool) -> bool:
    """Whether it is numbered as those before it were, as 5.2.0 follows 5.1.3. Those come and go."""
    if not _DIGITS.search(value):
        return False
    shape = _DIGITS.sub("0", value)
    if is_named_so:
        return number_in(value) != 0 and not value.startswith("-")
    # A code such as R1 has one number too, but it has always been there.
    if shape == "0" or (shape.count("0") == 1 and value in usual[0].common):
        return False
    return any(_DIGITS.sub("0", other) == shape for other in usual[-1].common)
