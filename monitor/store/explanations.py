"""Explains a drop from what is stored: binned rows where there are some, and else the curves."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple

from monitor.config.model import Monitor
from monitor.domain.baselines import Baseline, baseline_for
from monitor.domain.binned import BinnedRows
from monitor.domain.results import Result
from monitor.domain.revisions import Revision
from monitor.domain.slices import CLASS_COLUMN, OVERALL, Slice
from monitor.domain.table import ResultTable
from monitor.domain.verdicts import Verdict
from monitor.drift.bounds import is_configured
from monitor.drift.causes.places import NO_PLACE, Explanation, Place
from monitor.drift.causes.search import SPANS, Found, find_places, has_dropped
from monitor.drift.echoes import finest_levels
from monitor.drift.expected import is_expected
from monitor.errors import InputError
from monitor.measures.binning import bin_curves
from monitor.source.spellings import respelt
from monitor.store.baselines import load_baselines
from monitor.store.binned_rows import load_binned
from monitor.store.database import Transaction
from monitor.store.monitors import load_status
from monitor.store.results import load_curves, load_results
from monitor.store.verdicts import load_verdicts
from monitor.store.windows import list_windows

BASELINE_WINDOWS = 12
"""Of a longer baseline, only the newest windows are used."""
_MOST_NAMED = 10


class NotStored(InputError):
    """The store has no such window or slice."""


class _Search(NamedTuple):
    recent: list[BinnedRows]
    baseline: list[BinnedRows]


class Explainer:
    """Loads each window once, however many slices are explained."""

    def __init__(
        self,
        db: Transaction,
        monitor: Monitor,
        generation_id: int,
        revisions: Mapping[datetime, Revision],
        baselines: Sequence[Baseline],
        unsaved: Mapping[int, ResultTable] = {},
    ) -> None:
        """`unsaved` are results, by their revision's id, that the store does not have yet."""
        self._db, self._monitor, self._unsaved = db, monitor, unsaved
        self._revisions, self._baselines = revisions, baselines
        self._binned = cache(lambda start: load_binned(db, generation_id, start))
        self._levels, self._cells = cache(self._load_levels), cache(self._bin_cells)

    def explain(self, start: datetime, slice: Slice, lasting: int) -> Explanation:
        """The drop in that window. `lasting` is the span of the verdict that found it, or 1."""
        baseline = baseline_for(self._baselines, start)
        earlier = sorted(
            each
            for each in self._revisions
            if each < start and not is_expected(self._monitor, each, "roc_auc")
        )
        # A cross that is not measured has no baseline windows of its own.
        judged = slice if is_configured(self._monitor, slice) else OVERALL
        members = [each for each in baseline.windows_of(judged) if each in earlier]
        if not members and baseline.rule.rolling:
            members = earlier[-baseline.size :]
        members = [] if baseline.file_revision else members[-BASELINE_WINDOWS:]
        if not (members or baseline.file_revision):
            return Explanation(why_none="It has no earlier baseline to be compared with.")
        since = [each for each in earlier if not members or each > members[-1]]
        recent = [start, *since[::-1]][: SPANS[-1]]

        searches = self._of_samples(recent, members, slice)
        found = [each for search in searches for each in find_places(*search, lasting)]
        # A small slice has few of a sample's rows, but its curves come from all of its own.
        if not searches or (slice and not found and searches[0].recent[0].counts.max() > 1):
            ids = [self._revisions[each].id for each in members] or [baseline.file_revision or 0]
            more = self._of_curves([self._revisions[each].id for each in recent], ids, slice)
            found = [each for search in more for each in find_places(*search, lasting)]
            searches += more
        columns = list(dict.fromkeys(name for now, _ in searches for name in now[0].columns))
        gaps = self._gaps(columns, slice, baseline)
        if found:
            return Explanation(_ranked(found), "", gaps, columns)
        if not searches:
            why = (
                "There is nothing to search. That takes columns.features, or a further slice "
                "column whose curves are still stored, and rows of both classes."
            )
        elif any(has_dropped(now[0], before) for now, before in searches):
            why = NO_PLACE
        else:
            why = (
                "ROC-AUC has not clearly fallen since the baseline, so there is no drop to explain."
            )
        return Explanation((), why, gaps, columns)

    def _of_samples(
        self, recent: Sequence[datetime], members: Sequence[datetime], slice: Slice
    ) -> list[_Search]:
        own = self._monitor.columns
        if not own.features:
            return []
        names = [*self._monitor.slice_by, *filter(None, [own.version]), *own.features]
        now, before = ([*map(self._binned, each)] for each in (recent, members))
        return _comparable(now, before, slice, names)

    def _of_curves(
        self, recent: Sequence[int], members: Sequence[int], slice: Slice
    ) -> list[_Search]:
        """Windows go by the ids of their revisions."""
        if set(self._monitor.slice_by) <= set(slice.columns):
            return []
        # After an edit of the slices, a baseline whose rows are gone has only the old levels.
        shared = self._levels(recent[0]).keys() & set().union(*map(self._levels, members))
        searches = []
        for level in finest_levels(shared):
            now, before = ([self._cells(at, level) for at in ids] for ids in (recent, members))
            searches += _comparable(now, before, slice, self._monitor.slice_by)
        return searches

    def _bin_cells(self, revision_id: int, level: frozenset[str]) -> BinnedRows | None:
        cells = self._levels(revision_id).get(level)
        return bin_curves(cells) if cells else None

    def _load_levels(self, revision_id: int) -> dict[frozenset[str], list[Result]]:
        """The slices of each level that have a curve."""
        if revision_id in self._unsaved:
            results = self._unsaved[revision_id].results()
        else:
            curves = load_curves(self._db, revision_id)
            stored = load_results(self._db, revision_id).values()
            results = [replace(each, curves=curves.get(each.slice, {})) for each in stored]
        if all(each.id != revision_id for each in self._revisions.values()):
            # A baseline file, whose own spelling of a value would pass for another value.
            newest = self._levels(self._revisions[max(self._revisions)].id).values()
            live = [each.slice for level in newest for each in level]
            slices = respelt([each.slice for each in results], live)
            results = [replace(each, slice=own) for each, own in zip(results, slices, strict=True)]
        levels: dict[frozenset[str], list[Result]] = {}
        for result in results:
            if (curve := result.curves.get("")) and curve.positives + curve.negatives:
                levels.setdefault(frozenset(result.slice.columns), []).append(result)
        return levels

    def _gaps(self, searched: Sequence[str], slice: Slice, baseline: Baseline) -> list[str]:
        features = self._monitor.columns.features
        left_out = [name for name in features if name not in {*searched, *slice.columns}]
        if not left_out:
            return []
        why = (
            "this window or its baseline has no stored rows with them. `rocwatch run` reads those "
            "if the source still has them; if not, `rocwatch rebaseline` starts a new baseline"
        )
        if isinstance(self._monitor.columns.score, dict):
            why = "a multiclass monitor keeps no rows"
        elif baseline.file_revision:
            why = "a baseline file keeps no rows. `rocwatch evaluate --feature` compares two files"
        more = f" and {len(left_out) - _MOST_NAMED} more" if len(left_out) > _MOST_NAMED else ""
        return [f"Features not searched ({', '.join(left_out[:_MOST_NAMED])}{more}): {why}."]


