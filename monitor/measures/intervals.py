"""Figures with 95% intervals."""

from math import inf, sqrt

from monitor.domain.results import Figure
from monitor.measures.ranking import Mass

Z = 1.959963984540054


def normal(
    value: float, variance: float, size: float, lowest: float = 0.0, highest: float = inf
) -> Figure:
    """The value give or take 1.96 standard errors, kept inside its range."""
    value, variance = min(max(value, lowest), highest), max(variance, 0.0)
    margin = Z * sqrt(variance)
    return Figure(value, max(value - margin, lowest), min(value + margin, highest), variance, size)


def wilson(value: float, variance: float, size: float) -> Figure:
    """Wilson's interval, for as many trials as would give a proportion this variance."""
    value, variance = min(max(value, 0.0), 1.0), max(variance, 0.0)
    spread = value * (1 - value)
    pull = Z * Z * (variance / spread if variance and spread > 1e-12 else 1 / size)
    centre = (value + pull / 2) / (1 + pull)
    margin = sqrt(pull * spread + pull * pull / 4) / (1 + pull)
    low, high = max(centre - margin, 0.0), min(centre + margin, 1.0)
    return Figure(value, min(low, value), max(high, value), variance, size)


def proportion(hits: Mass, misses: Mass, reason: str) -> Figure:
    """hits / (hits + misses), or undefined for this reason if there are neither."""
    whole = hits.plus(misses)
    if not whole.size:
        return Figure.undefined(reason)
    value = hits.weight / whole.weight
    variance = (hits.squares * (1 - value) ** 2 + misses.squares * value**2) / whole.weight**2
    return wilson(value, variance, whole.size)


def scaled(figure: Figure, factor: float) -> Figure:
    """The figure times a constant."""
    value, low, high = (None if part is None else part * factor for part in figure[:3])
    return figure._replace(value=value, low=low, high=high, variance=figure.variance * factor**2)
