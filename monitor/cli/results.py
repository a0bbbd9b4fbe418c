"""`rocwatch results`."""

from monitor.cli import tables
from monitor.cli.options import (
    DEFAULT_CONFIG,
    ConfigOption,
    Format,
    FormatOption,
    MonitorOption,
    SinceOption,
    UntilOption,
    chosen,
    opened,
)
from monitor.cli.output import emit
from monitor.cli.selection import (
    NOTHING,
    GenerationOption,
    LatestOption,
    LevelOption,
    RevisionsOption,
    SliceOption,
    selection_of,
)


def results(
    config: ConfigOption = DEFAULT_CONFIG,
    format: FormatOption = Format.table,
    monitor: MonitorOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    latest: LatestOption = False,
    level: LevelOption = None,
    slice: SliceOption = None,
    all_revisions: RevisionsOption = False,
    generation: GenerationOption = None,
) -> None:
    """Print the stored figures of every window and slice."""
    from monitor.store.records import result_records

    selection = selection_of(since, until, latest, level, slice, all_revisions, generation)
    with opened(config) as (settings, store), store.read() as db:
        monitors = chosen(settings, monitor)
        columns = tables.results(len(monitors) > 1, all_revisions)
        emit(result_records(db, monitors, selection), format, columns, NOTHING)
