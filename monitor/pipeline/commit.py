"""Stores all that one step changed, in one transaction."""

import logging
from dataclasses import replace

from monitor.config.model import Monitor
from monitor.domain.events import Author
from monitor.domain.revisions import Revision
from monitor.domain.slices import OVERALL
from monitor.drift.judge import Judgement
from monitor.measures.comparisons import compared_metrics
from monitor.pipeline.plan import Step
from monitor.pipeline.state import MonitorState
from monitor.pipeline.update import Update
from monitor.store.alerts import save_alerts
from monitor.store.baselines import save_baseline
from monitor.store.database import Transaction
from monitor.store.leases import Lease
from monitor.store.monitors import save_generation
from monitor.store.result_rows import replace_results, save_figures
from monitor.store.verdicts import save_verdicts
from monitor.store.windows import append_revision, update_revision

log = logging.getLogger(__name__)

_LOGGED = {
    "evaluated": "evaluated {window}: {rows:,} rows",
    "revised": "revised {window}: {labelled:,} rows labelled",
    "held": "kept {window} as stored: the source has lost some of its rows or labels",
    "differs": "kept {window} as stored, without the new measures: the source no longer has the "
    "same rows. `rocwatch recompute` takes them as they are now",
}


def commit(
    lease: Lease,
    monitor: Monitor,
    state: MonitorState,
    step: Step,
    update: Update | None,
    judgement: Judgement | None,
) -> MonitorState:
    if not (update or judgement):
        return state
    generation, revision = state.generation, state.revisions[step.start]
    judging = judgement.state if judgement else state.judging
    if judgement:
        reasons = {verdict.reason for verdict in judgement.verdicts.get(OVERALL, {}).values()}
        revision = replace(revision, awaits_labels="labels_pending" in reasons)
        generation = replace(generation, judge_from=None) if step.alerts_at else generation
    if step.alerts_at:
        lease = lease.acting_for(Author(as_of=step.alerts_at))
    with lease.write() as db:
        revision = _save_window(db, monitor, generation.id, revision, update, judgement)
        for baseline in judging.baselines:
            if not any(baseline is each for each in state.stored_baselines):
                save_baseline(db, generation.id, baseline)
        save_alerts(db, judgement.alerts if judgement else ())
        save_generation(db, generation)
    if update:
        _log(monitor, update)
    revisions = {**state.revisions, step.start: revision}
    return MonitorState(generation, revisions, judging, judging.baselines)


def _save_window(
    db: Transaction,
    monitor: Monitor,
    generation_id: int,
    revision: Revision,
    update: Update | None,
    judgement: Judgement | None,
) -> Revision:
    if judgement and not revision.id:
        revision = append_revision(db, generation_id, revision, judgement.table)
    else:
        update_revision(db, generation_id, revision)
        if judgement and update and update.table:
            replace_results(db, revision.id, judgement.table)
        elif judgement and (metrics := compared_metrics(monitor.measures)):
            save_figures(db, revision.id, judgement.table, metrics)
    if judgement:
        save_verdicts(db, revision.id, judgement.verdicts)
    return revision


def _log(monitor: Monitor, update: Update) -> None:
    window, table = monitor.window.calendar.describe(update.revision.window.start), update.table
    counts = {"rows": table.rows[0], "labelled": table.labelled[0]} if table else {}
    if message := _LOGGED.get(update.outcome):
        level = logging.WARNING if update.outcome == "differs" else logging.INFO
        log.log(level, "%s: %s", monitor.name, message.format(window=window, **counts))
    if table and (unknown := update.revision.unknown_labels):
        log.info("%s: %s has labels in neither class, left out: %s", monitor.name, window, unknown)
