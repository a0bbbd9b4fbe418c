"""`rocwatch results`."""

from typing import TYPE_CHECKING

from monitor.cli import tables
from monitor.cli.options import Format
from monitor.cli.output import emit
from monitor.cli.selection import NOTHING, selecting

if TYPE_CHECKING:
    from monitor.config.model import Monitor
    from monitor.store.database import Transaction
    from monitor.store.records import Selection


@selecting
def results(
    db: "Transaction", monitors: list["Monitor"], selection: "Selection", format: Format
) -> None:
    """Print the stored figures of every window and slice."""
    from monitor.store.records import result_records

    columns = tables.results(len(monitors) > 1, selection.all_revisions)
    emit(result_records(db, monitors, selection), format, columns, NOTHING)
