"""Decides which class each label value stands for."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from monitor.config.data import Labels
from monitor.domain.batch import NEGATIVE, POSITIVE
from monitor.errors import InputError
from monitor.source.values import listed

POSITIVE_SPELLINGS = frozenset({"1", "t", "yes", "y"})
NEGATIVE_SPELLINGS = frozenset({"0", "-1", "f", "no", "n"})
# Values that say that the outcome is open, and so are never taken for a class.
_UNDECIDED = re.compile(
    r"disputed?|pending|unknown|undecided|unlabell?ed|(in|under)[ _-]review|n/?a|nan|null|tbd|\?"
)


@dataclass(frozen=True)
class Meaning:
    classes: dict[str | None, str | None]
    """The class of each known value, or None while it is pending. Unknown values are absent."""
    inferred_negative: str | None = None


def fold(value: str) -> str:
    """What is compared: no case or surrounding space, with `1.0` and `true` the same as `1`."""
    text = value.strip().casefold()
    if whole := re.fullmatch(r"\+?(-?\d+)(\.0*)?", text):
        return whole[1]
    return {"true": "1", "false": "0"}.get(text, text)


def binary_meaning(rows: Mapping[str | None, int], labels: Labels, held: str | None) -> Meaning:
    """The meaning of the values in `rows`. `held` is an earlier window's inferred negative."""
    found = Counter[str]()
    for value, count in rows.items():
        if value is not None:
            found[fold(value)] += count
    missing_rows = rows.get(None, 0) if labels.missing == "negative" else 0
    negative = {fold(value) for value in labels.negative}
    positive = {fold(value) for value in labels.positive} or POSITIVE_SPELLINGS - negative
    settled = bool(labels.positive and (labels.negative or held))

    inferred = None
    if not negative:
        spellings = NEGATIVE_SPELLINGS - positive
        # Beside 0, a -1 is a third value. Most often it means that the outcome is not known.
        if "0" in found or (held and fold(held) == "0"):
            spellings -= {"-1"}
        negative = set(spellings)
        if labels.positive:
            others = {value: count for value, count in found.items() if value not in positive}
            inferred = held or _infer_negative(others, spellings, missing_rows, rows)
            if inferred and fold(inferred) not in spellings:
                negative = {fold(inferred)}

    known = dict.fromkeys(negative, NEGATIVE) | dict.fromkeys(positive, POSITIVE)
    present = {known[value] for value in found if value in known}
    present |= {NEGATIVE} if missing_rows else set()
    stray = any(value not in known and not _UNDECIDED.fullmatch(value) for value in found)
    if (found and not present) or (stray and len(present) == 1 and not settled):
        raise _unclear(rows, "which values are positive and which negative")
    pending = NEGATIVE if labels.missing == "negative" else None
    return Meaning({None: pending} | _classes(rows, known), inferred)


def multiclass_meaning(rows: Mapping[str | None, int], names: Sequence[str]) -> Meaning:
    classes = _classes(rows, {fold(name): name for name in names})
    if (values := _commonest_first(rows)) and not classes:
        raise InputError(
            f"columns.label holds {listed(values)}, and none of these is a class of "
            f"columns.score: {listed(names)}."
        )
    return Meaning({None: None} | classes)


def _infer_negative(
    others: Mapping[str, int],
    spellings: frozenset[str],
    missing_rows: int,
    rows: Mapping[str | None, int],
) -> str | None:
    ranked = sorted(others, key=lambda value: (value not in spellings, -others[value], value))
    if not ranked:
        return None
    first, *rest = ranked
    if first not in spellings:
        undecided = _UNDECIDED.fullmatch(first)
        if missing_rows > others[first] or (missing_rows and undecided):
            return None
        if undecided or (rest and others[rest[0]] == others[first]):
            raise _unclear(rows, "which value is negative")
    return next(value for value in _commonest_first(rows) if fold(value) == first)


def _classes(
    rows: Mapping[str | None, int], known: Mapping[str, str]
) -> dict[str | None, str | None]:
    return {value: known[fold(value)] for value in rows if value and fold(value) in known}


def _commonest_first(rows: Mapping[str | None, int]) -> list[str]:
    return sorted(filter(None, rows), key=lambda value: (-rows[value], value))


def _unclear(rows: Mapping[str | None, int], question: str) -> InputError:
    return InputError(
        f"columns.label holds {listed(_commonest_first(rows))}, and it is not clear {question}. "
        "Name them in labels.positive and labels.negative."
    )
