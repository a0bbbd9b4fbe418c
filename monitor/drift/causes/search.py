"""Searches the columns, singly and in pairs, for the rows that account for a drop."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan, log
from typing import NamedTuple

import numpy as np

from monitor.domain.binned import BinnedRows
from monitor.drift.causes.conditions import Coding, Condition, codings
from monitor.drift.causes.contrast import Contrast, Masks
from monitor.drift.causes.period import Period
from monitor.drift.causes.places import Place

SPANS = (1, 2, 4, 8)
_SPAN_GAIN = 1.15
"""How much stronger a finding must be for a longer span to be taken."""
_MOST_PLACES = 3

_LEAST_SCORE = 7.0
_LEAST_DROP = 0.002
_LEAST_EXPLAINED, _LEAST_TOGETHER = 0.3, 0.5
"""The part of the drop that each place must explain, and that all must."""
_GLARING_SCORE, _GLARING_EXPLAINED = 120.0, 0.15
"""A place this clear is named even if the model has also decayed elsewhere."""
_LARGEST_SHARE = 0.9
_TWINS_DIFFER = 0.03
_TRIED_A_CODING = 4
_PAIRED, _PARTNERS, _MEASURED = 6, 40, 60
_PAIR_PENALTY = 8.0
_PAIR_NARROWS_TO = 0.8
"""Each condition of a pair must leave no more than this share of the other's rows."""
_SOUND = 10.0
"""Rows are taken as sound if their strength is under this."""


class Found(NamedTuple):
    score: float
    place: Place


@dataclass(frozen=True)
class _Candidate:
    score: float
    """Its strength, less its penalty."""
    penalty: float
    conditions: tuple[Condition, ...]

    @cached_property
    def rows(self) -> Masks:
        now, before = (
            np.logical_and.reduce([each.rows(period) for each in self.conditions])
            for period in (0, 1)
        )
        return now, before


def find_places(
    recent: Sequence[BinnedRows], baseline: Sequence[BinnedRows], lasting: int = 1
) -> list[Found]:
    """Best first, and none if the drop has no place. All windows have both classes.

    `recent` starts with the window to explain and goes back in time. A drop that has lasted is
    clearer over several windows, so the span with the strongest finding is taken. Over more
    than the `lasting` windows that the drop is known to span, a place must show in the first too.
    """
    before, best = Period(baseline), list[Found]()
    newest = Contrast(Period(recent[:1]), before)
    for span in sorted({min(span, len(recent)) for span in (*SPANS, lasting)}):
        whole = Contrast(Period(recent[:span]), before) if span > 1 else newest
        found = _Search(whole, newest if span > lasting else None).places()
        if found and (not best or found[0].score > _SPAN_GAIN * best[0].score):
            best = found
    return best


def has_dropped(window: BinnedRows, baseline: Sequence[BinnedRows]) -> bool:
    return _has_dropped(Contrast(Period([window]), Period(baseline)))


def _has_dropped(contrast: Contrast) -> bool:
    return contrast.drop > max(_LEAST_DROP, contrast.error / 2)


