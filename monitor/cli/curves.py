"""`rocwatch curves`."""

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


def curves(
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
    """Print the stored ROC and PR curves, with thresholds."""
    from monitor.store.records import curve_points, curve_records

    selection = selection_of(since, until, latest, level, slice, all_revisions, generation)
    with opened(config) as (settings, store), store.read() as db:
        records = curve_records(db, chosen(settings, monitor), selection)
        if format is Format.csv:
            records = curve_points(records)
        emit(records, format, tables.CURVES, NOTHING)
