"""A curve as bytes, with each column in the narrowest type that holds it exactly.

The points come first. Then comes a letter for the type of each column, and a last one that marks
the form. The columns are the threshold, the three counts, the three spreads and the gap.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.curves import Curve, Curves, gaps_between
from monitor.domain.runs import Runs

_COLUMNS = 8
_LETTERED = b"n"
_ZEROS, _UNKNOWN, _ADJACENT = "0?="
"""These take no bytes. The last is for the gaps of a curve that has a point at every score."""
_WHOLE = np.frombuffer(b"0BHId", np.uint8)
_WHOLE_LIMITS = np.array([1, 2**8, 2**16, 2**32])
_AT_ONCE = 256

# Earlier releases wrote no letters. Their last byte is the top one of a share, so it is never `n`.
_PLAIN = "ddddfff?"
_PLAIN_THEN_GAPS = b"g"


def curves_to_bytes(curves: Sequence[Curve]) -> Iterator[bytes]:
    for _, alike in groupby(curves, key=lambda curve: curve.gaps is None):
        each = list(alike)
        for start in range(0, len(each), _AT_ONCE):
            yield from _encoded(Curves.of(each[start : start + _AT_ONCE]))


def curve_from_bytes(data: bytes) -> Curve:
    letters, size, gaps = _PLAIN, len(data), None
    if data.endswith(_LETTERED):
        size -= _COLUMNS + 1
        letters = data[size:-1].decode()
    elif data.endswith(_PLAIN_THEN_GAPS):
        size = size // (_point(_PLAIN).itemsize + 4) * _point(_PLAIN).itemsize
        gaps = np.frombuffer(data[size:-1], "<f4")
    points = np.frombuffer(data[:size], _point(letters))
    columns = np.zeros((_COLUMNS, len(points)))
    for name in points.dtype.names or ():
        columns[int(name)] = points[name]
    thresholds, tp, fp, pending = columns[:4].copy()
    if letters[-1] == _ADJACENT:
        gaps = gaps_between(thresholds, np.append(thresholds[1:], -np.inf))
    elif letters[-1] != _UNKNOWN:
        gaps = columns[-1].astype(np.float32)
    return Curve(thresholds, tp, fp, pending, columns[4:7].astype(np.float32), gaps)


@cache
def _point(letters: str) -> np.dtype[Any]:
    kept = [
        (at, each) for at, each in enumerate(letters) if each not in _ZEROS + _UNKNOWN + _ADJACENT
    ]
    return np.dtype([(str(at), f"<{letter}") for at, letter in kept])


def _encoded(curves: Curves) -> list[bytes]:
    columns: list[Any] = [curves.thresholds, *curves.counts, *curves.spread, curves.gaps]
    forms, form_of = np.unique(_letters(curves), return_inverse=True)
    encoded = [b""] * len(curves.runs)
    for number, letters in enumerate(forms.tolist()):
        chosen, point = form_of == number, _point(letters.decode())
        runs = Runs(curves.runs.lengths[chosen])
        shifts = curves.runs.edges[:-1][chosen] - runs.edges[:-1]
        positions = np.arange(runs.edges[-1]) + runs.spread(shifts)
        points = np.empty(len(positions), point)
        for name in point.names or ():
            points[name] = columns[int(name)][positions]
        data, width, ending = points.tobytes(), point.itemsize, letters + _LETTERED
        for at, (start, stop) in zip(chosen.nonzero()[0].tolist(), runs, strict=True):
            encoded[at] = data[start * width : stop * width] + ending
    return encoded


def _letters(curves: Curves) -> NDArray[np.bytes_]:
    """Each curve's."""
    runs, counts = curves.runs, curves.counts
    letters = np.full((_COLUMNS, len(runs)), ord("d"), np.uint8)
    is_whole = runs.reduce(np.logical_and, (counts == np.floor(counts)) & (counts >= 0))
    widths = _WHOLE_LIMITS.searchsorted(runs.reduce(np.maximum, counts), "right")
    letters[1:4] = np.where(is_whole, _WHOLE[widths], ord("d"))
    letters[4:7] = np.where(runs.reduce(np.logical_or, curves.spread != 0), ord("f"), ord(_ZEROS))
    letters[7] = ord(_UNKNOWN)
    if curves.gaps is not None:
        below = np.append(curves.thresholds[1:], 0.0)
        below[runs.lasts] = -np.inf
        is_adjacent = curves.gaps == gaps_between(curves.thresholds, below)
        letters[7] = np.where(runs.reduce(np.logical_and, is_adjacent), ord(_ADJACENT), ord("f"))
    return letters.T.copy().view(f"S{_COLUMNS}")[:, 0]
