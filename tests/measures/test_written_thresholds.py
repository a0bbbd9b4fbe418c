"""A threshold as it is written flags the rows that were counted."""

from dataclasses import replace

import numpy as np
import pytest

from monitor.cli import tables
from monitor.cli.output import print_table
from monitor.domain.thresholds import write_threshold
from monitor.store.curve_bytes import curve_from_bytes, curves_to_bytes
from tests.measures.rows import Rows


@pytest.mark.parametrize(
    ("value", "below", "written"),
    [
        (0.99995, None, "0.99995"),
        (48125.0, None, "48125"),
        (48125.0, 48124.0, "48125"),
        (0.99995123, 0.99994, "0.99995"),
        (0.3, 0.1, "0.3"),
        (0.35, 0.3, "0.35"),
        (-0.3512, -0.4, "-0.36"),
        (0.02, -1.0, "0"),
        (-0.0, None, "0"),
        (1.25e-7, None, "0.000000125"),
        (1.25e-40, 1.1e-40, "1.2e-40"),
        (0.1 + 0.2, 0.3, "0.30000000000000004"),
    ],
)
def test_known_answers(value, below, written):
    assert write_threshold(value, below) == written


@pytest.mark.parametrize("scale", [1, 1e5, 1e-12, 1e-45, 1e-300, 1e90])
@pytest.mark.parametrize("centre", [0, 1e9])
def test_every_stored_point_flags_the_same_rows_as_written(scale, centre):
    random = np.random.default_rng(0)
    scores = (centre + random.normal(size=3000)) * scale
    curve = curve_from_bytes(
        *curves_to_bytes([Rows(random.integers(2, size=3000), scores).curve()])
    )

    written = np.array([float(curve.written(each)) for each in curve.thresholds])

    flagged = (scores >= written[:, None]).sum(axis=1)
    assert flagged.tolist() == (curve.true_positives + curve.false_positives).tolist()


def test_a_curve_stored_without_gaps_writes_every_digit():
    curve = Rows(np.array([0, 1]), np.array([0.1, 0.87654321])).curve()
    older = curve_from_bytes(*curves_to_bytes([replace(curve, gaps=None)]))

    assert (curve.written(0.87654321), older.written(0.87654321)) == ("0.8", "0.87654321")


def test_a_commands_table_does_not_round_a_threshold(capsys):
    print_table([{"slice": {}, "thresholds": [None, 0.99995, 0.00001234]}], tables.CURVES)

    assert capsys.readouterr().out.split()[-2:] == ["0.99995", "0.00001234"]
