"""The conditions that can be put on a column. Each window has its own bins, which meet here."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from math import log
from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.binned import FIRST_VALUE, NULL, UNLISTED, BinnedColumn, Codes
from monitor.domain.sample import number_in, spelt
from monitor.domain.slices import printable, spell
from monitor.drift.causes.period import ROWS, Mask, Period

_EDGES, _VALUES_TRIED, _VALUES_AT_ONCE = 64, 8, 4
_FULLY_LISTED = 0.95
"""A value can be called new if the baseline lists the values of this share of its rows."""
_SHOWN_LENGTH = 60


class Options(NamedTuple):
    """Conditions to try, with a column of `sums` for each."""

    sums: Floats
    """By period, sum, class and condition."""
    penalties: Floats
    """What each must gain to be preferred, since the best of many looks good by chance."""
    codes: Callable[[int], Sequence[int]]


class Coding(ABC):
    """A code for each row of the drop and of the baseline, that means the same in both."""

    column: str
    size: int
    codes: list[Codes]

    @abstractmethod
    def options(self, sums: Floats, strength: Callable[[Floats], Floats]) -> Options:
        """`sums` are by period, sum, class and code."""

    @abstractmethod
    def words(self, codes: Sequence[int]) -> str: ...


class Condition(NamedTuple):
    coding: Coding
    codes: Sequence[int]

    def rows(self, period: int) -> Mask:
        chosen = np.zeros(self.coding.size, bool)
        chosen[list(self.codes)] = True
        return chosen.take(self.coding.codes[period])


def codings(column: str, periods: Sequence[Period]) -> Iterator[Coding]:
    """`periods` are the drop's and the baseline's."""
    yield _Values(column, periods)
    if any(window.columns[column].edges for window in periods[0].windows):
        yield _Ranges(column, periods)


class _Values(Coding):
    """NULL, a value, a few values, or any that is new."""

    def __init__(self, column: str, periods: Sequence[Period]) -> None:
        now, before = ([window.columns[column] for window in each.windows] for each in periods)
        self._values = list(Counter(value for each in now for value in each.values))
        # The last code is for all else: numbers in ranges, and values that have gone.
        self.column, self.size = column, FIRST_VALUE + len(self._values) + 1
        code_of = {value: code for code, value in enumerate(self._values, FIRST_VALUE)}

        def recoded(own: BinnedColumn) -> Codes:
            listed = [code_of.get(value, self.size - 1) for value in own.values]
            codes = [NULL, UNLISTED, *listed, *[self.size - 1] * (len(own.edges) + 1)]
            return np.array(codes, np.uint16)[own.codes]

        self.codes = [np.concatenate([recoded(own) for own in each]) for each in (now, before)]
        is_listed = [
            (own.codes != UNLISTED) & (own.codes < FIRST_VALUE + len(own.values)) for own in before
        ]
        self._new: list[int] = []
        if periods[1].share(np.concatenate(is_listed)) >= _FULLY_LISTED:
            known = {value for each in before for value in each.values}
            self._new = [UNLISTED, *(code for value, code in code_of.items() if value not in known)]

    def options(self, sums: Floats, strength: Callable[[Floats], Floats]) -> Options:
        single = np.delete(np.arange(self.size - 1), UNLISTED)
        choice = 2 * log(max(int(np.count_nonzero(sums[0, ROWS].sum(axis=0))), 2))
        strongest = single[np.argsort(-strength(sums[..., single]))[:_VALUES_TRIED]].tolist()
        several = _grown(strongest, sums, strength)
        penalties = [choice] * len(single) + [(choice + 6) * len(each) for each in several]
        now, before = sums[:, ROWS].sum(axis=1)
        if now[self._new].sum() * before.sum() > 3 * before[self._new].sum() * now.sum():
            several.append(self._new)
            penalties.append(choice + 4)
        joined = [sums[..., each].sum(axis=-1, keepdims=True) for each in several]
        return Options(
            np.concatenate([sums[..., single], *joined], axis=-1),
            np.array(penalties),
            lambda at: [int(single[at])] if at < len(single) else several[at - len(single)],
        )

    def words(self, codes: Sequence[int]) -> str:
        names = [
            "NULL" if code == NULL else _shown(self._values[code - FIRST_VALUE])
            for code in codes
            if code != UNLISTED
        ]
        if UNLISTED in codes:
            return "is new since the baseline" + (f", such as {names[0]}" if names else "")
        is_new = all(code in self._new for code in codes)
        return f"is {' or '.join(names)}" + (" (new since the baseline)" if is_new else "")


class _Ranges(Coding):
    """Code 0 is for rows with no number, and the ranges follow."""

    def __init__(self, column: str, periods: Sequence[Period]) -> None:
        now, before = ([window.columns[column] for window in each.windows] for each in periods)
        starts = np.concatenate([_numbers(own)[0][own.codes] for own in now])
        starts = np.sort(starts[~np.isnan(starts)])
        edges = np.unique(starts)
        if len(edges) > 1.5 * _EDGES:
            edges = np.unique(starts[np.arange(_EDGES) * len(starts) // _EDGES])
        self._edges = edges[1:]
        self.column, self.size = column, len(self._edges) + 2

        def recoded(own: BinnedColumn) -> Codes:
            middles = _numbers(own)[1]
            codes = np.where(np.isnan(middles), 0, 1 + self._edges.searchsorted(middles, "right"))
            return codes.astype(np.uint8)[own.codes]

        self.codes = [np.concatenate([recoded(own) for own in each]) for each in (now, before)]

    def options(self, sums: Floats, strength: Callable[[Floats], Floats]) -> Options:
        after, last = np.triu_indices(self.size, 1)
        running = sums.cumsum(axis=-1)
        ends = (after > 0).astype(float) + (last < self.size - 1)
        return Options(
            running[..., last] - running[..., after],
            2 + ends * (2 + 1.5 * log(self.size)),
            lambda at: range(after[at] + 1, last[at] + 1),
        )

    def words(self, codes: Sequence[int]) -> str:
        low = [f"at least {spelt(self._edges[codes[0] - 2])}"] if codes[0] > 1 else []
        is_top = codes[-1] == self.size - 1
        high = [] if is_top else [f"under {spelt(self._edges[codes[-1] - 1])}"]
        return f"is {' and '.join(low + high) or 'a number'}"


def _grown(
    codes: Sequence[int], sums: Floats, strength: Callable[[Floats], Floats]
) -> list[list[int]]:
    """From each of the first two values, ever larger groups: each adds the one that helps most."""
    groups = [[first] for first in codes[:2]]
    for _ in range(min(_VALUES_AT_ONCE, len(codes)) - 1):
        others = [[code for code in codes if code not in group] for group in groups]
        joined = sums[..., groups].sum(axis=-1, keepdims=True) + sums[..., others]
        best = strength(joined.reshape(*sums.shape[:-1], -1)).reshape(len(groups), -1).argmax(1)
        for group, own, at in zip(groups, others, best.tolist(), strict=True):
            group.append(own[at])
    return [group[:size] for group in groups for size in range(2, len(group) + 1)]


def _numbers(column: BinnedColumn) -> tuple[Floats, Floats]:
    """Where each code's numbers start, and their middle. NaN for a code that has none."""
    listed, edges = [np.nan, np.nan, *map(number_in, column.values)], np.array(column.edges)
    middles = [-np.inf, *(edges[:-1] / 2 + edges[1:] / 2), *edges[-1:]] if len(edges) else [np.nan]
    return np.array([*listed, -np.inf, *edges]), np.array([*listed, *middles])


def _shown(value: str) -> str:
    text = printable(spell(value))
    return text if len(text) <= _SHOWN_LENGTH else f"{text[: _SHOWN_LENGTH - 1]}…"
