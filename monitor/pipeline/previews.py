"""Gives a window its label-free figures as soon as it closes, and judges those."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from monitor.config.data import ROWS_DELAY
from monitor.config.measures import Measures
from monitor.config.model import Monitor
from monitor.domain.revisions import Revision
from monitor.domain.table import ResultTable
from monitor.domain.windows import Window
from monitor.drift.history import History
from monitor.drift.judge import judge_preview
from monitor.measures.window import measure
from monitor.pipeline import schedule
from monitor.pipeline.fingerprints import digest, measure_settings
from monitor.pipeline.job import Pass
from monitor.pipeline.plan import Step
from monitor.pipeline.read import Reader
from monitor.pipeline.state import MonitorState, TableCache
from monitor.source.labels import IGNORE_LABELS
from monitor.store.alerts import save_alerts
from monitor.store.previews import Preview, delete_overtaken, load_previews, save_preview

_PAUSE = timedelta(hours=6)
"""The least between reads of a window whose last days are awaited."""


def preview_windows(
    job: Pass,
    reader: Reader,
    cache: TableCache,
    state: MonitorState,
    previewed: Callable[[Window, MonitorState], None],
) -> None:
    """`previewed` hears of each window that is judged, with the state after it."""
    monitor, now, generation = job.monitor, job.now, state.generation
    if not monitor.has_previews:
        return
    with job.lease.store.read() as db:
        stored = {p.revision.window: p for p in load_previews(db, monitor, generation.id)}
    closed = schedule.awaiting_labels(monitor, generation.first_row_at, now)
    wanted = [each for each in closed if each.start not in state.revisions and job.reread is None]
    unread = [each for each in wanted if _is_due(monitor, stored.get(each), now)]
    judged_with = _fingerprint(state)
    stale = [window for window, each in stored.items() if each.judged_with != judged_with]
    if reader.reads:
        with job.lease.write() as db:
            delete_overtaken(db, generation.id)
    if not (unread or stale):
        return
    job.source.expect(unread)
    # From here on the previews stand among the windows, as evidence for those after them.
    known = {window.start: each.revision for window, each in stored.items()}
    state = replace(state, revisions={**state.revisions, **known})
    for window in sorted(each for each in {*stored, *unread} if each >= min([*unread, *stale])):
        start, read = window.start, None
        history = cache.history(state, start, now)
        with reader.surviving():
            read = _read(job, reader, state, window, history) if window in unread else None
        if read:
            revisions, tables = {**state.revisions, start: read[0]}, {start: read[1]}
            history = cache.with_files(History(revisions, {**history.tables, **tables}))
        elif start not in state.revisions:
            continue
        found = judge_preview(monitor, history, state.judging, start, now)
        preview = Preview(history.revisions[start], judged_with)
        with job.lease.write() as db:
            saved = save_preview(db, generation.id, preview, found.table, found.verdicts)
            save_alerts(db, found.alerts)
        state = replace(state, revisions={**state.revisions, start: saved}, judging=found.state)
        cache.keep(start, found.table)
        previewed(window, state)


def _is_due(monitor: Monitor, stored: Preview | None, now: datetime) -> bool:
    if stored is None or stored.revision.settings != measure_settings(monitor):
        return True
    revision = stored.revision
    waited = revision.read_at - revision.window.end - ROWS_DELAY
    pause = max(_PAUSE, waited / 4, monitor.source.probe_every or _PAUSE)
    return revision.missing_since is not None and now - revision.read_at >= pause


def _fingerprint(state: MonitorState) -> str:
    generation = state.generation
    baselines = [
        [each.version, each.file_revision, [state.revisions[start].id for start in each.windows]]
        for each in state.judging.baselines
    ]
    return digest([generation.judged_with, generation.measured_with, baselines])


def _read(
    job: Pass, reader: Reader, state: MonitorState, window: Window, history: History
) -> tuple[Revision, ResultTable] | None:
    monitor, now = job.monitor, job.now
    blind = replace(state, generation=replace(state.generation, negative_label=IGNORE_LABELS))
    if not (rows := reader.read(Step(window, "evaluate", now), blind, history)):
        return None
    revision = Revision(
        window,
        now,
        now,
        versions=rows.batch.versions,
        settings=measure_settings(monitor),
        missing_since=rows.missing_since if rows.batch.rows else window.start,
    )
    measures = Measures(threshold=monitor.measures.threshold)
    return revision, measure(rows.batch, measures, monitor.overrides)
