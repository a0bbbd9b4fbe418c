"""A first config, written out with comments."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

_YAML_WORDS = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")


@dataclass(frozen=True)
class Draft:
    """What a look at the database settled."""

    name: str
    table: str | None
    """None for files, and where there is a query."""
    query: str | None
    columns: dict[str, str]
    slice_by: Sequence[str]
    other_slices: Sequence[str]
    positive: Sequence[str]
    only_positives_labelled: bool
    delay: str | None
    """The labels' lag, if it was given or could be measured."""
    features: Sequence[str]
    left_out: dict[str, list[str]]
    """The columns that are not proposed as features, by the reason."""
    remarks: Sequence[str] = ()
    negative: Sequence[str] = ()


def render(name: str, place: str, found: Draft) -> str:
    """The config's text. The URL or path may hold a `${VAR}`; all else is taken literally."""
    lines = [
        "# Try it with `rocwatch check`, see past weeks with `rocwatch backtest`,",
        "# then start it with `rocwatch serve`.",
        "monitors:",
        f"  - name: {_text(name)}",
        "    source:",
        *(f"      {line}" for line in _source(place, found)),
        "      # timezone: UTC  # the zone of times that are stored without one",
        "    columns:",
        *(f"      {key}: {_text(text)}  # {_ROLES[key]}" for key, text in found.columns.items()),
        *_features(found),
        "    # Gives overall, each of these columns, and their cross.",
        f"    slice_by: {_list(found.slice_by)}",
    ]
    if found.other_slices:
        lines.append(f"    # Other columns with few values: {_list(found.other_slices)}")
    if "label" not in found.columns:
        lines.append("    # With no columns.label, only rows, scores and features are watched.")
        lines.append("    measures: {score_drift: true}")
        return "\n".join(lines) + _NEXT_STEPS % "psi: {max: 0.2}"
    lines.append("    labels:")
    if found.positive:
        lines.append(f"      positive: {_list(found.positive)}")
    if found.negative:
        lines.append(f"      negative: {_list(found.negative)}")
    if found.only_positives_labelled:
        lines.append("      missing: negative  # only positives have a label, so NULL is negative")
        why = "set this to the longest that a label takes to arrive"
    else:
        why = "the wait after a week closes, for its labels to arrive"
    lines.append(f"      delay: {delay_of(found)}  # {why}")
    return "\n".join(lines) + _NEXT_STEPS % "roc_auc: {min: 0.70, max_drop: 0.03}"


def delay_of(found: Draft) -> str:
    return found.delay or ("30d" if found.only_positives_labelled else "6h")


def _source(place: str, found: Draft) -> list[str]:
    if found.table:
        hint = "or query: SELECT ..., to join labels or filter rows"
        return [f"url: {_quoted(place)}", f"table: {_text(found.table)}  # {hint}"]
    if found.query:
        lines = found.query.replace("${", "$${").split("\n")
        if not all(line.isprintable() for line in lines):
            return [f"url: {_quoted(place)}", f"query: {_text(found.query)}"]
        return [f"url: {_quoted(place)}", "query: |", *(f"  {line}" for line in lines)]
    s3 = ["# s3: {endpoint: ..., region: ...}  # by default, from the AWS_ variables, as are keys"]
    return [
        f"path: {_quoted(place)}",
        *(s3 if place.lower().startswith("s3") and "://" in place else ()),
    ]


def _features(found: Draft) -> list[str]:
    lines = [f"      # Left out of the features, {why}" for why in left_out(found)]
    if not found.features:
        return lines
    heading = "      features:  # checked daily; the commonest values of each are stored"
    return [heading, *(f"        - {_text(name)}" for name in found.features), *lines]


def left_out(found: Draft) -> list[str]:
    return [f"{reason}: {', '.join(map(_text, names))}" for reason, names in found.left_out.items()]


_ROLES = {
    "time": "when the prediction was made",
    "score": "higher means more likely positive",
    "label": "the outcome",
    "id": "exposes a join that repeats rows",
    "version": "marks retrains on charts and in alerts",
}
_NEXT_STEPS = """
    # window: {period: week, starts: monday, timezone: UTC}
    # Bounds are learnt from the first 8 full weeks, unless you write your own:
    # bounds:
    #   %s

# Nobody is told of an alert until there is a receiver.
# receivers:
#   - {name: oncall, type: webhook, url: "${ONCALL_URL}"}  # or slack, teams, alertmanager
"""


def _list(values: Sequence[str]) -> str:
    return f"[{', '.join(map(_text, values))}]"


def _text(value: str) -> str:
    plain = re.fullmatch(r"[A-Za-z_][\w.-]*", value, re.ASCII) and value.lower() not in _YAML_WORDS
    return value if plain else _quoted(value.replace("${", "$${"))


def _quoted(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in escaped)
