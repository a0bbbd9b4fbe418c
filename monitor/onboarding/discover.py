"""Guesses which table holds predictions, and what its columns are, from names and a sample."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from enum import IntEnum
from typing import Any

from monitor.config.data import Labels
from monitor.errors import InputError
from monitor.source.labels import NEGATIVE_SPELLINGS, POSITIVE_SPELLINGS, binary_meaning, fold
from monitor.source.missing import may_mean_missing
from monitor.source.spellings import is_absent
from monitor.source.time_text import readings
from monitor.source.times import is_number, read_time
from monitor.source.values import text_of

Merits = dict[str, float]
"""Candidates, the likeliest first. A lead of CLEAR_LEAD needs no question."""
Sample = Mapping[str, Sequence[Any]]
"""The values of each column in the same rows."""

CLEAR_LEAD = 1.0
_MOST_LABEL_VALUES = 5
_MOST_SLICE_VALUES = 50
_SLICE_COLUMNS = 2
_READABLE_SHARE = 0.9
_SPELLINGS = POSITIVE_SPELLINGS | NEGATIVE_SPELLINGS

# Patterns for whole words of a name, each with what it adds to the merit.
_EVENT = r"(fraud|chargeback|charged|complain|churn|default|spam|abus|conver|click|cancel)\w*"
_HAPPENING = (
    r"repaid|delinquent|late|bad|readmitted|died|survived|failed|failure|purchased|returned"
    r"|refunded|disputed|renewed|retained|exited|attrition|scam|toxic|malicious|positive"
)
"""What is often an outcome, and often an input."""
_HISTORY = r"previous\w*|prev|prior|past|last|histor\w+|since|ever|had|count|num|n|avg|rate"
# Words that leave a name meaning the same.
_FILLER = (
    r"is|was|has|did|flag|ind|true|ground|gt|final|confirmed|observed|real|value|status|binary"
    r"|within|in|next|\d+|d|days?|weeks?|months?|txn|transaction|back|out"
)
_TABLE_FILLER = rf"{_FILLER}|events?|reports?|cases?|logs?|fa?ct|stg|raw|tbl"
_OUTCOME_NOUN = r"labels?|target|outcome|truth|actual|y|class"
_LABELS_TABLE = r"labels?|outcomes?|truths?|actuals?|feedback|verdicts?|disputes?|refunds?|reviews?"
_PREDICTED = r"pred|predict\w+|decision|flagged|hat"
_STALE = r"old|bak|backup|tmp|temp|archive"
_TABLE = {r"pred|predict\w+|scor\w+|inferences?": 2.0, _STALE: -1.5}
_ARRIVAL = {
    r"received|arrived|reported|label\w*|resolved|decided|reviewed|filed|outcome": 3.0,
    f"created|inserted|loaded|ingested|{_EVENT}": 2.0,
    r"pred|predict\w+|scored|transaction|txn|payment|order|due|expir\w+": -3.0,
}
_TIME = {
    r"pred|predict\w+|scored|scoring|inference": 3.0,
    r"created|event|ts|timestamp|time|date|datetime|day": 1.5,
    r"updated|modified|label\w*|resolved|closed|deleted|loaded|ingested|birth|dob|expir\w+": -3.0,
}
_SCORE = {
    r"scores?|proba?|probability|p|logits?": 2.0,
    r"pred|predict\w+|risk|confidence|propensity|likelihood|model|hat|output": 1.0,
    r"weight|threshold|amount|price|rate|id|version|old|prev\w*|challenger|shadow|next": -2.0,
}
_LABEL = {
    _OUTCOME_NOUN: 3.0,
    _EVENT: 2.0,
    r"is|was|has|status|result": 0.5,
    f"{_PREDICTED}|score|reason|version": -4.0,
    _HISTORY: -2.0,
}
_SLICE = {
    r"segment|channel": 3.0,
    r"region|country|market|platform|product|tier|plan|category|type|source|device|brand": 2.0,
    # A column that follows from the outcome or the score would split the classes apart.
    f"{_PREDICTED}|{_EVENT}|label\\w*|outcome|status|reason|score|risk|version|id": -4.0,
}
_OUTCOME = {
    f"label(s|l?ed)?|target|outcome|truth|actual|verdict|disputed?|{_EVENT}": 1.0,
    # A customer's record is an input, though it is named after the outcome.
    r"previous|prev|prior|past|historic\w*|since|count|num|n|avg|rate|policy|\d+": -1.0,
}
_OTHER_SCORE = {
    f"scores?|proba?|probability|logits?|propensity|challenger|shadow|{_PREDICTED}": 1.0,
    r"credit|fico|bureau": -1.0,
}
_POSITIVE = {f"{_EVENT}|pos|positive|bad|poor": 2.0, r"not?|non|ok|good|legit\w*": -4.0}


def leader(merits: Merits) -> str | None:
    """The candidate that clearly leads, if one does."""
    names = list(merits)
    if len(names) == 1 or (names and merits[names[0]] - merits[names[1]] >= CLEAR_LEAD):
        return names[0]
    return None


def likely_tables(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """The tables, the likeliest first by their names and their columns' names alone."""

    def merit(table: str) -> float:
        best = (
            max((_hint(c, role) for c in columns[table]), default=0) for role in (_SCORE, _LABEL)
        )
        return _hint(table, _TABLE) + sum(best)

    return sorted(columns, key=merit, reverse=True)


