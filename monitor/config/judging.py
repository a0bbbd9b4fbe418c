"""Settings that say what counts as drift."""

from datetime import date
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from monitor import limits
from monitor.config.faults import choices
from monitor.config.section import Section
from monitor.config.values import OFF, ON, PAIRS, TEXT, ByShape, ConfigPath, OneOrMore, as_word
from monitor.domain.metrics import DATA_ALERTS, METRICS, family

SETTING_WORDS = dict.fromkeys(OFF, "off") | dict.fromkeys(("learnt", "learned", *ON), "learnt")
DEFAULT_BASELINE = {"first": 8}
_OF_THE_MONITOR = ("source_down", "stale", "blind", "undelivered", "no_baseline", "held_window")
_PART_OF = {
    **dict.fromkeys(("daily_rows", "no_rows", "missing_slice", "late_rows"), "volume"),
    "daily_scores": "scores",
    "label_feed": "prevalence",
}

Severity = Annotated[Literal["critical", "warning", "info"], BeforeValidator(as_word)]
SEVERITIES: tuple[Severity, ...] = ("critical", "warning", "info")
"""Worst first."""
Amount = Annotated[float, Field(ge=0)]


def is_graver(severity: Severity, than: Severity) -> bool:
    return SEVERITIES.index(severity) < SEVERITIES.index(than)


class Bound(Section):
    min: float | None = None
    """The lowest acceptable value."""
    max: float | None = None
    """The highest acceptable value."""
    max_drop: Amount | None = None
    """The largest fall from the baseline."""
    max_rise: Amount | None = None
    """The largest rise from the baseline."""
    max_relative_drop: Annotated[float, Field(ge=0, le=1)] | None = None
    """The largest fall, as a share of the baseline."""
    max_relative_rise: Amount | None = None
    """The largest rise, as a share of the baseline."""
    max_relative_change: Amount | None = None
    """The largest move either way, as a share of the baseline."""

    @model_validator(mode="after")
    def _can_be_met(self) -> "Bound":
        if all(limit is None for _, limit in self):
            raise ValueError(f"is empty; write off, or give one of: {', '.join(dict(self))}")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max, so every value would fire")
        return self


def _boundable(name: str) -> str:
    valid = [*(key for key, metric in METRICS.items() if metric.worse), *DATA_ALERTS]
    stem, colon, parameter = name.partition(":")
    if stem not in valid:
        cause = "this figure takes no bound" if stem in METRICS else "unknown metric"
        raise ValueError(f"{cause}; {choices(stem, valid)}")
    has_members = stem == "feature" or (stem in METRICS and METRICS[stem].parameter)
    if colon and not (parameter and has_members):
        raise ValueError(f"write {stem}, with no colon")
    return name


def _setting_word(text: str) -> str:
    if as_word(text) not in SETTING_WORDS:
        raise ValueError(Bound.how_to_write("off", "learnt"))
    return SETTING_WORDS[as_word(text)]


SettingWord = Annotated[Literal["off", "learnt"], BeforeValidator(_setting_word)]
Setting = Annotated[Annotated[SettingWord, TEXT] | Annotated[Bound, PAIRS], ByShape]
Bounds = dict[Annotated[str, AfterValidator(_boundable)], Setting]


class Override(Section):
    slice: dict[str, str | None]
    """Applies to every slice that has these values; `{}` is overall alone."""
    bounds: Bounds = Field(default_factory=dict)
    """Replaces the monitor's bound for each metric that it names."""
    threshold: float | None = None
    """The threshold in use for these rows."""


def _expectable(name: str) -> str:
    if name in _OF_THE_MONITOR:
        raise ValueError("this alert is not about the data's dates; use `rocwatch silence`")
    return _boundable(name)


class Expectation(Section):
    from_: date = Field(alias="from")
    """The first day, by the dates of the data in `window.timezone`."""
    to: date
    """The last day."""
    metrics: Annotated[
        tuple[Annotated[str, AfterValidator(_expectable)], ...], OneOrMore, Field(min_length=1)
    ]
    """What may move: the names that `bounds` takes. `volume` covers every alert on too few rows."""
    reason: Annotated[str, Field(max_length=limits.VALUE_LENGTH)] = ""
    """Shown on the charts."""

    @model_validator(mode="after")
    def _in_order(self) -> "Expectation":
        if self.from_ > self.to:
            raise ValueError("from must not be after to")
        return self

    def names(self, metric: str) -> bool:
        return not {metric, family(metric), _PART_OF.get(metric)}.isdisjoint(self.metrics)


class BaselineRule(Section):
    first: PositiveInt | None = None
    """The first N full windows. This is the default, with 8."""
    from_: date | None = Field(None, alias="from")
    """The windows from the one that holds this date..."""
    to: date | None = None
    """...to the one that holds this date."""
    rolling: PositiveInt | None = None
    """The last N windows that were not firing."""
    file: ConfigPath | None = None
    """A CSV or Parquet validation set with the monitor's columns."""

    @classmethod
    def as_meant(cls, written: dict[str, Any]) -> dict[str, Any]:
        return super().as_meant(written) or DEFAULT_BASELINE

    @model_validator(mode="after")
    def _one_kind(self) -> "BaselineRule":
        kinds = [self.first, self.from_ or self.to, self.rolling, self.file]
        if sum(kind is not None for kind in kinds) != 1:
            raise ValueError("give exactly one of: first, from with to, rolling, file")
        if (self.from_ is None) != (self.to is None):
            raise ValueError("give both from and to")
        if self.from_ and self.to and self.from_ > self.to:
            raise ValueError("from must not be after to")
        return self


class Alerting(Section):
    false_alarm_rate: Annotated[float, Field(gt=0, lt=1)] = 0.01
    """The chance that noise alone pages in a window, over all slices and metrics."""
    confirm: bool = True
    """Whether a move must beat sampling error. `false` fires on the bare estimate."""
    min_positives: Annotated[int, Field(ge=0)] = 10
    """The fewest positives, over up to four windows, on which a slice is judged."""
    severity: Severity = "critical"
    """The severity of drift alerts, except for a mere move in prevalence, which is a warning."""
