import subprocess
import sys
import threading
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from monitor.config.data import Columns, Labels
from monitor.source.frames import batch_from_frame
from monitor.source.sql import packed
from monitor.source.values import widen
from tests.servers import wait_until
from tests.source.tables import TUESDAY, WEEK, contents, rows_in, source_at

SIZE = 600
COLUMNS = {"id": "id", "weight": "weight", "version": "version", "challengers": "rival"}


def random_columns(id_kind):
    random = np.random.default_rng(3)

    def pick(*values):
        return [values[place] for place in random.integers(len(values), size=SIZE)]

    ids = random.integers(2_000, size=SIZE).tolist()
    hours = random.integers(168, size=SIZE).tolist()
    return {
        "at": ("local", [f"{WEEK.start + timedelta(hours=h):%Y-%m-%d %H:%M:%S}" for h in hours]),
        "score": ("DOUBLE PRECISION", [None, *random.random(SIZE - 1).tolist()]),
        "rival": ("single", pick(0.7, 0.25, 0.1, None)),
        "weight": ("INTEGER", pick(0, 1, 5, 20, -1, None)),
        "label": ("VARCHAR(9)", pick("yes", "no", "No", "disputed", None)),
        "segment": ("VARCHAR(9)", pick("us", "US", "", None)),
        "channel": ("INTEGER", pick(1, 2, None)),
        "version": ("INTEGER", pick(7, 8)),
        "id": (id_kind, [None, None, *(ids if id_kind == "BIGINT" else map(hex, ids))][:SIZE]),
    }


@pytest.mark.parametrize("id_kind", ["BIGINT", "VARCHAR(9)"])
def test_every_reader_gives_the_batch_that_a_data_frame_does(database, id_kind):
    columns = random_columns(id_kind)
    database.create(**columns)
    frame = pd.DataFrame({name: pd.array(values) for name, (_, values) in columns.items()})
    named = Columns(time="at", score="score", label="label", **COLUMNS)
    slice_by = ("segment", "channel")

    for keep in (False, True):
        measures = {"missed_cases": 3, "daily_capacity": 5} if keep else {}
        batch = database.read(columns=COLUMNS, slice_by=slice_by, measures=measures)
        same = batch_from_frame(frame, named, slice_by, Labels(), keep_ids=keep, keep_days=keep)
        assert contents(batch) == contents(same) | {"days": 7}

    usable = frame[["score", "rival", "weight"]].notna().all(axis=1) & (frame.weight >= 0)
    kept = frame[usable & (frame.label.fillna("") != "disputed")]
    rows = [row[:3] for group in contents(batch)["groups"].values() for row in group]
    assert sorted(rows) == sorted(zip(kept.score, kept.rival, kept.weight, strict=True))
    assert sum(sum(counts.values()) for counts in batch.excluded.values()) == SIZE - len(kept)
    assert batch.repeated_ids == frame.id.dropna().duplicated().sum()
    assert batch.versions == frame.version.astype(str).value_counts().to_dict()


@pytest.fixture
def many_pieces(pg, monkeypatch):
    monkeypatch.setattr(packed, "_SMALL_PLAN", 0)
    monkeypatch.setattr(packed, "_PIECE_ROWS", 100)
    pg.create(**random_columns("BIGINT"))
    pg.execute("ANALYZE predictions")


@pytest.mark.parametrize("source", [{}, {"query": "SELECT * FROM predictions"}])
def test_pieces_hold_the_rows_of_one_snapshot(pg, many_pieces, monkeypatch, source):
    with monkeypatch.context() as patch:
        patch.setattr("monitor.source.sql.source.can_pack", lambda _: False)
        expected = contents(pg.read(source=source, columns=COLUMNS))
    plan_pieces, binary_rows = packed._pieces, packed._binary_rows
    connections = set()

    def change_the_table(scan):
        pg.execute("DELETE FROM predictions")
        return plan_pieces(scan)

    def wait_for_both(connection, statement):
        connections.add(connection)
        wait_until(lambda: len(connections) == 2)
        return binary_rows(connection, statement)

    monkeypatch.setattr(packed, "_pieces", change_the_table)
    monkeypatch.setattr(packed, "_binary_rows", wait_for_both)
    assert contents(pg.read(source=source, columns=COLUMNS)) == expected


def test_a_role_with_one_connection_can_read(pg, many_pieces):
    pg.execute("CREATE ROLE lone LOGIN CONNECTION LIMIT 1", "GRANT SELECT ON predictions TO lone")
    url = str(sa.make_url(pg.url).set(username="lone"))
    assert rows_in(source_at(url).read(WEEK)) == rows_in(pg.read())