def guess_table(samples: Mapping[str, Sample]) -> Merits:
    """The tables that have a likely time, score and label, or else those with the first two."""
    guesses = {table: guess_columns(sample) for table, sample in samples.items()}
    for table, found in guesses.items():
        found["label"] = {name: m for name, m in found["label"].items() if naming(name)}
        # A table of labels may say how sure each is, which is no model's score.
        if may_hold_labels(table) and not any(map(looks_like_score, found["score"])):
            found["label"] = {}

    def having(*roles: str) -> Merits:
        return _ranked(
            (table, _hint(table, _TABLE) + sum(max(found[role].values()) for role in roles))
            for table, found in guesses.items()
            if all(found[role] for role in roles)
        )

    return having("time", "score", "label") or having("time", "score")


def guess_columns(sample: Sample) -> dict[str, Merits]:
    """The candidates for `time`, `score` and `label`."""
    roles = {"time": _time, "score": _score, "label": _label}
    found = {role: _rate(sample, merit) for role, merit in roles.items()}
    times = found["time"]
    for name in list(times):
        # A partition's date says nothing that the time beside it does not.
        if any(_is_date_of(sample[name], sample[other]) for other in times if other != name):
            del times[name]
    return found


class Naming(IntEnum):
    """How clearly a column's name says that it is the outcome."""

    NONE = 0
    LOOSE = 1
    """It mentions one, as `is_default_card` and `prior_fraud` do."""
    QUALIFIED = 2
    """It may be one, as `loan_default` and `is_late` may, but also `travel_class`."""
    PLAIN = 3


def naming(name: str) -> Naming:
    words = [word for word in words_of(name) if not re.fullmatch(_FILLER, word)]
    says = [bool(re.fullmatch(f"{_OUTCOME_NOUN}|{_EVENT}", word)) for word in words]
    if says and all(says):
        return Naming.PLAIN
    if not any(says):
        return Naming.QUALIFIED if re.fullmatch(_HAPPENING, " ".join(words)) else Naming.NONE
    is_input = _hint(name, {f"{_HISTORY}|{_PREDICTED}": 1})
    return Naming.QUALIFIED if says[-1] and not is_input else Naming.LOOSE


def is_called_label(name: str) -> bool:
    return _hint(name, {r"labels?|target|outcome|truth|actual|y": 1}) > 0


