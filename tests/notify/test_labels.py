import itertools
import re

import pytest

from monitor.domain.label_names import label_name, slice_labels
from monitor.domain.slices import OVERALL, Slice


@pytest.mark.parametrize("column", ["segment", "channel", "region", "class", "sales_channel", "_a"])
def test_an_ordinary_name_is_left_alone(column):
    assert label_name(column) == column


@pytest.mark.parametrize("column", ["job", "le", "monitor", "level", "k", "rule", "state", "__x"])
def test_a_reserved_name_is_renamed(column):
    assert label_name(column).startswith("slice_")


def test_names_are_valid_and_never_collide():
    parts = ["slice_", "job", "_", " ", "20", "5f", "ü", "A", "a", "\n"]
    columns = {"".join(each) for n in range(1, 5) for each in itertools.product(parts, repeat=n)}
    names = set(map(label_name, columns))

    assert len(names) == len(columns)
    assert all(re.fullmatch(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*", name) for name in names)


def test_a_rolled_up_column_has_no_label_and_no_value_is_empty():
    assert slice_labels(OVERALL) == {"level": "overall"}
    assert slice_labels(Slice([("Sales Channel", None), ("segment", "")])) == {
        "level": "Sales Channel,segment",
        "slice_Sales_20_Channel": "(null)",
        "segment": "(empty)",
    }
