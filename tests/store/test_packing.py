"""What goes into the store as bytes comes back digit for digit."""

from dataclasses import asdict, replace
from datetime import UTC, datetime

import numpy as np
import pytest

from monitor.config.measures import Measures
from monitor.domain.curves import Curve
from monitor.domain.revisions import Revision
from monitor.domain.slices import OVERALL
from monitor.domain.verdicts import Verdict
from monitor.domain.windows import Calendar
from monitor.measures.window import measure
from monitor.store.curve_bytes import curve_from_bytes, curves_to_bytes
from monitor.store.database import Store
from monitor.store.monitors import add_generation
from monitor.store.result_tables import load_table
from monitor.store.results import load_curves, load_results
from monitor.store.verdicts import load_verdicts, save_verdicts
from monitor.store.windows import append_revision
from tests.measures.rows import Rows, awkward, calibrated
from tests.measures.test_results import degenerate, with_everything
from tests.store.test_store import url  # noqa: F401

NOW = datetime(2026, 1, 5, tzinfo=UTC)
LEVELS = {frozenset(), frozenset({"segment"})}


def plain(curve):
    return {name: None if each is None else each.tolist() for name, each in asdict(curve).items()}


def of_two_versions(rows):
    batch = rows.batch()
    groups = [replace(each, version=f"v{at % 2}") for at, each in enumerate(batch.groups)]
    return measure(replace(batch, groups=groups, excluded={("z",): {"score_null": 2}}), Measures())


def saved(db, tables):
    generation = add_generation(db, monitor="m", fingerprint="", first_row_at=NOW, first_due=NOW)
    for number, table in enumerate(tables, 1):
        revision = Revision(Calendar("week").containing(NOW), NOW, NOW, number)
        yield append_revision(db, generation.id, revision, table).id, table


def test_results_come_back_as_they_were_measured(url):  # noqa: F811
    ways = with_everything, of_two_versions, lambda rows: measure(rows.batch(), Measures())
    tables = [way(make(n)) for n in range(12) for make in (awkward, degenerate) for way in ways]
    with Store(url) as store, store.write() as db:
        for revision, table in saved(db, tables):
            expected = [replace(result, curves={}) for result in table.results()]
            assert list(load_results(db, revision).values()) == expected
            assert load_table(db, revision, None, LEVELS, bool).results() == expected
            curves = load_curves(db, revision)
            for slice, own in zip(table, table.curves, strict=True):
                stored = {name: plain(curve) for name, curve in curves.get(slice, {}).items()}
                assert stored == {name: plain(curve) for name, curve in own.items()}


def test_a_dropped_column_that_is_named_overall_takes_only_its_own_slices(url):  # noqa: F811
    table = measure(replace(awkward(0).batch(), columns=("overall",)), Measures())
    with Store(url) as store, store.write() as db:
        ((revision, _),) = saved(db, [table])

        assert load_table(db, revision, None, {frozenset()}, bool).slices == [OVERALL]


def test_verdicts_come_back_as_they_were_judged(url):  # noqa: F811
    table = measure(awkward(0).batch(), Measures())
    full = Verdict("firing", None, 0.0, 0.1 + 0.2, -1.5, 2.0, 8, 5e-324, True, "v2", 0.0)
    judged = [
        {"prevalence": full, "roc_auc": Verdict("undecided", "few_positives")},
        {"pr_auc": Verdict("ok", value=0.0), "recall": full},
        {},
    ]
    with Store(url) as store, store.write() as db:
        ((revision, _),) = saved(db, [table])
        verdicts = dict(zip(table, judged, strict=False))
        save_verdicts(db, revision, verdicts)
        assert load_verdicts(db, revision) == verdicts
        assert list(load_verdicts(db, revision)[OVERALL]) == ["prevalence", "roc_auc"]


@pytest.mark.parametrize("count", [0.5, 1, 255, 256, 65_535, 65_536, 2**32 - 1, 2**32, 1e60])
def test_a_count_at_the_edge_of_a_type_is_kept(count):
    counts = np.array([0.0, count])
    odd = Curve(np.array([1.0, -0.5]), counts, counts[::-1], counts, np.zeros((3, 2), "f4"))
    curves = [calibrated(0, 30).curve(), odd, calibrated(1, 3_000).curve()]

    stored = map(curve_from_bytes, curves_to_bytes(curves))

    assert list(map(plain, stored)) == list(map(plain, curves))


def test_a_small_slices_curve_takes_ten_bytes_a_point():
    curve = Rows(np.arange(200) % 2, np.random.default_rng(0).random(200)).curve()

    assert len(*curves_to_bytes([curve])) < 10 * 200 + 10
