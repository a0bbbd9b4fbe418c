"""Data on stdout, as a table, JSON or CSV."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from monitor.cli.options import Format
from monitor.domain.slices import Slice, printable
from monitor.domain.thresholds import write_threshold
from monitor.tabular import Record, write_csv

Columns = Mapping[str, str | Callable[[Record], Any]]
"""A table's headings, each with the record's key or a function of the record."""

_COLOURS = {"firing": "31", "watch": "33", "undecided": "2", "resolved": "32"}


class Numeral(str):
    """A number that is already written, which a table aligns but does not round."""


def threshold_cell(value: float | None) -> Numeral | None:
    return None if value is None else Numeral(write_threshold(value))


def emit(records: Iterable[Record], format: Format, columns: Columns, empty: str) -> None:
    """JSON and CSV hold every field; the table holds `columns`, or says `empty`."""
    if format is Format.json:
        sys.stdout.write("[")
        for index, record in enumerate(records):
            sys.stdout.write(("," if index else "") + "\n" + json.dumps(record, allow_nan=False))
        sys.stdout.write("\n]\n")
    elif format is Format.csv:
        write_csv(records, sys.stdout)
    else:
        print_table(records, columns, empty)


def print_table(records: Iterable[Record], columns: Columns, empty: str = "") -> None:
    """One line a record, never wrapped or cut, so that it can be searched and paged."""
    values = [
        [pick(record) if callable(pick) else record.get(pick) for pick in columns.values()]
        for record in records
    ]
    if not values:
        print(empty)
        return
    by_column = [
        _column(heading, cells)
        for heading, cells in zip(columns, zip(*values, strict=True), strict=True)
    ]
    print("\n".join("  ".join(line).rstrip() for line in zip(*by_column, strict=True)))


def slice_name(record: Record) -> str:
    return str(Slice(record["slice"].items()))


def window_date(record: Record) -> str | None:
    return record["window_start"][:10] if record.get("window_start") else None


def _column(heading: str, cells: Sequence[Any]) -> list[str]:
    # Rich's own tables take seconds for a year of slices, so only its width rule is used.
    from rich.cells import cell_len

    numeric = any(
        isinstance(cell, int | float | Numeral) and not isinstance(cell, bool) for cell in cells
    )
    texts = [heading, *map(_text, cells)]
    widths = [len(text) if text.isascii() else cell_len(text) for text in texts]
    widest, coloured = max(widths), sys.stdout.isatty()
    lines = []
    for index, (text, width) in enumerate(zip(texts, widths, strict=True)):
        style = _COLOURS.get(text.partition(":")[0]) if index else "1"
        shown = f"\x1b[{style}m{text}\x1b[0m" if style and coloured else text
        padding = " " * (widest - width)
        lines.append(padding + shown if numeric else shown + padding)
    return lines


def _text(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:z.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.2e}"
    return printable(str(value))
