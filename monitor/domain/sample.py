"""Some of a period's rows, with their features. It is never stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.domain.batch import Floats

SEED = 1_618_033_988
"""For drawing rows. With a usual seed, the draws would be those that made a test table's labels."""

Rows = NDArray[np.bool_] | NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Column:
    """A value for each row: a number, a text, both if the text spells a number, or neither.

    So no column has a type that it could change.
    """

    numbers: Floats
    """Finite, or NaN."""
    codes: NDArray[np.int32]
    """Each row's position in `texts`, or -1."""
    texts: Sequence[str] = ()

    @staticmethod
    def of_numbers(numbers: Floats) -> "Column":
        return Column(numbers, np.full(len(numbers), -1, np.int32))

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> "Column":
        return Column(self.numbers[rows], self.codes[rows], self.texts)

    @property
    def is_missing(self) -> NDArray[np.bool_]:
        missing: NDArray[np.bool_] = np.isnan(self.numbers) & (self.codes < 0)
        return missing

    def commonest(self, most: int) -> tuple[dict[str, int], int]:
        """Those values with their rows, commonest first, and the number of distinct values.

        A value that only one row holds is left out, since it may name a person.
        """
        is_text = self.codes >= 0
        codes, text_rows = np.unique(self.codes[is_text], return_counts=True)
        numbers = self.numbers[~is_text]
        numbers, number_rows = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
        rows = np.concatenate([text_rows, number_rows])
        least = max(2, np.sort(rows)[-most - 1] + 1 if len(rows) > most else 0)
        found = [
            (
                self.texts[codes[at]] if at < len(codes) else spelt(numbers[at - len(codes)]),
                rows[at],
            )
            for at in np.flatnonzero(rows >= least).tolist()
        ]
        found.sort(key=lambda each: (-each[1], each[0]))
        return {value: int(count) for value, count in found}, len(rows)

    def holds(self, value: str | None) -> NDArray[np.bool_]:
        """The rows with a value as `commonest` names it. None is a missing one."""
        if value is None:
            return self.is_missing
        rows: NDArray[np.bool_] = np.zeros(len(self), bool)
        if value in self.texts:
            rows |= self.codes == self.texts.index(value)
        if (number := number_in(value)) == number and spelt(number) == value:
            rows |= (self.codes < 0) & (self.numbers == number)
        return rows


@dataclass(frozen=True, eq=False)
class Sample:
    """Aligned arrays. Columns have the names that the config gives them."""

    scores: Floats
    """NaN where there is no finite score. In a multiclass monitor, the first class's."""
    weights: Floats
    """How many of the source's rows each one stands for."""
    days: NDArray[np.int64]
    """The local day within the period, from 0."""
    keys: dict[str, Column] = field(default_factory=dict)
    """The slice columns and the version, as text."""
    features: dict[str, Column] = field(default_factory=dict)
    """Those that the source has."""

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, rows: Rows) -> "Sample":
        return replace(
            self,
            scores=self.scores[rows],
            weights=self.weights[rows],
            days=self.days[rows],
            keys={name: column.take(rows) for name, column in self.keys.items()},
            features={name: column.take(rows) for name, column in self.features.items()},
        )


def spelt(number: Any) -> str:
    return repr(float(number) + 0.0).removesuffix(".0")


def number_in(text: str) -> float:
    """NaN unless it spells a finite number."""
    try:
        number = float(text)
    except ValueError:
        return np.nan
    return number if abs(number) < np.inf else np.nan
