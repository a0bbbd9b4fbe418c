"""One window's batch to a result for every slice."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from monitor import limits
from monitor.config.judging import Override
from monitor.config.measures import Measures
from monitor.domain.batch import Batch
from monitor.domain.results import Result
from monitor.domain.slices import CLASS_COLUMN, OVERALL, Slice, spell
from monitor.domain.table import ResultTable
from monitor.errors import InputError
from monitor.measures.binary import Measurer
from monitor.measures.curves import EVERY_POINT
from monitor.measures.interface import Precedent, WindowInput
from monitor.measures.members import Members, members_of
from monitor.measures.multiclass import against_the_rest, averages
from monitor.measures.rankings import in_lots

# NumPy frees the interpreter while it sorts. On small slices, threads only queue for it.
_THREADED_BATCH = 500_000
_THREADED_SLICE = 5_000


def measure(
    batch: Batch,
    measures: Measures,
    overrides: Sequence[Override] = (),
    precedents: Mapping[Slice, Precedent] = {},
) -> ResultTable:
    """Every slice's result, in the order of `Slice.sort_key`. Overall is always there.

    The batch is left as it is, and the order of its groups and rows changes no digit.
    """
    groups = sorted(batch.groups, key=lambda group: repr((group.cell, group.label, group.version)))
    batch = replace(batch, groups=groups)
    of_ranks = Measures(at_prevalence=measures.at_prevalence, max_fpr=measures.max_fpr)
    versions = {}
    for name, own in _by_version(batch).items():
        table = _table(own, of_ranks, (), {})
        versions[name] = replace(table, curves=[{} for _ in table])
    return replace(_table(batch, measures, overrides, precedents), versions=versions)


def _by_version(batch: Batch) -> dict[str, Batch]:
    """The largest versions' own batches. Empty unless there are several that hold most rows."""
    if len({group.version for group in batch.groups}) < 2:
        return {}
    rows = Counter[str | None]()
    for group in batch.groups:
        rows[group.version] += group.rows
    largest = dict(
        sorted(rows.items(), key=lambda each: (-each[1], spell(each[0])))[: limits.VERSIONS]
    )
    if sum(largest.values()) < rows.total() / 2:
        return {}
    return {
        spell(version): replace(
            batch,
            groups=[
                replace(group, others=group.others if batch.classes else {})
                for group in batch.groups
                if group.version == version
            ],
            excluded={},
        )
        for version in sorted(largest, key=spell)
    }


def _table(
    batch: Batch,
    measures: Measures,
    overrides: Sequence[Override],
    precedents: Mapping[Slice, Precedent],
) -> ResultTable:
    members = members_of(batch)
    if not batch.classes:
        window = WindowInput(batch, measures, overrides, precedents, OVERALL)
        return _by_lot(members, Measurer(window).table)
    _check_classes(batch, len(members))
    by_class, results = {}, []
    for name in batch.classes:
        binary, suffix = against_the_rest(batch, name), Slice([(CLASS_COLUMN, name)])
        measurer = Measurer(WindowInput(binary, measures, overrides, precedents, suffix))
        own = _by_lot(members_of(binary), measurer.table).results()
        by_class[name] = {each.slice: result for each, result in zip(members, own, strict=True)}
        results += own

    def averaged(each: Members) -> Result:
        parts = {name: own[each.slice] for name, own in by_class.items()}
        some, figures = parts[batch.classes[0]], averages(each.groups, parts)
        # Each labelled row is a positive of one class.
        counts = some.rows, some.labelled, some.labelled
        return Result(each.slice, *counts, figures, some.pending, some.excluded)

    results += _by_lot(members, lambda lot: ResultTable.of(map(averaged, lot))).results()
    return ResultTable.of(sorted(results, key=lambda result: result.slice.sort_key()))


def _by_lot(
    members: list[Members], table_of: Callable[[list[Members]], ResultTable]
) -> ResultTable:
    """Two threads at most, since each holds a sorted copy of its slices."""
    lots = list(in_lots(members, map(_size, members)))
    done: dict[int, ResultTable] = {}
    if sum(members[0].lengths) >= _THREADED_BATCH:
        large = {
            at: lot
            for at, lot in enumerate(lots)
            if sum(sum(each.lengths) for each in lot) >= _THREADED_SLICE * len(lot)
        }
        with ThreadPoolExecutor(2, thread_name_prefix="measure") as threads:
            done = dict(zip(large, threads.map(table_of, large.values()), strict=True))
    return ResultTable.joined([done.get(at) or table_of(lot) for at, lot in enumerate(lots)])


def _size(members: Members) -> int:
    """Each positive and each point of a curve has a place in many arrays, and other rows in few."""
    lengths = members.lengths
    return lengths[0] + min(sum(lengths), EVERY_POINT) + sum(lengths) // 16


def _check_classes(batch: Batch, slices: int) -> None:
    if CLASS_COLUMN in batch.columns:
        raise InputError(
            f"slice_by: `{CLASS_COLUMN}` names the classes of a multiclass model; rename the column"
        )
    if slices * (len(batch.classes) + 1) > limits.SLICES:
        raise InputError(
            f"slice_by: {slices:,} slices for each of {len(batch.classes)} classes is over "
            f"the limit of {limits.SLICES:,}; slice by columns with fewer values"
        )
