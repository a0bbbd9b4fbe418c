"""Numbers, dates and reasons as people read them."""

from datetime import date, datetime, timedelta

from monitor.domain.events import Event, Kind
from monitor.domain.metrics import METRICS, family
from monitor.domain.periods import DateRange
from monitor.domain.slices import Slice, printable, spell
from monitor.domain.thresholds import write_threshold
from monitor.domain.verdicts import UNDECIDED
from monitor.domain.windows import Calendar

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"

_UNDEFINED = {
    "no_rows": "There are no rows to measure.",
    "no_labels": "No row has a label yet.",
    "one_class": "All labelled rows are of one class.",
    "no_positives": "There are no positives.",
    "no_negatives": "There are no negatives.",
    "target_out_of_reach": "No threshold reaches this target.",
    "flag_nothing": "Flagging nothing costs least.",
    "none_flagged": "No row is flagged.",
    "multiclass": "Each class has its own.",
    "missing_class": "A class has no rows.",
    "binned": "Score bins cannot give this figure.",
    "no_history": "There are no earlier windows to choose on.",
    "varies_by_slice": "It differs by slice.",
    "scores_outside_0_1": "Some scores lie outside 0 to 1.",
}
EVENT_LOOKS: dict[Kind, tuple[str, str]] = {
    "alert_opened": ("Alert opened", "firing"),
    "alert_changed": ("Alert changed", "watch"),
    "alert_resolved": ("Alert resolved", "resolved"),
    "delivery": ("Delivered", "undecided"),
    "delivery_failed": ("Not delivered", "refused"),
    "delivery_discarded": ("Notification discarded", "deed"),
    "silence_started": ("Silenced", "deed"),
    "silence_ended": ("Silence ended", "deed"),
    "note": ("Note", "deed"),
    "rebaseline": ("Baseline", "deed"),
    "recompute": ("Recompute", "deed"),
    "config_changed": ("Config changed", "deed"),
    "monitor_added": ("Config", "deed"),
    "monitor_removed": ("Config", "deed"),
}
"""Each kind's heading, and the class that colours it."""
_AUTHORS = {
    "command": "by {}, with a command",
    "page": "by {}, on the page",
    "api": "by {}, through the API",
    "automatic": "",
    "upgrade": "no known author",
}
# Shares that people quote as they are; the others are rates, and read best as percentages.
_DECIMALS = ("auc", "ks", "f1", "brier", "calibration_error", "p_value", "jensen_shannon", "psi")


def is_rate(metric: str) -> bool:
    name = family(metric)
    if name not in METRICS:
        return name == "label_coverage"
    return METRICS[name].share and not name.endswith(_DECIMALS)


def number(value: float | None, metric: str = "") -> str:
    """A figure of this metric, or else a count or an amount."""
    if value is None:
        return MISSING
    if is_rate(metric):
        return percent(value)
    if family(metric).endswith("threshold"):
        return write_threshold(value)
    if family(metric).endswith("p_value"):
        return f"{value:.2g}"
    if family(metric).endswith(_DECIMALS):
        return f"{value:z.{4 if 0 < value < 0.01 else 3}f}"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e15 else f"{value:z.3g}"


def setting(value: float) -> str:
    """A number from the config, in full."""
    return f"{value:,.12g}"


def percent(share: float) -> str:
    value = 100 * share
    return f"{value:z.2g}%" if abs(value) < 0.1 else f"{value:.{2 if abs(value) < 10 else 1}f}%"


def change(value: float | None, baseline: float | None, metric: str) -> str:
    """A signed move from the baseline, in percentage points for a rate."""
    if value is None or baseline is None:
        return ""
    move = value - baseline
    size = f"{100 * abs(move):.2f} pt" if is_rate(metric) else f"{abs(move):.3f}"
    return (MINUS if move < 0 and size.strip("0. pt") else "+") + size


def reason(key: str | None) -> str:
    key = key or "undefined"
    return UNDECIDED.get(key) or _UNDEFINED.get(key) or f"{key.replace('_', ' ').capitalize()}."


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def slice_name(slice: Slice) -> str:
    return (
        ", ".join(f"{column} = {printable(spell(value))}" for column, value in slice) or "Overall"
    )


def day(value: date) -> str:
    return f"{value.day} {value:%b %Y}"


def moment(instant: datetime | None, calendar: Calendar) -> str:
    if instant is None:
        return MISSING
    local = calendar.local(instant)
    return f"{day(local)}, {local:%H:%M %Z}"


def window_label(start: datetime, calendar: Calendar) -> str:
    """`23 Mar 2026`, or `March 2026` for a month."""
    local = calendar.local(start)
    return f"{local:%B %Y}" if calendar.period == "month" else day(local)


def window_name(start: datetime, calendar: Calendar) -> str:
    """For a sentence: `the week of 23 Mar 2026`."""
    label = window_label(start, calendar)
    return f"the week of {label}" if calendar.period == "week" else label


def author(event: Event) -> str:
    return _AUTHORS[event.via].format(event.by)


def lines(text: str) -> str:
    """A person's text, printable but for its line breaks."""
    return "\n".join(map(printable, text.split("\n")))


def length_of_time(length: timedelta) -> str:
    minutes = round(length.total_seconds() / 60)
    if minutes >= 48 * 60:
        return count(round(minutes / (24 * 60)), "day")
    return count(round(minutes / 60), "hour") if minutes >= 120 else count(minutes, "minute")


def period_name(period: DateRange) -> str:
    edges = (("from", period.since), ("to" if period.since else "up to", period.until))
    return " ".join(
        f"{word} {moment(edge, Calendar()) if isinstance(edge, datetime) else day(edge)}"
        for word, edge in edges
        if edge
    )