def test_reading_postgresql_does_not_import_pandas(pg):
    pg.create()
    script = f"""
import datetime, sys
from monitor.config.model import Monitor
from monitor.source.sql import SqlSource
from monitor.domain.windows import Calendar
columns = dict(time="at", score="score", label="label")
monitor = Monitor(name="m", source=dict(url="{pg.url}", table="predictions"), columns=columns)
batch = SqlSource(monitor).read(Calendar().window_of(datetime.date(2026, 1, 5)))
print(len(batch.groups), "pandas" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2 False\n"


def test_a_missing_index_is_reported_with_a_statement_that_adds_it(database):
    database.create(**{"Made At": ("local", [TUESDAY])})
    source = database.source(columns={"time": "made at"})
    statement = source.missing_index()
    if database.name in ("clickhouse", "duckdb", "trino"):
        assert statement is None
        return
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(statement)
    assert source.missing_index() is None
    assert database.source(source={"query": "SELECT * FROM predictions"}).missing_index() is None


def test_an_index_whose_building_failed_does_not_count(pg):
    pg.create()
    with pg.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        with pytest.raises(sa.exc.IntegrityError):
            connection.exec_driver_sql(
                "CREATE UNIQUE INDEX CONCURRENTLY predictions_at_idx ON predictions (at)"
            )
        connection.exec_driver_sql("CREATE INDEX ON predictions ((score * 2), at)")
        connection.exec_driver_sql(pg.source().missing_index())
    assert pg.source().missing_index() is None


@pytest.mark.parametrize("time", [TUESDAY, 1767700000])
def test_sqlite_reads_a_window_through_the_time_index(lite, time):
    lite.create(at=("local", [time] * 4))
    lite.execute("CREATE INDEX by_time ON predictions (at)")
    plans = []

    def explain(_, cursor, statement, parameters, *rest):
        if '"at"' in statement:
            plans.extend(cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters).fetchall())

    source = lite.source()
    sa.event.listen(source._engine, "before_cursor_execute", explain)
    assert rows_in(source.read(WEEK)) == 4
    assert source.last_time(WEEK)
    visits = [step for *_, step in plans if "predictions" in step]
    assert visits
    assert all(step.startswith("SEARCH") and "by_time" in step for step in visits)


def test_single_precision_numbers_widen_to_the_decimal_that_was_written():
    random = np.random.default_rng(5)
    singles = (random.normal(size=5_000) * 10.0 ** random.integers(-9, 5, 5_000)).astype("f4")
    assert widen(singles).tolist() == [float(str(single)) for single in singles]


def test_a_data_frame_is_left_as_it_was_and_its_days_are_local():
    times = pd.to_datetime(["2026-01-05 22:00Z", "2026-01-05 23:30Z", "2026-01-07 12:00Z"])
    frame = pd.DataFrame({"at": times, "score": [0.3, 0.1, 0.2], "label": 0, "gold": [True] * 3})
    before = frame.copy()
    named = Columns(time="at", score="score", label="label")
    batch = batch_from_frame(
        frame, named, ["gold"], Labels(), keep_days=True, timezone="Europe/Berlin"
    )
    assert contents(batch)["groups"] == {(("true",), "0", None): [(0.1, 1), (0.2, 2), (0.3, 0)]}
    assert batch.days == 3
    batch.groups[0].scores.sort()
    pd.testing.assert_frame_equal(frame, before)


def test_a_change_of_schema_that_waits_for_the_reader_does_not_block_it(
    pg, many_pieces, monkeypatch
):
    expected = rows_in(pg.read())
    plan_pieces, binary_rows = packed._pieces, packed._binary_rows
    change = threading.Thread(target=pg.execute, args=["ALTER TABLE predictions ADD note TEXT"])

    def await_waiters(count):
        wait_until(lambda: len(pg.execute("SELECT 1 FROM pg_locks WHERE NOT granted")) == count)

    def start_the_change(scan):
        change.start()
        await_waiters(1)
        return plan_pieces(scan)

    def read_once_the_second_waits(connection, statement):
        await_waiters(2)
        return binary_rows(connection, statement)

    monkeypatch.setattr(packed, "_pieces", start_the_change)
    monkeypatch.setattr(packed, "_binary_rows", read_once_the_second_waits)
    assert rows_in(pg.read(source={"timeout": "20s"})) == expected
    change.join()
