"""Measures a window's rows, and decides what that does to what is stored."""

from dataclasses import replace
from datetime import datetime
from typing import Literal, NamedTuple

from monitor.config.model import Monitor
from monitor.domain.revisions import Revision
from monitor.domain.table import ResultTable
from monitor.drift.history import History
from monitor.measures.window import measure
from monitor.pipeline import revisions
from monitor.pipeline.advice import precedents
from monitor.pipeline.fingerprints import measure_settings
from monitor.pipeline.plan import Step
from monitor.pipeline.read import Rows
from monitor.pipeline.state import MonitorState

Outcome = Literal["evaluated", "revised", "remeasured", "extended", "unchanged", "held", "differs"]
"""`remeasured` and `extended` are of the same rows: with other figures, or only with more.
`differs` is a settled window that stays as it is, because a new measure would be of other rows."""


class Update(NamedTuple):
    outcome: Outcome
    revision: Revision
    """The window's current revision from now on."""
    table: ResultTable | None = None
    """None where the stored results stay."""
    negative_label: str | None = None


def measured(monitor: Monitor, step: Step, rows: Rows, history: History, now: datetime) -> Update:
    batch, settings = rows.batch, measure_settings(monitor)
    earlier = precedents(monitor, history, step.start)
    table = measure(batch, monitor.measures, monitor.overrides, earlier)
    new = Revision(
        step.window,
        read_at=now,
        checked_at=now,
        versions=batch.versions,
        unknown_labels=batch.unknown_labels,
        repeated_ids=batch.repeated_ids,
        unreadable_times=list(batch.unreadable_times),
        settings=settings,
        tried_settings=settings,
        missing_since=rows.missing_since,
    )
    if step.start not in history.revisions:
        return Update("evaluated", new, table, batch.inferred_negative)
    update = _reconciled(monitor, step, history, new, table)
    return update._replace(negative_label=batch.inferred_negative)


def with_update(
    state: MonitorState, history: History, step: Step, update: Update | None
) -> tuple[MonitorState, History]:
    """Both as they are once the read is taken in."""
    if update is None:
        return state, history
    generation, revision = state.generation, update.revision
    stored = state.revisions.get(step.start, revision)
    moved = (stored.held_loss, stored.missing_since) != (revision.held_loss, revision.missing_since)
    # Even if nothing has changed, time has passed, so labels that are missing may be overdue.
    if update.table is not None or moved or step.alerts_at:
        generation = generation.to_judge_from(step.start)
    if update.outcome == "revised" and generation.edited_after and _bears_on_drift(state, step):
        generation = replace(generation, edited_after=min(generation.edited_after, step.start))
    state = replace(
        state,
        generation=replace(
            generation, negative_label=generation.negative_label or update.negative_label
        ),
        revisions={**state.revisions, step.start: revision},
        judging=replace(state.judging, edited_after=generation.edited_after),
    )
    tables = {**history.tables, step.start: update.table} if update.table else history.tables
    return state, History(state.revisions, tables, history.files)


def needs_judging(state: MonitorState, step: Step) -> bool:
    """Whether this window is stored, and it or an earlier one has changed since alerts moved."""
    judge_from = state.generation.judge_from
    return step.start in state.revisions and judge_from is not None and judge_from <= step.start


def _bears_on_drift(state: MonitorState, step: Step) -> bool:
    """Whether the window is as new as the last one in which some open drift alert fired."""
    fired = (alert.window_start for alert in state.judging.open.values() if alert.is_drift)
    return any(start and start <= step.window.middle for start in fired)


def _reconciled(
    monitor: Monitor, step: Step, history: History, new: Revision, table: ResultTable
) -> Update:
    stored, old = history.revisions[step.start], history.tables[step.start]
    kept = replace(stored, tried_settings=new.settings, unreadable_times=new.unreadable_times)
    if step.purpose != "extend":
        kept = replace(
            kept, checked_at=new.checked_at, held_loss=0, missing_since=new.missing_since
        )
    if revisions.has_same_rows(stored, old, new, table):
        if stored.settings == new.settings:
            return Update("unchanged", kept)
        notes = {name: getattr(new, name) for name in ("settings", "versions", "repeated_ids")}
        same = replace(kept, slices=len(table), **notes)
        if revisions.only_adds(stored.settings, new.settings):
            return Update("extended", same, table)
        return Update("remeasured", replace(same, number=stored.number + 1, id=0), table)
    if step.purpose == "extend":
        return Update("differs", kept)

    loss = revisions.share_lost(old, table, monitor.labels)
    eroded = 1 - (1 - stored.eroded) * (1 - loss)
    if step.purpose == "revise":
        is_taken = revisions.is_worth_taking(old, table, loss, eroded)
    else:
        is_taken, eroded = step.purpose == "replace" or loss <= revisions.PURGED, 0.0
    if not is_taken:
        held_loss = max(eroded, loss)
        return Update(
            "held", replace(kept, held_loss=held_loss, missing_since=stored.missing_since)
        )
    # A replica that is catching up would otherwise add a revision every few minutes.
    if step.purpose == "revise" and stored.missing_since and new.missing_since:
        return Update("unchanged", kept)
    return Update("revised", replace(new, number=stored.number + 1, eroded=eroded), table)
