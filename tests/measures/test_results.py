"""What holds of every result, whatever the rows and the measures."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from monitor.config.judging import Override
from monitor.config.measures import Measures
from monitor.domain.batch import Batch, Group
from monitor.domain.metrics import METRICS, family
from monitor.domain.slices import Slice
from monitor.errors import InputError
from monitor.measures.binary import Measurer
from monitor.measures.comparisons import compare
from monitor.measures.interface import Precedent
from monitor.measures.window import measure
from monitor.store.curve_bytes import curves_to_bytes
from tests.measures.rows import EVERYTHING, Rows, awkward

pytestmark = pytest.mark.filterwarnings("error")


def with_everything(rows, **fields):
    past = awkward(0).curve()
    batch, measures = rows.batch(**fields), Measures(**EVERYTHING)
    slices = list(measure(batch, Measures()))
    table = measure(batch, measures, (), dict.fromkeys(slices, Precedent(past, 0.5)))
    return compare(table, dict.fromkeys(slices, past), measures)


def comparable(results):
    return [
        replace(
            result,
            curves=dict(
                zip(result.curves, curves_to_bytes([*result.curves.values()]), strict=True)
            ),
        )
        for result in results.values()
    ]


def degenerate(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(0, 12))
    values = [[0.0, 1.0], [0.5], [-0.0, 0.0, 5e-324, 0.3], [-1.7e308, 1.7e308, 0.2]][seed % 4]
    scores, rival = rng.choice(values, (2, size))
    weights = [None, [0.0, 1.0], [0.0, 1e-300, 1e-30, 1e-9, 1.0, 1e30]][seed % 3]
    return Rows(
        rng.choice([0, 1, None], size),
        scores,
        weights and rng.choice(weights, size),
        rng.choice(["a", "b"], size),
        rng.integers(0, 2, size),
        np.array([f"row {row}" if row else None for row in range(size)], dtype=object),
        {"rival": rival},
    )


def test_any_rows_give_plain_finite_figures_or_a_reason():
    for rows in [*map(degenerate, range(240)), *map(awkward, range(12))]:
        for result in with_everything(rows).values():
            curves = [curve.record() for curve in result.curves.values()]
            json.dumps(
                [result.record(), result.figures, result.pr_auc_by_odds, curves], allow_nan=False
            )
            assert not result.details.keys() & METRICS.keys()
            for name, figure in result.figures.items():
                metric = METRICS[family(name)]
                assert {type(part) for part in figure[:6]} <= {float, type(None)}, name
                assert (figure.value is None) == bool(figure.reason), name
                assert (":" in name) == bool(metric.parameter), name
                if figure.value is not None:
                    assert not metric.share or 0 <= figure.value <= 1, name
                    assert not metric.worse or (figure.size > 0 and figure.variance >= 0), name
                    assert figure.low is None or figure.low <= figure.value <= figure.high, name


def test_each_metric_is_turned_on_by_the_key_that_it_names():
    rows = awkward(0)
    multiclass = replace(rows, others={"0": 1 - rows.scores, "1": rows.scores})
    plain = replace(rows, others={})
    given = {
        "challengers": rows.overall(),
        "classes": next(iter(measure(multiclass.batch(classes=("0", "1")), Measures()).values())),
        None: plain.overall(),
    }
    for key, value in EVERYTHING.items():
        given[key] = plain.overall(**{"threshold": 0.5, key: value})

    for name, metric in METRICS.items():
        assert name in map(family, given[metric.needs].figures)
        assert (name in given[None].figures) == (metric.needs is None)


@pytest.mark.parametrize("seed", range(12))
def test_row_order_changes_no_digit(seed):
    rows = awkward(seed)
    shuffled = rows.take(np.random.default_rng(seed).permutation(len(rows.scores)))

    assert comparable(with_everything(rows)) == comparable(with_everything(shuffled))


def test_neither_threads_nor_a_slices_neighbours_change_a_digit(monkeypatch):
    alone = with_everything(awkward(3))
    monkeypatch.setattr("monitor.measures.window._THREADED_BATCH", 0)
    monkeypatch.setattr("monitor.measures.window._THREADED_SLICE", 30)
    monkeypatch.setattr("monitor.measures.rankings.LOT_SIZE", 30)

    assert comparable(with_everything(awkward(3))) == comparable(alone)


def test_the_curves_that_history_keeps_do_not_hold_their_neighbours_in_memory():
    table = measure(awkward(4).batch(), Measures())
    kept, whole = (each.curves[0][""] for each in (table.without_curves(), table))

    assert kept.record() == whole.record()
    for name in ("thresholds", "true_positives", "false_positives", "pending", "spread", "gaps"):
        assert getattr(kept, name).base is None


def test_bins_share_a_lot_however_many_rows_they_count(monkeypatch):
    lots, table = [], Measurer.table
    monkeypatch.setattr(Measurer, "table", lambda self, lot: lots.append(lot) or table(self, lot))
    groups = [
        Group((segment,), label, np.array([0.25, 0.5]), counts=np.array([1e6, 2e6]))
        for segment in "abc"
        for label in "01"
    ]

    measure(Batch(("segment",), groups, binned=True), Measures())

    assert list(map(len, lots)) == [4]


def test_read_only_arrays_can_be_measured():
    batch = awkward(2).batch()
    for group in batch.groups:
        for column in (group.scores, group.weights, group.days, group.others["rival"]):
            column.flags.writeable = False

    assert len(measure(batch, Measures(**EVERYTHING))) == 4


def test_classes_count_toward_the_limit_on_slices(monkeypatch):
    monkeypatch.setattr("monitor.limits.SLICES", 10)

    with pytest.raises(InputError, match=r"slice_by.*limit of 10"):
        measure(awkward(0).batch(classes=("0", "1")), Measures())


def test_the_maths_loads_no_heavy_library():
    code = "import sys, monitor.measures.window; print({'pandas', 'scipy'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_each_class_takes_every_measure_and_its_own_threshold():
    rows = awkward(2)
    rows.others = {"0": 1 - rows.scores, "1": rows.scores}
    overrides = [Override(slice={"class": "1"}, threshold=0.3)]
    measures = Measures(**EVERYTHING)
    results = compare(measure(rows.batch(classes=("0", "1")), measures, overrides), {}, measures)
    binary = replace(rows, others={}).results(**EVERYTHING | {"threshold": 0.3})

    assert results[Slice([("class", "0")])].value("threshold") == 0.5
    for slice_, expected in binary.items():
        assert results[Slice([*slice_, ("class", "1")])].figures == expected.figures
