"""The numbers that nearly every row has, kept as bytes beside its JSON, which names all else.

A row's bytes are a bit for each place of its layout, then a double for each bit that is set.
A row that has no such bytes has every number in its JSON.
"""

import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from monitor.domain.batch import Floats

Place = tuple[str, str | int]
"""A metric and one of its fields, or else a key of the JSON and any position in it."""


class Layout:
    def __init__(self, *places: Place) -> None:
        self.places = places


# Part of the store's format: a place may be added at the end, up to 64, and none may move.
PACKED_METRICS = ("roc_auc", "pr_auc", "prevalence", "no_skill_pr_auc", "ks", "youden_threshold")
FIGURE_FIELDS = ("value", "low", "high", "variance", "size", "error")
PACKED_COLUMNS = ("pending", "effective_rows", "mean_score", "score_slope")
ZERO_IF_ABSENT = ("variance", "size", "error", "pending", "effective_rows")
ODDS = "pr_auc_by_odds"
RESULT = Layout(
    *((metric, field) for metric in PACKED_METRICS for field in FIGURE_FIELDS),
    *(("", name) for name in PACKED_COLUMNS),
    *((ODDS, at) for at in range(13)),
)
JUDGED_METRICS = ("roc_auc", "pr_auc", "prevalence")
VERDICT_FIELDS = ("value", "baseline", "lower_bound", "upper_bound", "detectable")
VERDICT = Layout(*((metric, field) for metric in JUDGED_METRICS for field in VERDICT_FIELDS))

_OF_BOTH_CLASSES = ("roc_auc", "pr_auc", "ks", "youden_threshold")
_USUAL_FIGURES: dict[str, dict[str, Any]] = {
    "two classes": {metric: {} for metric in PACKED_METRICS},
    "one class": {
        m: {"reason": "one_class"} if m in _OF_BOTH_CLASSES else {} for m in PACKED_METRICS
    },
}
"""What is left to name of most rows' figures. The JSON then has only the key."""

_MASK_BYTES = 8


def shortened(figures: dict[str, Any]) -> str | dict[str, Any]:
    for key, usual in _USUAL_FIGURES.items():
        if figures == usual:
            return key
    return figures


def figures_in(body: Mapping[str, Any]) -> dict[str, Any]:
    figures: str | dict[str, Any] = body["figures"]
    return _USUAL_FIGURES[figures] if isinstance(figures, str) else figures


def pack(numbers: "Floats") -> list[bytes]:
    """From a row for each stored row and a column for each place. NaN is left out."""
    # The commands that print only figures should not wait for NumPy.
    import numpy as np

    is_set = ~np.isnan(numbers)
    words = np.zeros((len(numbers), 1 + numbers.shape[1]), "<f8")
    words[:, 1:] = numbers
    bits = np.packbits(is_set, axis=1, bitorder="little")
    words.view(np.uint8)[:, : bits.shape[1]] = bits
    is_kept = np.column_stack([np.ones(len(numbers), bool), is_set])
    data, ends = words[is_kept].tobytes(), (8 * is_kept.sum(axis=1)).cumsum().tolist()
    return [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def unpack(rows: Sequence[bytes], layout: Layout) -> "Floats":
    """The reverse of `pack`."""
    import numpy as np

    words, lengths = np.frombuffer(b"".join(rows), "<f8"), np.array([*map(len, rows)], int) // 8
    masks = lengths.cumsum() - lengths
    bits = words.view(np.uint8).reshape(-1, _MASK_BYTES)[masks]
    is_set = np.unpackbits(bits, axis=1, count=len(layout.places), bitorder="little").view(bool)
    numbers = np.full(is_set.shape, np.nan)
    numbers[is_set] = np.delete(words, masks)
    return numbers


def named(row: bytes | None, layout: Layout) -> dict[str, dict[Any, Any]]:
    """One row's numbers, by the two parts of their places."""
    if not row:
        return {}
    form, spans = _form(row[:_MASK_BYTES], layout)
    numbers = iter(form.unpack(row))
    return {name: dict(zip(fields, numbers)) for name, fields in spans}  # noqa: B905


@lru_cache(maxsize=1_024)
def _form(mask: bytes, layout: Layout) -> tuple[struct.Struct, list[tuple[str, list[Any]]]]:
    bits, spans = int.from_bytes(mask, "little"), dict[str, list[Any]]()
    for at, (name, field) in enumerate(layout.places):
        if bits >> at & 1:
            spans.setdefault(name, []).append(field)
    return struct.Struct(f"<{_MASK_BYTES}x{bits.bit_count()}d"), list(spans.items())
