"""Results and curves in a file of their own, to serve as a baseline without the rows."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from pathlib import Path

from monitor.domain.results import Result
from monitor.domain.slices import CLASS_COLUMN, Slice
from monitor.domain.table import ResultTable
from monitor.errors import InputError
from monitor.source.column_names import matches
from monitor.store.curve_bytes import curve_from_bytes, curves_to_bytes
from monitor.store.result_rows import named_columns
from monitor.store.results import OF_A_VERSION, result_of

SUFFIX = ".json"
_FORMAT = "rocwatch baseline 2"
_POSITIONAL_FORMAT = "rocwatch baseline 1"
_POSITIONAL_FIELDS = ("value", "low", "high", "variance", "size", "error", "reason")


def write_results(path: Path, results: Iterable[Result]) -> None:
    table = ResultTable.of(results)
    columns = named_columns(table)
    points = curves_to_bytes([curve for each in table.curves for curve in each.values()])
    columns["curves"] = [
        {name: b64encode(next(points)).decode() for name in each} for each in table.curves
    ]
    saved = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    path.write_text(json.dumps({"format": _FORMAT, "results": saved}), encoding="utf-8")


def read_results(path: Path, slice_by: Sequence[str]) -> dict[Slice, Result]:
    """The saved slices that a monitor with these slice columns also has."""
    order = [*slice_by, CLASS_COLUMN]
    results = {}
    try:
        document = json.loads(path.read_bytes())
        if document["format"] not in (_FORMAT, _POSITIONAL_FORMAT):
            raise ValueError
        for saved in document["results"]:
            if document["format"] == _POSITIONAL_FORMAT:
                saved["body"]["figures"] = {
                    name: dict(zip(_POSITIONAL_FIELDS, fields, strict=True))
                    for name, fields in saved["body"]["figures"].items()
                }
            result = result_of(
                Slice.from_json(saved["slice"]), *(saved[key] for key in OF_A_VERSION)
            )
            found = [(matches(column, order), value) for column, value in result.slice]
            if all(len(at) == 1 for at, _ in found):
                result.slice = Slice((order[at[0]], value) for at, value in found).in_order(order)
                result.curves = {
                    name: curve_from_bytes(b64decode(text))
                    for name, text in saved["curves"].items()
                }
                results[result.slice] = result
    except OSError as error:
        raise InputError(f"baseline.file: cannot read {path}: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"baseline.file: {path} is not a file that `rocwatch evaluate --save-baseline` wrote."
        ) from None
    return results
