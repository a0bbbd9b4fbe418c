"""What a pass asks of the place where a monitor's rows are."""

from collections.abc import Sequence
from datetime import datetime
from typing import Protocol

from monitor.domain.batch import Batch
from monitor.domain.binned import ClassRates, LabelledSample
from monitor.domain.sample import Sample
from monitor.domain.windows import Window
from monitor.errors import SourceUnavailable


class Changed(SourceUnavailable):
    """A file was written while it was read without locks, so the rows may be wrong."""


class Source(Protocol):
    """One monitor's rows, for the length of one pass. All times are in UTC.

    A call raises SourceUnavailable if the rows are out of reach, and InputError if the config or
    the data is wrong.
    """

    def probe(self) -> None:
        """Raise unless the monitor's columns could be read now. It reads no row."""

    def first_time(self) -> datetime | None:
        """The time of the earliest row, or None if there is no row."""

    def last_time(self, period: Window) -> datetime | None:
        """The time of the newest row in a period, or None if it has no row.

        A row that has only a date counts as the last instant of that date.
        """

    def expect(self, windows: Sequence[Window]) -> None:
        """Says which windows will be read next, in order, so that small ones can share a scan."""

    def read(self, window: Window, negative: str | None = None) -> Batch:
        """The window's rows. `negative` is an earlier window's `inferred_negative`, which holds."""

    def sample(self, period: Window, wanted: int, expected: float) -> Sample:
        """All the rows of some whole days, or about `wanted` of them, with their features.

        `expected` is a guess at how many there are.
        """

    def labelled_sample(
        self, window: Window, rates: ClassRates, most: int, negative: str | None = None
    ) -> LabelledSample:
        """A binary monitor's labelled rows, with their features, each drawn at its class's rate.

        It raises InputError if that gives over `most` rows. `negative` is as for `read`.
        """

    def missing_index(self) -> str | None:
        """The CREATE INDEX statement, if the source is a table with no index on its time column."""

    def cancel(self) -> None:
        """Ends the running call at once, and fails every later one. Safe from any thread."""
