"""Settings that turn on the optional measures."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from monitor import limits
from monitor.config.section import Section
from monitor.config.values import BLANK, ON, OneOrMore, as_word

Share = Annotated[float, Field(ge=1e-9, le=1)]
# These ranges are far wider than any use, and keep the squares in variances within a double.
Factor = Annotated[float, Field(gt=0, le=1e15)]
Rows = Annotated[int, Field(gt=0, le=10**12)]
Rule = Literal["youden", "corner", "f_beta", "cost", "recall", "precision", "fpr"]


class Costs(Section):
    false_positive: Factor
    """The cost of flagging a negative."""
    false_negative: Factor
    """The cost of missing a positive."""


class Recommend(Section):
    beta: Factor = 1.0
    """How many times more recall matters than precision in the best F-beta."""
    recall: Share | None = None
    """Also recommend the highest threshold that reaches this recall."""
    precision: Share | None = None
    """Also recommend the threshold with the most recall at this precision."""
    fpr: Share | None = None
    """Also recommend the threshold with the most recall within this FPR."""
    advise: Rule = "youden"
    """The rule that the standing advice follows."""


class Measures(Section):
    threshold: float | None = None
    """The threshold in use: rows at or above it are flagged."""
    costs: Costs | None = None
    """The price of each kind of mistake."""
    recommend: Recommend | None = None
    """Recommended thresholds, and standing advice. `on` takes the defaults."""
    top_k: Annotated[tuple[Rows, ...], OneOrMore] = ()
    """Sizes of the review queue for a whole window."""
    daily_capacity: Annotated[tuple[Rows, ...], OneOrMore] = ()
    """Reviews a day."""
    missed_cases: Annotated[int, Field(ge=0, le=limits.MISSED_CASES)] = 0
    """How many of the worst-ranked ids of each class to keep for a slice. Needs `columns.id`."""
    calibration: bool = False
    """Brier score, log loss, calibration error and the reliability curve."""
    at_prevalence: Annotated[float, Field(ge=1e-9, lt=1)] | None = None
    """Restate precision and PR-AUC at this prevalence."""
    max_fpr: Share | None = None
    """Partial ROC-AUC up to this FPR."""
    score_drift: bool = False
    """PSI and Jensen-Shannon distance of the scores from the baseline's."""
    estimate: bool = False
    """ROC-AUC and PR-AUC estimated from the scores alone, before labels arrive."""

    @classmethod
    def as_meant(cls, written: dict[str, Any]) -> dict[str, Any]:
        switched_on = {"recommend": "on"} if written.get("recommend") is BLANK else {}
        return super().as_meant(written | switched_on)

    @field_validator("recommend", mode="before", json_schema_input_type=Recommend | bool | None)
    @classmethod
    def _read_switch(cls, value: Any) -> Any:
        if value is True or as_word(value) in ON:
            return {}
        if isinstance(value, str):
            raise ValueError(Recommend.how_to_write("on", "off"))
        return None if value is False else value
