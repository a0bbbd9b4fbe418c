"""What a pass knows of its monitor, as loaded from the store."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from monitor.config.model import Monitor
from monitor.domain.baselines import Baseline, baseline_for
from monitor.domain.curves import Curves
from monitor.domain.metrics import METRICS, family
from monitor.domain.revisions import MeasureSettings, Revision
from monitor.domain.slices import CLASS_COLUMN, Slice
from monitor.domain.table import ResultTable
from monitor.drift.bounds import may_be_bounded
from monitor.drift.daily.reference import LOOK_BACK as DAYS_BACK
from monitor.drift.history import History
from monitor.drift.inputs import LOOK_BACK, DriftInput
from monitor.drift.judge import JudgingState
from monitor.drift.needs import CurveNeed, Need, needs
from monitor.drift.selective import find_cuts
from monitor.measures.pooling import score_regression
from monitor.pipeline.baseline_file import unshared, unshared_warnings
from monitor.pipeline.fingerprints import measure_settings
from monitor.source.spellings import respelt
from monitor.store.alerts import ended_since, last_recoveries, open_alerts
from monitor.store.baselines import load_baselines
from monitor.store.database import Store, Transaction
from monitor.store.monitors import Generation
from monitor.store.previews import previewed_until
from monitor.store.result_tables import load_table
from monitor.store.results import load_curves
from monitor.store.windows import list_windows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MonitorState:
    generation: Generation
    revisions: Mapping[datetime, Revision]
    """Each stored window's current one, by its start."""
    judging: JudgingState
    stored_baselines: tuple[Baseline, ...]
    """As last committed, so that only those that change are written."""

    @property
    def baseline(self) -> Baseline:
        """The newest version."""
        return self.judging.baselines[-1]


def load_state(db: Transaction, monitor: Monitor, generation: Generation) -> MonitorState:
    """Slices come back with their columns in the order that the config has now."""
    columns = monitor.slice_columns
    baselines = tuple(each.in_order(columns) for each in load_baselines(db, generation.id))
    alerts = [replace(a, slice=a.slice.in_order(columns)) for a in open_alerts(db, monitor.name)]
    revisions = {each.window.start: each for each in list_windows(db, generation.id)}
    # An older recovery lies before every window that can still be evidence or be read again.
    recent = list(revisions)[-LOOK_BACK:]
    since = min(recent, default=generation.first_row_at) - monitor.labels.revise_for
    ended = ended_since(db, monitor.name, since - DAYS_BACK)
    recovered = last_recoveries(ended, monitor.window.calendar, since)
    judging = JudgingState(
        baselines,
        generation.first_row_at,
        {alert.key: alert for alert in alerts},
        generation.edited_after,
        recovered={(slice.in_order(columns), name): at for (slice, name), at in recovered.items()},
        breaks=tuple(alert for alert in (*ended, *alerts) if alert.is_daily),
        previewed=previewed_until(db, monitor),
    )
    return MonitorState(generation, revisions, judging, baselines)


