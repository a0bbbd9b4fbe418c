"""Standing threshold advice: what it is chosen on, and when it is news."""

from dataclasses import replace
from datetime import datetime
from math import isnan

from monitor.config.model import Config, Monitor
from monitor.domain.slices import Slice
from monitor.drift.history import History
from monitor.measures.advice import PRECEDENT_WINDOWS
from monitor.measures.interface import Precedent
from monitor.measures.pooling import pool
from monitor.notify.announce import announce_advice
from monitor.store.database import Transaction
from monitor.store.monitors import Generation, save_generation
from monitor.store.results import load_results
from monitor.store.windows import find_windows, list_windows


def precedents(monitor: Monitor, history: History, start: datetime) -> dict[Slice, Precedent]:
    """Empty unless the monitor gives advice."""
    if not monitor.measures.recommend:
        return {}
    tables = [history.tables[each] for each in history.before(start, PRECEDENT_WINDOWS)]
    advised = {
        slice: value
        for table in reversed(tables)
        for slice, value in zip(table, table.value("advised_threshold").tolist(), strict=True)
        if not isnan(value)
    }
    found = {}
    for slice in {slice for table in tables for slice in table}:
        curves = [table.own_curves[slice] for table in tables if slice in table.own_curves]
        found[slice] = Precedent(pool(curves) if curves else None, advised.get(slice))
    return found


def tell_of_advice(
    db: Transaction, config: Config, monitor: Monitor, generation: Generation, now: datetime
) -> None:
    """Enqueue each advised threshold that differs from the one that receivers last had."""
    told = generation.advised_window
    newest = list_windows(db, generation.id, newest=1) if monitor.measures.recommend else []
    if not newest or newest[0].window.start == told:
        return
    earlier = next(find_windows(db, generation.id, told, told), None) if told else None
    before = load_results(db, earlier.id) if earlier else {}
    start, changes = newest[0].window.start, []
    for slice, result in load_results(db, newest[0].id).items():
        old = before[slice].value("advised_threshold") if slice in before else None
        if (new := result.value("advised_threshold")) not in (None, old):
            window_start = monitor.window.calendar.stamp(start)
            changes.append(
                {
                    "slice": dict(slice),
                    "window_start": window_start,
                    "threshold": new,
                    "previous": old,
                }
            )
    announce_advice(db, config, monitor.name, changes, now)
    save_generation(db, replace(generation, advised_window=start))