def _ranked(found: Sequence[Found]) -> list[Place]:
    """Best first, and each once: two crosses that share a column both find a place in it."""
    places: dict[frozenset[tuple[str, str]], Place] = {}
    for each in sorted(found, key=lambda each: -each.score):
        places.setdefault(frozenset(each.place.where.items()), each.place)
    return list(places.values())


def _comparable(
    recent: Sequence[BinnedRows | None],
    baseline: Sequence[BinnedRows | None],
    slice: Slice,
    names: Sequence[str],
) -> list[_Search]:
    """The slice in the windows that have the most of those columns, with just the shared ones."""

    def usable(windows: Sequence[BinnedRows | None]) -> list[BinnedRows]:
        own = (each.within(slice) for each in windows if each and each.can_tell(slice))
        return [each for each in own if each.has_both_classes]

    newest, before = usable(recent[:1]), usable(baseline)
    if not (newest and before):
        return []
    own = [name for name in names if name in newest[0].columns]
    shared = max(([name for name in own if name in each.columns] for each in before), key=len)

    def cut(windows: Sequence[BinnedRows]) -> list[BinnedRows]:
        return [
            replace(each, columns={name: each.columns[name] for name in shared})
            for each in windows
            if each.columns.keys() >= set(shared)
        ]

    return [_Search(cut(newest + usable(recent[1:])), cut(before))] if shared else []


