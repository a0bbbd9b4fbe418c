from datetime import date

import numpy as np
import pytest

from monitor.domain.windows import Calendar
from monitor.measures.profiles import feature_profile
from monitor.source.features import feature_column
from monitor.source.sql.dialects.base import Dialect
from monitor.source.sql.dialects.postgresql import PostgreSQL
from monitor.source.sql.dialects.sqlite import SQLite
from tests.source.tables import WEEK

ROWS = 7_000


def sample_of(database, period, wanted, expected):
    with database.source(columns={"features": ["N", "gone"]}) as source:
        return source.sample(period, wanted, expected)


def fill(database):
    times = [f"2026-01-{5 + n // 1_000:02d} 12:00:00" for n in range(ROWS)]
    database.create(at=("local", times), n=("INTEGER", list(range(ROWS))))


def test_small_day_is_read_whole_and_alone(database):
    fill(database)
    sample = sample_of(database, Calendar("day").window_of(date(2026, 1, 6)), 1_000, 0)
    assert sorted(sample.features["N"].numbers) == list(range(1_000, 2_000))
    assert (set(sample.weights), set(sample.days), list(sample.features)) == ({1}, {0}, ["N"])


def check_drawn(database, expected):
    fill(database)
    first, second = (sample_of(database, WEEK, 700, expected) for _ in range(2))
    numbers = first.features["N"].numbers
    assert first.weights.sum() == pytest.approx(ROWS, rel=0.15)
    assert len(first) == pytest.approx(700, rel=0.15)
    assert (numbers % 2).mean() == pytest.approx(0.5, abs=0.08)
    assert np.array_equal(first.days, numbers // 1_000)
    # These two read in parallel, in no fixed order.
    if database.name not in ("clickhouse", "trino"):
        assert np.array_equal(numbers, second.features["N"].numbers)


@pytest.mark.parametrize("expected", [0, ROWS])
def test_database_draws_a_fair_and_repeatable_sample(database, expected):
    check_drawn(database, expected)


@pytest.mark.parametrize("planned", [0, 3 * ROWS, 1_000 * ROWS])
def test_wrong_planner_costs_no_rows(lite, monkeypatch, planned):
    monkeypatch.setattr(SQLite, "planned_rows", lambda *_: planned)
    fill(lite)
    sample = sample_of(lite, WEEK, 700, 0)
    assert len(sample) > 350
    assert sample.weights.sum() == pytest.approx(ROWS, rel=0.15)


def test_database_with_no_module_draws_one_too(lite, monkeypatch):
    monkeypatch.setattr(SQLite, "sampled", Dialect.sampled)
    check_drawn(lite, ROWS)


def test_feature_may_be_a_date_that_python_has_no_value_for(pg):
    pg.create(n=("DATE", ["infinity", "2026-01-01", None, "infinity"]))
    assert sample_of(pg, WEEK, 100, 0).features["N"].commonest(5) == ({"infinity": 2}, 2)


def test_profile_keeps_no_value_that_only_one_row_holds():
    values = ["a", "a", "ann@example.com", None, " ", 1.5, float("inf"), [1], True, True]
    profile = feature_profile(feature_column(values))
    assert (profile.rows, profile.missing, profile.common) == (10, 2, {"a": 2, "true": 2})


@pytest.mark.parametrize("source", [{}, {"query": "SELECT * FROM predictions"}])
def test_postgresql_passes_over_a_tables_rows_unless_an_index_is_cheaper(pg, monkeypatch, source):
    fill(pg)
    pg.execute("CREATE INDEX ON predictions (at); ANALYZE predictions")
    sampled, statements = PostgreSQL.sampled, []

    def noting(*arguments):
        statements.append(sampled(*arguments))
        return statements[-1]

    monkeypatch.setattr(PostgreSQL, "sampled", noting)
    with pg.source(source=source) as opened:
        week = opened.sample(WEEK, 700, ROWS)
        opened.sample(Calendar("day").window_of(date(2025, 1, 6)), 700, ROWS)

    assert ["TABLESAMPLE" in str(each) for each in statements] == [not source, False]
    assert week.weights.sum() == pytest.approx(ROWS, rel=0.15)