def has_two_senses(name: str) -> bool:
    """`is_default` may be a customer's usual card, and `class` the cabin."""
    return _hint(name, {r"class|default|(click|conver|cancell?a[bt]|charged)\w*": 1}) > 0


def share_a_subject(label: str, *names: str) -> bool:
    """As `readmitted` and `p_readmit` do."""

    def stems(name: str) -> set[str]:
        return {w[:5] for w in words_of(name) if len(w) > 2 and not re.fullmatch(_FILLER, w)}

    own = stems(label)
    return bool(own) and not _hint(label, _SCORE) and any(own <= stems(name) for name in names)


def may_hold_labels(table: str) -> bool:
    return _hint(table, {f"{_LABELS_TABLE}|{_EVENT}": 1, _STALE: -1}) > 0


def lists_events(table: str) -> bool:
    """Whether the name says that each row is a positive, as `chargebacks` does."""
    words = [word for word in words_of(table) if not re.fullmatch(_TABLE_FILLER, word)]
    return bool(words and re.fullmatch(_EVENT, words[-1]))


def guess_arrival(sample: Sample) -> str | None:
    """In a table of labels, the column that says when each one came."""
    return next(iter(_ranked((c, _hint(c, _ARRIVAL)) for c in _rate(sample, _time))), None)


def guess_slices(sample: Sample, taken: Iterable[str | None]) -> tuple[list[str], list[str]]:
    """The columns to slice by, in the table's order, and the others that could be."""
    free = sample.keys() - set(taken)
    merits = _rate({name: values for name, values in sample.items() if name in free}, _slice)
    best = [name for name, merit in merits.items() if merit >= 1][:_SLICE_COLUMNS]
    return [name for name in sample if name in best], [name for name in merits if name not in best]


def looks_like_outcome(name: str) -> bool:
    return _hint(name, _OUTCOME) > 0 or words_of(name)[:1] in (["y"], ["class"])


def looks_like_score(name: str) -> bool:
    return _hint(name, _OTHER_SCORE) > 0


def looks_like_time(name: str, values: list[Any]) -> bool:
    return _time(name, values) is not None


def names_rows(values: Sequence[Any]) -> bool:
    return len(set(map(text_of, values))) == len(values)


def guess_id(sample: Sample, table: str) -> str | None:
    """A column that names rows. A customer's id may be unique in a sample, and then repeat."""
    own = {"id", "uuid", "predictionid", "requestid"}
    own.add("".join(words_of(table.rpartition(".")[2])).removesuffix("s") + "id")
    for name, values in sample.items():
        if "".join(words_of(name)) in own and names_rows(values):
            return name
    return None


def guess_version(sample: Sample) -> str | None:
    names = ("modelversion", "modelid", "model", "version")
    return next((c for name in names for c in sample if "".join(words_of(c)) == name), None)


def guess_positive(rows: Mapping[str | None, int]) -> Merits:
    """Candidates for the positive label; none if the values need no `labels.positive`."""
    with suppress(InputError):
        binary_meaning(rows, Labels(), None)
        return {}
    counts = Counter[str]()
    spelling: dict[str, str] = {}
    for value in (value for value in rows if value and not is_absent(value)):
        counts[spelling.setdefault(fold(value), value.strip())] += rows[value]
    # Of two values the rare one is the event. Among more, the rarest may be `disputed`.
    rare = {value for value in counts if len(counts) == 2 and 4 * counts[value] < counts.total()}
    return _ranked((value, _hint(value, _POSITIVE) + (value in rare)) for value in counts)


def _rate(sample: Sample, merit: Callable[[str, list[Any]], float | None]) -> Merits:
    merits = {
        name: merit(name, [value for value in values if not is_absent(text_of(value))])
        for name, values in sample.items()
    }
    return _ranked((name, merit) for name, merit in merits.items() if merit is not None)


