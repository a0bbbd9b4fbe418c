"""The windows that judging looks back on."""

from bisect import bisect_left, insort
from collections.abc import Collection, Mapping
from datetime import datetime

from monitor.domain.curves import Curve
from monitor.domain.results import Result, Revision
from monitor.domain.slices import Slice
from monitor.store.database import Store
from monitor.store.results import load_curves, load_results
from monitor.store.windows import StoredWindow, list_windows, load_revision

Curves = Mapping[Slice, Mapping[str, Curve]]


class History:
    """The current revision of each window, in memory."""

    def __init__(self) -> None:
        self.starts: list[datetime] = []
        self._loaded: dict[datetime, Revision] = {}

    def add(self, revision: Revision) -> None:
        start = revision.window.start
        if start not in self._loaded and start not in self.starts:
            insort(self.starts, start)
        self._loaded[start] = revision

    def since(self, start: datetime) -> list[datetime]:
        return self.starts[bisect_left(self.starts, start) :]

    def before(self, start: datetime, count: int) -> list[datetime]:
        """Newest first."""
        end = bisect_left(self.starts, start)
        return self.starts[max(end - count, 0) : end][::-1]

    def revision(self, start: datetime) -> Revision:
        return self._loaded[start]

    def results(self, start: datetime, wanted: Collection[Slice]) -> Mapping[Slice, Result]:
        """At least those of the wanted slices that the window has."""
        return self.revision(start).results

    def curves(self, start: datetime) -> Curves:
        results = self.revision(start).results
        return {slice: result.curves for slice, result in results.items() if result.curves}


class StoredHistory(History):
    """The same, loaded from the store as needed. Only what is in use stays in memory."""

    def __init__(self, store: Store, generation_id: int) -> None:
        super().__init__()
        self._store = store
        with store.read() as db:
            listed = list_windows(db, generation_id)
        self.stored: dict[datetime, StoredWindow] = {item.window.start: item for item in listed}
        self.starts = list(self.stored)
        self._used: set[datetime] = set()

    def revision(self, start: datetime) -> Revision:
        self._used.add(start)
        if start not in self._loaded:
            with self._store.read() as db:
                self._loaded[start] = load_revision(db, self.stored[start])
        return self._loaded[start]

    def results(self, start: datetime, wanted: Collection[Slice]) -> Mapping[Slice, Result]:
        # Slices that came later have baselines scattered over history: load no more than them.
        if start in self._loaded or 2 * len(wanted) > self.stored[start].slices:
            return self.revision(start).results
        with self._store.read() as db:
            return load_results(db, self.stored[start].revision_id, wanted)

    def curves(self, start: datetime) -> Curves:
        if (
            start in self._loaded and self._loaded[start].overall.curves
        ) or start not in self.stored:
            return super().curves(start)
        with self._store.read() as db:
            return load_curves(db, self.stored[start].revision_id)

    def forget_unused(self) -> None:
        """Drop the windows that nothing has asked for since the last call."""
        self._loaded = {start: item for start, item in self._loaded.items() if start in self._used}
        self._used = set()
