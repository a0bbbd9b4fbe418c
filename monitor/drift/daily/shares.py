"""Finds the shares that have jumped: past all but one usual day, for two days running."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from math import sqrt
from statistics import median
from typing import NamedTuple

import numpy as np
from scipy import special

from monitor.domain.alerts import AlertKey
from monitor.domain.days import Day, Profile
from monitor.domain.sample import Column, Sample
from monitor.domain.slices import OVERALL
from monitor.drift.daily.reference import LOOK_BACK, DayInput
from monitor.drift.daily.signals import Signal, feature_faults, score_faults, score_jumps

_FEWEST_DAYS = 8
_FEW_DAYS = 3
"""The newest usual ones, which get a first look."""
_CHANCE = 0.01
"""That a usual day would show as much by sampling alone."""
_FEW_FEATURES = 20
"""Any more share out the chance that so many would have."""
_RAREST = 0.005
_IN_A_SLICE = 0.15
"""The further share that scores must jump by: slices are many, and their own mix moves."""
_MIDDLING = 0.12
_RARE_VALUE = 0.02
_ALL = 0.999
"""No bound lies beyond this, so that a feature that is wholly one value always counts."""
_WITHOUT_DAYS = {"missing": (0.5, 0.95), "constant": (0.5, _ALL)}
"""The limits until there are days to say what is usual. Rounded scores may be nearly all 0."""
_OLD_DAYS = 14
_IN_A_WHOLE_SLICE, _AFTER_A_RAMP = 0.01, 0.15
"""The bounds for what did not occur until _OLD_DAYS ago."""
_WHOLE, _FEWEST_IN_A_SLICE = 0.95, 30


class Jump(NamedTuple):
    signal: Signal
    usual: float
    """The second highest share of the usual days."""
    bound: float
    before: Day | None
    """The last earlier day with rows, if it shows the jump too."""
    profiles: Sequence[Profile]
    """Of the usual days."""


def share_keys(day: Day) -> Iterator[AlertKey]:
    """In the order in which a cause comes before what it causes."""
    yield from ((slice, "daily_scores") for slice in day.scores)
    yield from ((OVERALL, f"feature:{name}") for name in day.features)
    yield from ((slice, "score_jump") for slice in day.scores)


def profile_getter(key: AlertKey) -> Callable[[Day], Profile | None]:
    slice, metric = key
    if name := metric.partition(":")[2]:
        return lambda day: day.features.get(name)
    return lambda day: day.scores.get(slice)


def find_jump(inputs: DayInput, key: AlertKey, sample: Sample) -> Jump | None:
    """One that the day before confirms, or else any."""
    profile_of, metric = profile_getter(key), key[1]
    if inputs.is_expected(metric, inputs.day) or not (today := profile_of(inputs.day)):
        return None
    if metric == "daily_scores" and all(
        signal.share(today) <= signal.margin.least for signal in score_faults(today)
    ):
        return None
    before = next(filter(profile_of, reversed(inputs.ordinary(metric))), None)
    days = [day for day in inputs.usual(key) if day is not before]
    # Another model's scores may be on another scale.
    alike = inputs.with_same_mix(days)
    stricter = _IN_A_SLICE * bool(key[0] and metric == "score_jump")
    if metric == "score_jump":
        # Nearly every day ends here, and the other usual days are not even looked up.
        newest = list(islice(filter(None, map(profile_of, reversed(alike))), _FEW_DAYS))
        if all(_is_matched(each, today, newest, stricter) for each in score_jumps(newest[:1])):
            return None

    def profiles(days: Iterable[Day]) -> list[Profile]:
        found = list(filter(None, map(profile_of, days)))
        return found if len(found) >= _FEWEST_DAYS else []

    trials: Iterable[tuple[Signal, list[Profile]]]
    if metric == "daily_scores":
        missing, constant = score_faults(today)
        trials = [(missing, profiles(days)), (constant, profiles(alike))]
        needs_days = key[0] or (not days and inputs.was_accepted(key))
        trials = [(signal, usual) for signal, usual in trials if usual or not needs_days]
    elif metric == "score_jump":
        usual = profiles(alike)
        trials = ((signal, usual) for signal in score_jumps(usual))
    else:
        usual = profiles(days)
        signals = feature_faults(metric.partition(":")[2], today, usual) if usual else ()
        trials = ((signal, usual) for signal in signals)
    unconfirmed = None
    feature = sample.features.get(metric.partition(":")[2])
    chance = _CHANCE * sqrt(_FEW_FEATURES / max(len(sample.features), _FEW_FEATURES))
    for signal, usual in trials:
        for limits in (
            _limits(signal, today, usual, stricter, partial(_is_a_group, sample, metric)),
            _limits_if_new(signal, today, usual, sample, feature) if feature else None,
        ):
            if not (limits and _is_past(signal, today, *limits, chance)):
                continue
            # A profile cannot tell a value that one row holds from an unseen one.
            if feature and signal.kind == "unseen" and signal.rows(feature).mean() <= limits[1]:
                continue
            earlier = before and profile_of(before)
            if earlier and _is_past(signal, earlier, *limits, chance):
                return Jump(signal, *limits, before, usual)
            unconfirmed = unconfirmed or Jump(signal, *limits, None, usual)
    return unconfirmed


def has_recovered(
    signal: Signal, newest_first: Iterable[Profile], usual: float, bound: float, broken: float
) -> bool:
    """Back within half of the margin, on as many days as it takes to rule out the broken share."""
    hits, rows = 0.0, 0
    for more_hits, more_rows in map(signal.tally, newest_first):
        hits, rows = hits + more_hits, rows + more_rows
        if not rows or hits > rows * (usual + bound) / 2:
            return False
        if special.bdtr(int(hits), rows, min(broken, _ALL)) < _CHANCE:
            return True
    return False


def _limits(
    signal: Signal,
    today: Profile,
    usual: Sequence[Profile],
    stricter: float,
    is_a_group: Callable[[Signal], bool],
) -> tuple[float, float] | None:
    """The second highest usual share, and the bound. None if today is plainly within it."""
    if not usual:
        return _WITHOUT_DAYS[signal.kind]
    if _is_matched(signal, today, reversed(usual), stricter):
        return None
    margin, shares = signal.margin, [_least_share(signal, profile) for profile in usual]
    least = margin.least + stricter
    high = sorted(shares)[-2]
    swing = high - median(shares)
    high = max(high, _pooled_share(signal, usual))
    may_be_mix = signal.kind in ("one_value", "unseen") and not signal.is_placeholder
    if may_be_mix and (median(shares) > _RARE_VALUE or is_a_group(signal)):
        swing = max(swing, _swing_of_any_value(usual))
    # Shares near a half move most. And a few days have not yet shown how far one can swing.
    least += _MIDDLING * sqrt(high * (1 - high))
    bound = high + least + margin.swings * swing * sqrt(LOOK_BACK.days / len(usual))
    return high, bound if signal.kind == "jump" else min(bound, _ALL)


def _is_matched(signal: Signal, today: Profile, usual: Iterable[Profile], stricter: float) -> bool:
    """Whether today's share is within the least margin of nothing, or of two of these days."""
    share, least, higher = signal.share(today), signal.margin.least + stricter, 0
    if share <= least:
        return True
    for profile in usual:
        own = _least_share(signal, profile)
        higher += share <= own + least and (share <= own or share <= _ALL)
        if higher == 2:
            return True
    return False