class TableCache:
    """Loads the results that each step needs, and keeps no others in memory."""

    def __init__(self, monitor: Monitor, store: Store) -> None:
        self._monitor, self._store = monitor, store
        self._settings = measure_settings(monitor)
        self._tables: dict[datetime, tuple[Need, ResultTable]] = {}
        self._files: dict[int, ResultTable] = {}
        self._named: set[Slice] = set()
        by = monitor.slice_by
        levels = {frozenset(each) for each in ((), *((name,) for name in by), *monitor.crossed)}
        self._levels = levels | {each | {CLASS_COLUMN} for each in levels if CLASS_COLUMN not in by}

    def history(self, state: MonitorState, newest: datetime, now: datetime) -> History:
        """What it takes to measure and judge the window with this start."""
        baseline = baseline_for(state.judging.baselines, newest)
        needed = needs(self._monitor, History(state.revisions, {}), baseline, newest, now)
        if newest in state.revisions:
            needed[newest] = Need(curves=CurveNeed.ALL)
        kept, self._tables = self._tables, {}
        for start, need in needed.items():
            loaded, table = kept.get(start, (None, None))
            if not (loaded and table is not None and loaded.meets(need)):
                revision = state.revisions[start]
                loaded, table = need, self._load(revision.id, need, revision.settings)
            elif need.curves < loaded.curves == CurveNeed.ALL:
                loaded, table = loaded._replace(curves=CurveNeed.BROAD), table.without_curves()
            self._tables[start] = loaded, table
        if (file := baseline.file_revision) and file not in self._files:
            self._files[file] = self._load(file, Need(curves=CurveNeed.ALL), baseline.file_settings)
        tables = {start: table for start, (_, table) in self._tables.items()}
        return self.with_files(History(state.revisions, tables))

    def with_files(self, history: History) -> History:
        """With the baseline files' slices spelt as the history's windows spell them."""
        live = _slices_in(history) if self._files else []
        files = {
            revision: replace(table, slices=respelt(table.slices, live))
            for revision, table in self._files.items()
        }
        return replace(history, files=files)

    def for_judging(
        self, history: History, state: MonitorState, newest: datetime, now: datetime
    ) -> History:
        """With every curve, if the newest window has lost the top of its ranking."""
        baseline = baseline_for(state.judging.baselines, newest)
        if baseline.file_revision:
            history = self.with_files(history)
            self._name_unshared(self._files[baseline.file_revision], history)
        if not find_cuts(DriftInput(self._monitor, history, baseline, newest, now), newest):
            return history
        for start, (loaded, _) in self._tables.items():
            if loaded.curves != CurveNeed.ALL:
                need, revision = loaded._replace(curves=CurveNeed.ALL), state.revisions[start]
                self._tables[start] = need, self._load(revision.id, need, revision.settings)
        tables = {start: table for start, (_, table) in self._tables.items()}
        return replace(history, tables=tables | {newest: history.tables[newest]})

    def keep(self, start: datetime, table: ResultTable | None) -> None:
        """Take a window's table as it has just been committed. None if that is not at hand."""
        if table is not None:
            self._tables[start] = Need(curves=CurveNeed.ALL), table

    def _name_unshared(self, file: ResultTable, history: History) -> None:
        """Each slice once in a pass."""
        found = unshared(file.slices, _slices_in(history))
        spare, absent = ([each for each in side if each not in self._named] for side in found)
        self._named.update(spare, absent)
        for warning in unshared_warnings(spare, absent):
            log.warning("%s: %s", self._monitor.name, warning)

    def _load(self, revision_id: int, need: Need, settings: MeasureSettings) -> ResultTable:
        """Less the slices and figures that the config no longer has, or now means otherwise."""

        def is_kept(metric: str) -> bool:
            is_read = need.curves == CurveNeed.ALL or may_be_bounded(self._monitor, metric)
            return is_read and self._means_the_same(metric, settings)

        with self._store.read() as db:
            table = load_table(db, revision_id, need.slices, self._levels, is_kept)
            wanted: Collection[Slice] | None = need.slices
            if need.curves == CurveNeed.BROAD:
                wanted = [table.slices[row] for row in table.broad_rows]
            curves = load_curves(db, revision_id, wanted) if need.curves else {}
        table = replace(table, curves=[curves.get(each, {}) for each in table])
        # Format 0001 did not keep these.
        rows = np.flatnonzero(np.isnan(table.mean_score)).tolist() if curves else []
        if own := {row: curve for row in rows if (curve := table.curves[row].get(""))}:
            regression = score_regression(Curves.of([*own.values()]))
            table.mean_score[[*own]], table.score_slope[[*own]] = regression
        return table

    def _means_the_same(self, metric: str, settings: MeasureSettings) -> bool:
        nature = METRICS[family(metric)]
        # A member of a family, such as `precision_at_k:50`, has its setting in its name.
        keys = [] if nature.parameter else [nature.needs or ""]
        if nature.at_threshold or nature.needs == "threshold":
            keys += ["threshold", "overrides"]
        return all(settings.get(key) == self._settings.get(key) for key in keys)


def _slices_in(history: History) -> list[Slice]:
    return list({each for table in history.tables.values() for each in table})