def explain_records(
    db: Transaction, monitors: Sequence[Monitor], day: date | None, values: Mapping[str, str | None]
) -> tuple[list[dict[str, Any]], list[str]]:
    """The records that the command and the API give, and what a person should know beside them.

    Of several monitors, one that the question does not fit is passed over with a note.
    """
    records, notes, faults = [], [], []
    for monitor in monitors:
        try:
            revision, slice, explanation = _explain_stored(db, monitor, day, values)
        except InputError as fault:
            faults.append(fault)
            continue
        calendar, window = monitor.window.calendar, revision.window
        heading = {
            "monitor": monitor.name,
            "window_start": calendar.stamp(window.start),
            "window_end": calendar.stamp(window.end),
            "slice": dict(slice),
        }
        records += [heading | place.record() for place in explanation.places]
        said = filter(None, [explanation.why_none, *explanation.gaps])
        notes += [f"{monitor.name}, {calendar.describe(window.start)}, {slice}: {s}" for s in said]
    if faults and len(faults) == len(monitors):
        raise faults[0]
    return records, [*notes, *map(str, faults)]


def _explain_stored(
    db: Transaction, monitor: Monitor, day: date | None, values: Mapping[str, str | None]
) -> tuple[Revision, Slice, Explanation]:
    columns, calendar = monitor.slice_columns, monitor.window.calendar
    if not monitor.columns.label:
        raise InputError(f"{monitor.name} has no columns.label, so it has no ROC-AUC to explain.")
    for name in values.keys() - set(columns):
        known = f"It has: {', '.join(columns)}." if columns else "It has none."
        raise NotStored(f"{monitor.name} has no slice column {name!r}. {known}")
    if isinstance(monitor.columns.score, dict) and CLASS_COLUMN not in values:
        raise InputError(
            f"{monitor.name} is multiclass, so a drop is explained for one class at a time: "
            f"give the slice {CLASS_COLUMN}={next(iter(monitor.columns.score))} or another."
        )
    slice = Slice((name, values[name]) for name in columns if name in values)
    generation_id = load_status(db, monitor.name).generation_id
    revisions = {each.window.start: each for each in list_windows(db, generation_id)}
    if generation_id is None or not revisions:
        raise NotStored(f"{monitor.name} has no results yet. `rocwatch run` evaluates what is due.")

    def verdict(revision: Revision, of: Slice) -> Verdict:
        found = load_verdicts(db, revision.id, [of]).get(of, {})
        return found.get("roc_auc", Verdict("undecided"))

    newest_first = list(revisions.values())[::-1]
    if day is None:
        judged = (each for each in newest_first if verdict(each, OVERALL).state != "undecided")
        revision = next(judged, newest_first[0])
    else:
        begun = (each for each in newest_first if calendar.local(each.window.start).date() <= day)
        revision = next(begun, newest_first[0])
        first, after = (calendar.local(at).date() for at in astuple(revision.window))
        if not first <= day < after:
            raise NotStored(f"{monitor.name} has no stored {calendar.period} that holds {day}.")
    parts = [Slice([pair]) for pair in slice]
    if len(load_results(db, revision.id, parts)) < len(parts):
        window = calendar.describe(revision.window.start)
        raise NotStored(f"{monitor.name} has no rows of {slice} in {window}.")
    baselines = [each.in_order(columns) for each in load_baselines(db, generation_id)]
    explainer = Explainer(db, monitor, generation_id, revisions, baselines)
    own = verdict(revision, slice)
    lasting = own.span if own.state == "firing" else 1
    return revision, slice, explainer.explain(revision.window.start, slice, lasting)