def _limits_if_new(
    signal: Signal, today: Profile, usual: Sequence[Profile], sample: Sample, feature: Column
) -> tuple[float, float] | None:
    """A fault that used not to occur counts if it fills a small slice, or crept in."""
    if not signal.is_plain or signal.share(today) <= _IN_A_WHOLE_SLICE:
        return None
    old = usual[: max(len(usual) - _OLD_DAYS, _FEWEST_DAYS)]
    showing = (each for each in old if signal.share(each) > _RAREST)
    if len(list(islice(showing, 2))) == 2:
        return None
    affected = signal.rows(feature)
    for key in sample.keys.values():
        sizes = np.bincount(key.codes + 1)
        hits = np.bincount(key.codes[affected] + 1, minlength=len(sizes))
        if ((sizes >= _FEWEST_IN_A_SLICE) & (hits >= _WHOLE * sizes)).any():
            return 0.0, _IN_A_WHOLE_SLICE
    return _pooled_share(signal, old), _AFTER_A_RAMP


def _pooled_share(signal: Signal, usual: Sequence[Profile]) -> float:
    """Of all but the highest day. Where days are small, each alone says too little."""
    # A profile leaves out a value that one row holds.
    unlisted = signal.kind in ("one_value", "constant") and signal.low is None
    tallies = [signal.tally(each) for each in sorted(usual, key=signal.share)[:-1]]
    hits = sum(min(max(hits, unlisted), rows) for hits, rows in tallies)
    return hits / max(sum(rows for _, rows in tallies), 1)


def _is_a_group(sample: Sample, metric: str, signal: Signal) -> bool:
    """Rows that come together are alike in all else, and so share scores. A default's are not."""
    scores = sample.scores[signal.rows(sample.features[metric.partition(":")[2]])]
    return len(np.unique(scores)) < min(len(scores), len(np.unique(sample.scores))) / 2


def _swing_of_any_value(usual: Sequence[Profile]) -> float:
    """Where groups of rows come together, some value or other is always having its day."""
    totals = Counter[str]()
    for profile in usual:
        totals.update(profile.common)
    rows = sum(profile.rows for profile in usual)
    swings = (
        max((n / each.rows - totals[value] / rows for value, n in each.common.items()), default=0)
        for each in usual
    )
    return sorted(swings)[-2]


def _least_share(signal: Signal, profile: Profile) -> float:
    """Less a standard error, so that a day of a few rows sets no record by chance."""
    hits, rows = signal.tally(profile)
    return (hits - sqrt(hits * (1 - hits / (rows + 1)))) / rows if hits >= 1 else 0.0


def _is_past(signal: Signal, profile: Profile, usual: float, bound: float, chance: float) -> bool:
    hits, rows = signal.tally(profile)
    is_sure = hits and special.betainc(hits, rows - hits + 1, max(usual, _RAREST)) < chance
    return bool(hits > rows * bound and is_sure)
