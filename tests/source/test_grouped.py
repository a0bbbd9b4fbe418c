"""Large windows of a table, which DuckDB and ClickHouse group themselves."""

import pytest
import sqlalchemy as sa

from monitor import limits
from monitor.errors import InputError
from monitor.source.sql import arrow
from monitor.source.sql.dialects.duckdb import DuckDB
from tests.source import test_clickhouse, test_readers
from tests.source.conftest import open_database
from tests.source.tables import FOUR_ROWS, TUESDAY, rows_in, scores_of


@pytest.fixture(params=["duckdb", "path", pytest.param("clickhouse", marks=pytest.mark.clickhouse)])
def database(request, tmp_path, shared_urls):
    return open_database(request.param, request, tmp_path, shared_urls)


@pytest.fixture(autouse=True)
def grouped(monkeypatch):
    """Whether each read was grouped. Four rows are now many."""
    outcomes, read = [], arrow._read_grouped

    def noting(*arguments):
        outcomes.append(read(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(arrow, "_FEW_ROWS", 3)
    monkeypatch.setattr(arrow, "_read_grouped", noting)
    return outcomes


@pytest.mark.parametrize("id_kind", ["BIGINT", "VARCHAR(9)"])
def test_groups_hold_what_a_data_frame_does(database, grouped, id_kind):
    test_readers.test_every_reader_gives_the_batch_that_a_data_frame_does(database, id_kind)
    assert grouped == [True, True]


@pytest.mark.clickhouse
def test_clickhouses_own_types_are_grouped_as_their_values(house, grouped):
    test_clickhouse.test_its_own_types_are_read_as_their_values(house, {})
    assert grouped == [True, True]


def test_a_collation_merges_no_slices(duck, grouped):
    duck.create(country=("VARCHAR COLLATE NOCASE", ["us", "US", "us", "US"]))
    assert len(duck.read(slice_by="country").groups) == 4
    assert grouped == [True]


def test_too_many_values_to_list_are_streamed(duck, grouped, monkeypatch):
    monkeypatch.setattr(arrow, "_MOST_LISTED", 3)
    duck.create()
    assert (scores_of(duck.read()), grouped) == (FOUR_ROWS, [False])


def test_rows_that_come_after_the_count_are_not_cut_off(duck, grouped, monkeypatch):
    monkeypatch.setattr(arrow, "_MOST_LISTED", 2)
    monkeypatch.setattr("monitor.source.sql.relation.Relation.count_up_to", lambda *_: 2)
    duck.create()
    assert (scores_of(duck.read()), grouped) == (FOUR_ROWS, [False])


def test_lists_that_were_cut_short_are_not_used(duck, grouped, monkeypatch):
    def short(_, column):
        return sa.func.list_slice(sa.func.array_agg(column), 1, 1)

    monkeypatch.setattr(DuckDB, "listed", short)
    duck.create()
    assert (scores_of(duck.read()), grouped) == (FOUR_ROWS, [False])


def test_a_database_that_lacks_the_memory_is_streamed(duck, grouped):
    duck.execute(
        f"CREATE VIEW predictions AS SELECT TIMESTAMP '{TUESDAY}' AS at, random() AS score, "
        "range % 2 AS label FROM range(2_000_000)"
    )
    duck.url += "?memory_limit=12MB&threads=1"
    assert (rows_in(duck.read()), grouped) == (2_000_000, [False])


def test_a_window_past_the_memory_limit_is_refused_ungrouped(duck, monkeypatch):
    monkeypatch.delattr(arrow, "_grouped")
    duck.execute(
        f"CREATE VIEW predictions AS SELECT TIMESTAMP '{TUESDAY}' AS at, 0.5 AS score, "
        "1 AS label FROM range(1_000_000_000_000)"
    )
    with pytest.raises(InputError, match="memory_limit"):
        duck.read(source={"memory_limit": "10MB"})


def test_a_slice_column_of_ids_is_refused_ungrouped(duck, monkeypatch):
    monkeypatch.delattr(arrow, "_grouped")
    monkeypatch.setattr(limits, "SLICES", 3)
    duck.create(n=("INTEGER", [1, 2, 3, 4]))
    with pytest.raises(InputError, match="limit of 3 slices"):
        duck.read(slice_by="n")
