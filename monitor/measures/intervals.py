"""Figures with 95% intervals. Each formula takes one slice's numbers, or arrays of several's."""

from math import inf
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats
from monitor.domain.results import Figure
from monitor.domain.table import FigureColumn
from monitor.measures.ranking import Mass
from monitor.measures.rankings import Masses

Z = 1.959963984540054
N = TypeVar("N", float, Floats)


def normal_interval(
    value: N, variance: N, lowest: float = 0.0, highest: float = inf
) -> tuple[N, N, N, N]:
    """The value, its ends at 1.96 standard errors, kept inside its range, and the variance."""
    value, variance = within(value, lowest, highest), within(variance, 0.0, inf)
    margin = Z * variance**0.5
    low, high = within(value - margin, lowest, inf), within(value + margin, -inf, highest)
    return value, low, high, variance


def wilson_interval(value: N, variance: N, size: N) -> tuple[N, N, N, N]:
    """The same with Wilson's ends, for as many trials as would give a proportion this variance."""
    value, variance = within(value, 0.0, 1.0), within(variance, 0.0, inf)
    spread = value * (1 - value)
    is_telling = (variance > 0) & (spread > 1e-12)
    pull = Z * Z * (either(is_telling, variance, 1.0) / either(is_telling, spread, size))
    centre = (value + pull / 2) / (1 + pull)
    margin = (pull * spread + pull * pull / 4) ** 0.5 / (1 + pull)
    return value, within(centre - margin, 0.0, value), within(centre + margin, value, 1.0), variance


def normal(
    value: float, variance: float, size: float, lowest: float = 0.0, highest: float = inf
) -> Figure:
    return Figure(*normal_interval(value, variance, lowest, highest), size)


def wilson(value: float, variance: float, size: float) -> Figure:
    return Figure(*wilson_interval(value, variance, size), size)


def proportion(hits: Mass, misses: Mass, reason: str) -> Figure:
    """hits / (hits + misses), or undefined for this reason if there are neither."""
    size = hits.plus(misses).size
    return wilson(*_share(*hits, *misses), size) if size else Figure.undefined(reason)


def proportions(hits: Masses, misses: Masses, reasons: NDArray[Any]) -> FigureColumn:
    size = hits.plus(misses).size
    interval = wilson_interval(*_share(*hits, *misses), size)
    return FigureColumn.unless(np.where(size > 0, np.array(None), reasons), *interval, size)


def scaled(figure: Figure, factor: float) -> Figure:
    """The figure times a constant."""
    value, low, high = (None if part is None else part * factor for part in figure[:3])
    return figure._replace(value=value, low=low, high=high, variance=figure.variance * factor**2)


def within(value: N, lowest: N | float, highest: N | float) -> N:
    # On one number, NumPy's functions would take several times as long as the formula.
    if isinstance(value, np.ndarray):
        return np.minimum(np.maximum(value, lowest), highest)
    return lowest if value < lowest else highest if value > highest else value


def either(condition: Any, chosen: N, otherwise: N | float) -> N:
    if isinstance(chosen, np.ndarray):
        return np.where(condition, chosen, otherwise)
    return chosen if condition else otherwise


def _share(hits: N, hit_squares: N, misses: N, miss_squares: N) -> tuple[N, N]:
    """With its variance."""
    whole = hits + misses
    value = hits / whole
    return value, (hit_squares * (1 - value) ** 2 + miss_squares * value**2) / whole**2
