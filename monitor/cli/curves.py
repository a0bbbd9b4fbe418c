"""`rocwatch curves`."""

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
def curves(
    db: "Transaction", monitors: list["Monitor"], selection: "Selection", format: Format
) -> None:
    """Print the stored ROC and PR curves, with thresholds."""
    from monitor.store.records import curve_points, curve_records

    records = curve_records(db, monitors, selection)
    emit(curve_points(records) if format is Format.csv else records, format, tables.CURVES, NOTHING)
