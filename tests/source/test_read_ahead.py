"""Small windows share a scan, or with a time index a connection, with no change in the answer."""

from datetime import date, timedelta

import numpy as np
import pytest

from monitor.domain.windows import Calendar
from monitor.errors import InputError, SourceUnavailable
from monitor.source.sql import source as sql
from tests.source.tables import contents, rows_in
from tests.source.test_readers import COLUMNS, SIZE, random_columns

BERLIN = Calendar(timezone="Europe/Berlin")
WEEKS = list(
    BERLIN.between(BERLIN.window_of(date(2026, 3, 16)), BERLIN.window_of(date(2026, 4, 13)))
)
SETTINGS = {
    "columns": COLUMNS,
    "slice_by": ("segment", "channel"),
    "window": {"timezone": "Europe/Berlin"},
}
FORMS = {
    "local": lambda at: f"{at:%Y-%m-%d %H:%M:%S}",
    "DATE": lambda at: f"{at:%Y-%m-%d}",
    "BIGINT": lambda at: int(at.timestamp()),
    "VARCHAR(30)": lambda at: BERLIN.stamp(at),
}


@pytest.fixture
def scans(monkeypatch):
    windows, read = [], sql._read_exact
    monkeypatch.setattr(sql, "_read_exact", lambda scan: windows.append(scan.window) or read(scan))
    return windows


def create(database, form="local", **more):
    """Rows on the hour, around a change of the clocks. The fourth week is empty."""
    hours = np.random.default_rng(1).integers(-24, 36 * 24, SIZE).tolist()
    times = [WEEKS[0].start + timedelta(hours=hour) for hour in hours]
    times = [WEEKS[2].start if WEEKS[3].start <= at < WEEKS[3].end else at for at in times]
    database.create(
        **random_columns("BIGINT") | {"at": (form, list(map(FORMS[form], times)))} | more
    )


def read_all(database, **settings):
    with database.source(**SETTINGS, **settings) as source:
        source.expect(WEEKS)
        return [contents(source.read(week)) for week in WEEKS]


@pytest.mark.parametrize("form", FORMS)
def test_each_window_is_as_if_read_alone(database, scans, form):
    create(database, form)
    for measures in ({}, {"missed_cases": 3, "daily_capacity": 5}):
        scans.clear()
        together = read_all(database, measures=measures)
        assert len(scans) == 2
        assert together == [
            contents(database.read(week, **SETTINGS, measures=measures)) for week in WEEKS
        ]


def test_indexed_table_is_read_a_window_at_a_time_on_one_connection(database, monkeypatch):
    if database.name not in ("postgresql", "sqlite", "mysql", "mariadb"):
        pytest.skip("It has no indexes.")
    create(database)
    database.execute("CREATE INDEX by_time ON predictions (at)")
    alone = [contents(database.read(week, **SETTINGS)) for week in WEEKS]
    seen, read = [], sql._read_exact
    monkeypatch.setattr(sql, "_IN_TURN_SECONDS", 60)
    monkeypatch.setattr(sql, "_read_exact", lambda scan: read(scan) or seen.append(scan))

    assert read_all(database) == alone
    assert [scan.window for scan in seen] == WEEKS
    assert len({scan.connection for scan in seen}) == 2

    seen.clear()
    assert read_all(database, source={"memory_limit": 25_000}) == alone
    assert len({scan.connection for scan in seen}) >= len(WEEKS) - 1


@pytest.mark.parametrize("slow", [1, 2])
def test_a_window_that_shares_a_connection_gets_one_timeout(lite, monkeypatch, slow):
    create(lite)
    lite.execute("CREATE INDEX by_time ON predictions (at)")
    tries, read = [], sql._read_exact

    def hanging(scan):
        tries.append(scan.window)
        if scan.window == WEEKS[slow]:
            raise SourceUnavailable("It did not finish within source.timeout.")
        read(scan)

    monkeypatch.setattr(sql, "_read_exact", hanging)
    monkeypatch.setattr(sql, "_IN_TURN_SECONDS", 60)
    with lite.source(**SETTINGS) as source:
        source.expect(WEEKS)
        assert all(rows_in(source.read(week)) for week in WEEKS[:slow])
        tries.clear()
        with pytest.raises(SourceUnavailable, match=r"source\.timeout"):
            source.read(WEEKS[slow])
    assert tries == [WEEKS[slow]]


def test_windows_that_fit_in_memory_only_alone_are_read_alone(pg):
    create(pg)
    assert read_all(pg, source={"memory_limit": 25_000}) == read_all(pg)


def test_fault_in_a_later_window_does_not_hold_up_an_earlier_one(lite):
    create(lite)
    lite.execute("UPDATE predictions SET label = 'green' WHERE at > '2026-04-12'")
    with lite.source(**SETTINGS) as source:
        source.expect(WEEKS)
        assert [rows_in(source.read(week)) > 0 for week in WEEKS[:4]] == [True, True, True, False]
        with pytest.raises(InputError, match="'green'"):
            source.read(WEEKS[4])
