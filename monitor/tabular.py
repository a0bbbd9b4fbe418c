"""JSON records as CSV."""

import csv
import json
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from monitor.domain.slices import spell

Record = Mapping[str, Any]


def write_csv(records: Iterable[Record], stream: TextIO) -> None:
    """One row a record. A nested object becomes columns such as `slice.channel`."""
    rows = [_flatten(record) for record in records]
    names = list({name: None for row in rows for name in row})
    # Columns that only later rows have, such as the slice's, go beside their kin.
    stems = list({name.partition(".")[0]: None for name in names})
    names.sort(
        key=lambda name: (not name.startswith(_LEADING), stems.index(name.partition(".")[0]))
    )
    writer = csv.writer(stream, lineterminator="\r\n")
    if names:
        writer.writerow(map(_cell, names))
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)


_LEADING = ("monitor", "window_", "slice.")


def _flatten(record: Record) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name, value in record.items():
        if name == "slice":
            # An empty cell means rolled up, so NULL and '' need spellings of their own.
            row |= {f"slice.{column}": spell(text) for column, text in value.items()}
        elif isinstance(value, Mapping):
            row |= {f"{name}.{key}": inner for key, inner in value.items()}
        else:
            row[name] = value
    return row


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict | bool):
        return json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run text that starts like a formula.
    if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")):
        return f"'{value}"
    return value