def _ranked(merits: Iterable[tuple[str, float]]) -> Merits:
    return dict(sorted(merits, key=lambda pair: -pair[1]))


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _hint(name: str, patterns: Mapping[str, float]) -> float:
    words = words_of(name)
    return sum(
        merit for pattern, merit in patterns.items() if any(re.fullmatch(pattern, w) for w in words)
    )


def _time(name: str, values: list[Any]) -> float | None:
    hint = _hint(name, _TIME)
    named = hint > 0 or bool({"at", "on", "epoch"} & set(words_of(name)))
    if not values:
        return hint if named and "id" not in words_of(name) else None
    sample = values[:100]
    values = [value for value in sample if _is_time(value) or readings(str(value))]
    if len(values) < _READABLE_SHARE * len(sample):
        return None
    # Any large number reads as an epoch, so a number must also be named like a time.
    written_as_time = not is_number(values[0])
    return hint + 1 if written_as_time or (named and "id" not in words_of(name)) else None


def _is_time(value: Any) -> bool:
    try:
        read_time(value)
    except InputError:
        return False
    return True


def _is_date_of(days: Sequence[Any], times: Sequence[Any]) -> bool:
    pairs = [
        (read_time(day), read_time(time))
        for day, time in zip(days[:100], times, strict=False)
        if _is_time(day) and _is_time(time)
    ]
    return bool(pairs) and all(isinstance(t, datetime) and t.date() == day for day, t in pairs)


def number_of(value: Any) -> float:
    """A file's numbers are still text here, and may have a decimal comma or be percentages."""
    if isinstance(value, str):
        value = re.sub(r"\s*%$", "e-2", value.replace(",", "."))
    return float(value)


def _score(name: str, values: list[Any]) -> float | None:
    hint = _hint(name, _SCORE)
    try:
        # `-` is no score, but 999 is one.
        words = {v for v in values if isinstance(v, str) and not re.search(r"\d", v)}
        absent = set(filter(may_mean_missing, words))
        numbers = {number_of(v) for v in values if not (isinstance(v, str) and v in absent)}
    except (TypeError, ValueError):
        return None
    # NaN and infinity are excluded rows, and say nothing of the column.
    finite = [number for number in numbers if math.isfinite(number)]
    probability = any(0 < n < 1 for n in finite) and all(0 <= n <= 1 for n in finite)
    if probability:
        return hint + 1.5
    return hint - (len(finite) in (1, 2)) if hint > 0 else None


def _label(name: str, values: list[Any]) -> float | None:
    hint = _hint(name, _LABEL)
    distinct = {fold(text_of(value) or "") for value in values}
    fractional = any(re.fullmatch(r"-?\d*\.\d+", value) for value in distinct)
    if len(distinct) > _MOST_LABEL_VALUES or fractional or (values and isinstance(values[0], date)):
        return None
    if distinct and distinct <= _SPELLINGS:
        return hint + 1
    is_slice = _hint(name, _SLICE) > 0
    return hint if hint > 0 or (len(distinct) == 2 and not is_slice) else None


def _slice(name: str, values: list[Any]) -> float | None:
    hint = _hint(name, _SLICE)
    distinct = len(set(map(text_of, values)))
    # The sample is the table's first rows, which may all be of one segment.
    varied = distinct > 1 or hint > 0
    if hint < 0 or not varied or distinct > _MOST_SLICE_VALUES:
        return None
    if all(isinstance(value, str) for value in values):
        # In a CSV file, numbers, truths and dates are text too.
        texts = set(map(fold, values))
        if texts and all(re.fullmatch(r"-?\d+", text) for text in texts):
            return hint
        if (
            texts
            and hint <= 0
            and all(re.fullmatch(r"-?\d+[.,]\d+", t) or _is_time(t) for t in texts)
        ):
            return None
        return hint + (2 * distinct <= len(values))
    return hint if all(isinstance(value, int) for value in values) else None