class _Search:
    def __init__(self, whole: Contrast, newest: Contrast | None) -> None:
        self._whole, self._newest = whole, newest
        self._now, self._before = whole.periods
        self._columns = list(self._now.windows[0].columns)

    def places(self) -> list[Found]:
        if not all(map(_has_dropped, filter(None, [self._whole, self._newest]))):
            return []
        every = [each for name in self._columns for each in codings(name, self._whole.periods)]
        singles = _best(self._scan(self._whole, every))
        partners = list(dict.fromkeys(each.conditions[0].coding for each in singles))[:_PARTNERS]
        pairs = [pair for first in singles[:_PAIRED] for pair in self._pairs(first, partners)]
        candidates = _best([*singles, *pairs])[:_MEASURED]

        found: list[Found] = []
        taken = ~self._now.kept
        rest = self._whole
        least = _LEAST_SCORE if rest.drop > 2 * rest.error else 2 * _LEAST_SCORE
        for candidate in candidates:
            if candidate.score < least or len(found) >= _MOST_PLACES:
                break
            if self._now.share(taken & candidate.rows[0]) > self._now.share(candidate.rows[0]) / 3:
                continue
            # A further place must still stand out once the earlier ones are left out.
            if rest.strength_of(candidate.rows, beyond_spread=True) - candidate.penalty < least:
                continue
            if not self._accounts(candidate, rest, partners):
                continue
            candidate = self._side_that_moved(candidate, candidates, partners)
            named = [candidate, *self._twins(candidate, candidates)]
            found += [Found(candidate.score, self._place(each)) for each in named]
            taken = taken | candidate.rows[0]
            rest, least = rest.without(candidate.rows), max(least, candidate.score / 10)
        is_left = rest.drop > 2 * rest.error and _explained(self._whole, rest) < _LEAST_TOGETHER
        return [each for each in found if not is_left or each.score >= _GLARING_SCORE]

    def _pairs(self, first: _Candidate, partners: Sequence[Coding]) -> Iterator[_Candidate]:
        column = first.conditions[0].coding.column
        others = [each for each in partners if each.column != column]
        own = [each for each in partners if each.column == column]
        for pair in _best(self._scan(self._whole, others, first))[:2]:
            yield pair
            # The first condition was chosen among all rows, and may now be bettered.
            second = _Candidate(0, 0, pair.conditions[1:])
            alone = pair.penalty - first.penalty - _PAIR_PENALTY
            yield from self._scan(self._whole, own, replace(second, penalty=alone))

    def _scan(
        self, contrast: Contrast, among: Sequence[Coding], within: _Candidate | None = None
    ) -> Iterator[_Candidate]:
        """Each coding's best conditions, among all rows or those of another candidate."""
        terms, paid = [each.terms for each in contrast.periods], 2 * log(len(self._columns))
        rows = within.rows if within else (slice(None), slice(None))
        if within:
            terms = [each.take(own) for each, own in zip(terms, within.rows, strict=True)]
            paid += within.penalty + _PAIR_PENALTY
        for coding in among:
            sums = [terms[at].sums(coding.codes[at][rows[at]], coding.size) for at in (0, 1)]
            options = coding.options(np.array(sums), contrast.strength)
            penalties = options.penalties + paid
            scores = contrast.strength(options.sums) - penalties
            for at in np.argsort(-scores)[: 1 if within else _TRIED_A_CODING].tolist():
                condition = Condition(coding, options.codes(at))
                conditions = (*within.conditions, condition) if within else (condition,)
                yield _Candidate(float(scores[at]), float(penalties[at]), conditions)

    def _accounts(self, candidate: _Candidate, given: Contrast, partners: Sequence[Coding]) -> bool:
        """Whether the drop eases without its rows, and they stand out from the table's noise."""
        rows, whole = candidate.rows, self._whole
        share, rest = self._now.share(rows[0]), whole.without(rows)
        least = _GLARING_EXPLAINED if candidate.score >= _GLARING_SCORE else _LEAST_EXPLAINED
        if not (share <= _LARGEST_SHARE and _explained(whole, rest) >= least):
            return False
        # What most of the rows leave may be too little to tell anything by.
        if share > 0.5 and (
            len(candidate.conditions) > 1 or whole.drop - rest.drop < 2 * rest.error
        ):
            return False
        if self._has_ended(candidate, whole.drop - rest.drop):
            return False
        rest = given.without(rows)
        if isnan(rest.drop):
            return False
        noise = self._noise(rest, partners)
        if given.strength_of(rows, beyond_spread=True) / noise - candidate.penalty < _LEAST_SCORE:
            return False
        if len(candidate.conditions) == 1:
            return True
        halves = [_Candidate(0, 0, (each,)).rows for each in candidate.conditions]
        return all(
            share <= _PAIR_NARROWS_TO * self._now.share(half[0])
            and rest.strength_of(half) < _SOUND * noise
            for half in halves
        )

    def _has_ended(self, candidate: _Candidate, cost: float) -> bool:
        """Whether the newest window falls well short of its part in the span's evidence."""
        if (newest := self._newest) is None:
            return False
        now, before = candidate.rows
        rows = now[: len(newest.periods[0].kept)], before
        part = (candidate.score + candidate.penalty) / len(self._now.windows)
        return (
            newest.strength_of(rows) < part / 3
            or newest.drop - newest.without(rows).drop < cost / 3
        )

    def _noise(self, rest: Contrast, partners: Sequence[Coding]) -> float:
        """How many times more than sampling explains the other rows differ from the baseline's."""
        ratios = []
        for coding in partners:
            sums = [
                period.terms.sums(codes, coding.size)
                for period, codes in zip(rest.periods, coding.codes, strict=True)
            ]
            ratios.append(rest.dispersion(np.array(sums)))
        known = [each for each in ratios if not isnan(each)]
        return max(float(np.median(known)), 1.0) if len(known) > 4 else 1.0

    def _side_that_moved(
        self, candidate: _Candidate, others: Sequence[_Candidate], partners: Sequence[Coding]
    ) -> _Candidate:
        """Ranks cannot tell scores that fell in some rows from scores that rose in the rest."""

        def move(each: _Candidate) -> float:
            now, before = each.rows
            usual = self._before.mean_score(before if before.any() else self._before.kept)
            return abs(self._now.mean_score(now) - usual)

        own = candidate.rows[0]
        for other in others:
            is_mirror = self._now.share(own ^ other.rows[0]) > 0.97
            has_moved = is_mirror and move(other) > move(candidate)
            if has_moved and self._accounts(other, self._whole, partners):
                return replace(other, score=candidate.score)
        return candidate

    def _twins(self, candidate: _Candidate, others: Sequence[_Candidate]) -> list[_Candidate]:
        """Other columns that pick the same rows, as a release and the feature that it broke do."""
        own, twins = candidate.rows[0], dict[str, _Candidate]()
        columns = [each.coding.column for each in candidate.conditions]
        for other in others:
            column = other.conditions[0].coding.column
            is_same = self._now.share(own ^ other.rows[0]) < _TWINS_DIFFER * self._now.share(own)
            is_plain = len(other.conditions) == 1 and column not in columns
            if is_same and is_plain and self._whole.without(other.rows).drop < self._whole.drop:
                twins.setdefault(column, other)
        return list(twins.values())[:_MOST_PLACES]

    def _place(self, candidate: _Candidate) -> Place:
        whole, rows = self._whole, candidate.rows
        rest = whole.without(rows)
        own, usual = self._now.roc_auc(rows[0]), self._before.roc_auc(rows[1])
        # The condition that tells the most comes first.
        conditions = sorted(
            candidate.conditions, key=lambda each: -whole.strength_of((each.rows(0), each.rows(1)))
        )
        return Place(
            where={each.coding.column: each.coding.words(each.codes) for each in conditions},
            share=self._now.share(rows[0]),
            roc_auc=None if isnan(own) else own,
            explains=min(1 - rest.drop / whole.drop, 1.0),
            roc_auc_without=rest.roc_auc,
            baseline_share=self._before.share(rows[1]),
            baseline_roc_auc=None if isnan(usual) else usual,
            baseline_roc_auc_without=rest.usual,
            overall_roc_auc=whole.roc_auc,
            baseline_overall_roc_auc=whole.usual,
            windows=len(self._now.windows),
        )


def _best(candidates: Iterable[_Candidate]) -> list[_Candidate]:
    return sorted(candidates, key=lambda each: -each.score)


def _explained(whole: Contrast, rest: Contrast) -> float:
    """The rest gets no credit for a small drop if it had little to lose."""
    skill = (rest.usual - 0.5) / (whole.usual - 0.5) if whole.usual > 0.55 else 1.0
    return 1 - rest.drop / (whole.drop * float(np.clip(skill, 0.2, 1)))
