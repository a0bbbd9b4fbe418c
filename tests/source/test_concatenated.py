"""The fast reader for SQLite and MySQL gives what the streamed one does, bit for bit."""

import math
import sqlite3
import struct
import threading
from contextlib import closing
from datetime import datetime, timedelta
from random import Random

import pytest

from monitor.errors import InputError, SourceUnavailable
from monitor.source.sql.concatenated import mysql, reader, sqlite, writer
from monitor.source.sql.dialects import dialect_of
from tests.servers import wait_until
from tests.source.conftest import open_database
from tests.source.tables import WEEK, contents, rows_in

ROWS = 600
MONDAY = WEEK.start.replace(tzinfo=None)
KEYS = ["us", "US", "us ", "üs", "", " ", "a,b", "a\nb", "'", "1", "1.0", "😀", None]
EVERYTHING = {
    "columns": {"id": "id", "weight": "weight", "version": "version", "challengers": ["other"]},
    "slice_by": ["key"],
    "measures": {"missed_cases": 5, "daily_capacity": [3]},
}
PLAIN = {"columns": {"id": "id"}, "slice_by": ["key"]}


@pytest.fixture(
    params=[pytest.param(name, marks=pytest.mark.mysql) for name in ("mariadb", "mysql")]
)
def server(request, tmp_path, shared_urls):
    return open_database(request.param, request, tmp_path, shared_urls)


@pytest.fixture(autouse=True)
def pieces(monkeypatch):
    """Makes them small, and lists whether each came concatenated."""
    monkeypatch.setattr(writer, "FEWEST_ROWS", 10)
    monkeypatch.setattr(sqlite, "PIECE_ROWS", 70)
    monkeypatch.setattr(mysql, "MOST_BYTES", 3_000)
    outcomes, fetch = [], reader._Read._fetch

    def noted(*arguments):
        outcomes.append((piece := fetch(*arguments)) is not None)
        return piece

    monkeypatch.setattr(reader._Read, "_fetch", noted)
    return outcomes


def create(database, indexed=True, **columns):
    size = len(next(iter(columns.values()))[1])
    database.create(**{"at": ("local", times(size))} | columns)
    if indexed:
        database.execute("CREATE INDEX by_time ON predictions (at)")


def times(size):
    """Out of order, and a day to each side of the week."""
    minutes = Random(0).choices(range(-1440, 8 * 1440), k=size)
    return [str(MONDAY + timedelta(minutes=each)) for each in minutes]


def doubles(random, size):
    edges = [math.nextafter(2.0**power, to) for power in range(-52, 20, 4) for to in (0, 1e9)]
    edges += [*(2.0**power for power in range(-52, 20, 4)), 0.0, 5e-324, 1.7976931348623157e308]
    makers = [
        random.random,
        lambda: random.choice(edges) * random.choice([1, -1]),
        lambda: random.uniform(-1, 1) * 2.0 ** random.randint(-60, 70),
        lambda: struct.unpack("d", random.randbytes(8))[0],
    ]
    return [x if math.isfinite(x := random.choice(makers)()) else None for _ in range(size)]


def mixed(random, usual, odd):
    return [random.choice(odd) if random.random() < 0.2 else each for each in usual]


def assert_as_streamed(database, monkeypatch, **settings):
    def exactly(batch):
        return {
            name: repr(sorted(each.items(), key=repr)) if name == "groups" else each
            for name, each in contents(batch).items()
        }

    fast = database.read(**settings)
    with monkeypatch.context() as patch:
        patch.setattr("monitor.source.sql.source.can_concatenate", lambda _: False)
        streamed = database.read(**settings)
    assert rows_in(streamed) > 20
    assert exactly(fast) == exactly(streamed)


@pytest.mark.parametrize("settings", [PLAIN, EVERYTHING], ids=["plain", "everything"])
@pytest.mark.parametrize(
    ("declared", "indexed"),
    [("", True), ("", False), ("TEXT COLLATE NOCASE", True), ("REAL", True), ("BOOLEAN", True)],
)
def test_sqlite_gives_any_value_as_it_is_streamed(
    lite, monkeypatch, pieces, declared, indexed, settings
):
    random = Random(declared)
    odd = [None, -0.0, 0, 1, 7, -(2**63), 2**53 + 1, math.inf, "0.5", " ", "n/a", b"0.25", b"\xff"]
    keys = [*KEYS, 0, 1, 1.0, -3, 0.1 + 0.2, 2.0**62, 2**63 - 1, b"us", b"", b"\xfe", b"\xff"]
    create(
        lite,
        indexed,
        score=(declared, mixed(random, doubles(random, ROWS), odd)),
        other=("REAL", doubles(random, ROWS)),
        weight=("", mixed(random, [random.lognormvariate(0, 3) for _ in range(ROWS)], odd)),
        label=(declared, random.choices([0, 1, 0.0, 1.0, "0", "1", None], k=ROWS)),
        key=(declared, random.choices(keys, k=ROWS)),
        version=("CHAR(3)", random.choices(["a", "a ", 1.5], k=ROWS)),
        id=(declared, mixed(random, range(-5, ROWS - 5), [*odd, "7", 7.0])),
    )
    assert_as_streamed(lite, monkeypatch, **settings)
    assert len(pieces) > 3
    assert all(pieces)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
@pytest.mark.parametrize("settings", [{}, {"measures": {"daily_capacity": [3]}}])
@pytest.mark.parametrize("form", ["offsets", "dates", "epochs", "fractions", "epoch text"])
def test_sqlite_places_times_as_when_streamed(lite, monkeypatch, pieces, form, settings, zone):
    random, written = Random(1), times(ROWS)
    epochs = [int(datetime.fromisoformat(f"{at}Z").timestamp()) for at in written]
    endings = ["", "Z", ".5", "+14:00", "-11:30", "+0100"]
    written = {
        "offsets": [
            at.replace(" ", random.choice(" T")) + random.choice(endings) for at in written
        ],
        "dates": [at[:10] for at in written],
        "epochs": epochs,
        "fractions": [at + random.random() for at in epochs],
        "epoch text": [*map(str, epochs)],
    }[form]
    if form == "offsets":
        written[:4] = ["2026-01-07 later", "2026-01-08 25:00:00", "", None]
    keys = [f"on {str(at)[:10]}" if form in ("offsets", "dates") else "any" for at in written]
    create(lite, at=("", written), score=("REAL", doubles(random, ROWS)), key=("TEXT", keys))
    assert_as_streamed(lite, monkeypatch, slice_by=["key"], source={"timezone": zone}, **settings)
    assert len(pieces) > 3
    assert all(pieces)


@pytest.mark.parametrize(
    "key", ["'a,b'", "'a' || char(0) || 'b'", "',' || char(0)", "CAST(x'61ff' AS TEXT)"]
)
def test_sqlite_keeps_a_key_that_holds_a_separator_or_is_not_utf8(lite, monkeypatch, pieces, key):
    create(lite, key=("TEXT", ["a"] * ROWS), score=("REAL", doubles(Random(2), ROWS)))
    lite.execute(f"UPDATE predictions SET key = {key} WHERE at LIKE '2026-01-10%' AND rowid > 200")
    assert_as_streamed(lite, monkeypatch, slice_by=["key"])
    assert any(pieces)
    assert all(pieces) == (not key.startswith("','"))


def test_sqlite_streams_a_score_that_is_not_utf8(lite, monkeypatch):
    create(lite, score=("REAL", doubles(Random(2), ROWS)))
    lite.execute("UPDATE predictions SET score = CAST(x'ff' AS TEXT) WHERE rowid % 9 = 0")
    assert_as_streamed(lite, monkeypatch)


def test_sqlite_streams_a_piece_that_is_too_long(lite, monkeypatch, pieces):
    monkeypatch.setattr(sqlite, "MOST_BYTES", 3_000)
    create(lite, score=("REAL", [Random(3).random() for _ in range(ROWS)]))
    lite.execute("UPDATE predictions SET at = '2026-01-10 12:00:00' WHERE rowid % 2")
    assert_as_streamed(lite, monkeypatch)
    assert pieces.count(False) == 1


@pytest.mark.parametrize(
    ("rows", "is_fast"),
    [
        ({"query": "SELECT at, 1 - score AS score, label FROM predictions -- 100%"}, True),
        ({"query": "SELECT at, abs(score) AS score, label FROM predictions"}, False),
        ({"query": "SELECT at, score, (SELECT p.label) AS label FROM predictions p"}, False),
        ({"table": "seen"}, True),
        ({"table": "clustered"}, True),
        ({"table": "shadowed"}, False),
        ({"query": "SELECT * FROM predictions WHERE label < 2"}, False),
        ({"query": "SELECT * FROM predictions UNION ALL SELECT * FROM predictions"}, False),
    ],
)
def test_sqlite_cuts_only_what_it_can_cut_cheaply(lite, monkeypatch, pieces, rows, is_fast):
    create(lite, score=("REAL", [Random(n).random() for n in range(ROWS)]))
    lite.execute(
        "CREATE VIEW seen AS SELECT * FROM predictions",
        "CREATE TABLE shadowed AS SELECT *, NULL AS _rowid_ FROM predictions",
        "CREATE TABLE clustered (at, score, label, PRIMARY KEY (at, score)) WITHOUT ROWID",
        "INSERT INTO clustered SELECT * FROM predictions",
    )
    assert_as_streamed(lite, monkeypatch, source=rows)
    assert bool(pieces) == is_fast


def test_sqlite_computes_a_querys_column_once_for_each_row(lite):
    create(lite, score=("REAL", [0.5] * ROWS))
    query = "SELECT at, iif(random() > 0, 0.5, 1000.25) AS score, label FROM predictions"
    batch = lite.read(source={"query": query})
    assert {score for group in batch.groups for score in group.scores} == {0.5, 1000.25}


def test_sqlite_streams_a_file_in_utf16(lite, monkeypatch):
    lite.execute("PRAGMA encoding = 'UTF-16'", "CREATE TABLE first (one)")
    create(lite, key=("TEXT", ["é"] * ROWS))
    assert_as_streamed(lite, monkeypatch, slice_by=["key"])


def before_each_call(monkeypatch, owner, name, action):
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (action(*given), original(*given))[1])


@pytest.mark.parametrize("owner", [(sqlite, "_begin"), (sqlite.SQLiteWriter, "fetch")])
def test_sqlite_reads_one_snapshot_beside_a_writer(lite, monkeypatch, pieces, owner):
    create(lite, score=("REAL", [0.5] * ROWS))
    lite.execute("PRAGMA journal_mode = WAL")
    rows, used = rows_in(lite.read()), set()
    before_each_call(monkeypatch, sqlite.SQLiteWriter, "fetch", lambda _, on, *__: used.add(on))
    update = "UPDATE predictions SET score = score / 2"
    before_each_call(monkeypatch, *owner, lambda *_: lite.execute(update))
    batch = lite.read()
    assert rows_in(batch) == rows
    assert len({score for group in batch.groups for score in group.scores}) == 1
    assert len(used) == (1 if "_begin" in owner else 2)


def test_sqlite_reads_one_file_though_it_is_replaced(lite, monkeypatch, tmp_path):
    create(lite, score=("REAL", [0.5] * ROWS))
    file, other = tmp_path / "source.db", tmp_path / "other.db"
    other.write_bytes(file.read_bytes())
    with closing(sqlite3.connect(other)) as connection, connection:
        connection.execute("UPDATE predictions SET score = 0.25")
    before_each_call(monkeypatch, sqlite.SQLiteWriter, "snapshot", lambda *_: other.replace(file))
    assert {score for group in lite.read().groups for score in group.scores} == {0.5}


def test_a_cancelled_read_ends_its_threads_and_frees_the_file(lite, monkeypatch):
    create(lite, score=("REAL", [0.5] * ROWS))
    others = set(threading.enumerate())
    with lite.source() as source, pytest.raises(SourceUnavailable, match="cancelled"):
        ended = threading.Event()
        stall = lambda *_: (source.cancel(), ended.wait(0.2))  # noqa: E731
        before_each_call(monkeypatch, sqlite.SQLiteWriter, "fetch", stall)
        source.read(WEEK)
    for thread in set(threading.enumerate()) - others:
        thread.join(5)
        assert not thread.is_alive()
    with closing(sqlite3.connect(lite.engine.url.database, timeout=0)) as connection:
        connection.execute("BEGIN EXCLUSIVE")


@pytest.mark.parametrize(
    "database", ["sqlite", pytest.param("mariadb", marks=pytest.mark.mysql)], indirect=True
)
def test_a_timeout_ends_a_piece_in_the_database(database, monkeypatch):
    create(database, score=("REAL", [0.5] * ROWS))
    tables = ", ".join(f"predictions {name}" for name in "abcde")
    endless = f"SELECT sum(a.score + b.score + c.score + d.score + e.score) FROM {tables}"
    begun = []

    def stall(_, connection, *__):
        begun.append(connection)
        connection.exec_driver_sql(endless)

    before_each_call(
        monkeypatch, reader._WRITERS[type(dialect_of(database.engine))], "fetch", stall
    )
    others = set(threading.enumerate())
    with pytest.raises(SourceUnavailable, match=r"source\.timeout"):
        database.read(source={"timeout": "2s"})
    assert begun
    wait_until(lambda: set(threading.enumerate()) <= others, 5)
    database.execute("DROP TABLE predictions")


@pytest.mark.parametrize("indexed", [True, False])
def test_the_limits_hold(lite, monkeypatch, indexed):
    create(lite, indexed, key=("INTEGER", range(ROWS)))
    with monkeypatch.context() as patch, pytest.raises(InputError, match="limit of 100 slices"):
        patch.setattr("monitor.limits.SLICES", 100)
        lite.read(slice_by=["key"])
    monkeypatch.setattr("monitor.source.sql.scan.Scan.most_rows", 200)
    with pytest.raises(InputError, match="more than the 200 rows"):
        lite.read()


@pytest.mark.parametrize("settings", [PLAIN, EVERYTHING], ids=["plain", "everything"])
@pytest.mark.parametrize(
    "rows", [{}, {"query": "SELECT * FROM predictions"}], ids=["table", "query"]
)
@pytest.mark.parametrize(
    ("score", "key", "identifier"),
    [
        ("DOUBLE", "VARCHAR(9)", "BIGINT"),
        ("FLOAT", "TEXT CHARACTER SET utf16", "BIGINT UNSIGNED"),
        ("DOUBLE(12, 4)", "CHAR(4) CHARACTER SET latin1", "VARCHAR(30)"),
        ("DECIMAL(30, 20)", "INT(4) ZEROFILL", "DECIMAL(22, 1)"),
        ("INT", "DECIMAL(4, 2)", "INT(9) ZEROFILL"),
        ("VARCHAR(30)", "ENUM('us', 'a,b', '')", "DOUBLE"),
        ("DOUBLE", "DOUBLE", "INT"),
        ("INT(1)", "BIGINT(1)", "BIGINT(1)"),
        ("FLOAT(9, 2)", "FLOAT", "FLOAT"),
    ],
)
def test_mysql_gives_any_value_as_it_is_streamed(
    server, monkeypatch, pieces, score, key, identifier, settings, rows
):
    random = Random(score)
    scores = doubles(random, ROWS)
    if score not in ("DOUBLE", "VARCHAR(30)"):
        scores = [each if each is None or abs(each) < 1e7 else 0.7 for each in scores]
    keys = [each for each in KEYS if each != "😀" or "latin1" not in key]
    keys = {
        "INT": [0, 7, 2**32 - 1, None],
        "DEC": [1.5, 1, None],
        "DOU": [0.1, 1e22, -1.0623223045500647e-213, -1.2345678901234567e-15, 2, None],
    }.get(key[:3], keys)
    keys = {"BIGINT(1)": [-(2**63), 2**63 - 1, 0], "FLOAT": [0.7, -1.2345678e-30]}.get(key, keys)
    odd_ids = [None, 0, 1, 7, *([2**64 - 1] if "UNS" in identifier else [])]
    create(
        server,
        score=(score, mixed(random, scores, [None, "n/a" if "CHAR" in score else 0])),
        other=("DOUBLE", doubles(random, ROWS)),
        weight=("FLOAT", [random.lognormvariate(0, 3) for _ in range(ROWS)]),
        label=("TINYINT(1)", random.choices([0, 1, None], k=ROWS)),
        key=(key, random.choices(["us", "a,b", "", None] if "ENUM" in key else keys, k=ROWS)),
        version=("BIGINT", random.choices([-1, 2**62, None], k=ROWS)),
        id=(identifier, mixed(random, range(ROWS), odd_ids)),
    )
    assert_as_streamed(server, monkeypatch, source=rows, **settings)
    assert len(pieces) > 3
    assert all(pieces)


@pytest.mark.parametrize("key", ["REPEAT('é', 2000)", "CONCAT('a', CHAR(0), 'b')"])
def test_mysql_streams_a_piece_that_was_cut_short_or_holds_a_nul(server, monkeypatch, pieces, key):
    create(server, key=("TEXT", ["a"] * ROWS))
    # In the last row, a cut leaves as many separators as there should be.
    server.execute(
        f"UPDATE predictions SET `key` = {key} WHERE at < '2026-01-12' ORDER BY at DESC LIMIT 1"
    )
    assert_as_streamed(server, monkeypatch, slice_by=["key"])
    assert pieces[-2:] == [True, False]


@pytest.mark.parametrize(
    ("change", "is_fast"),
    [
        ("MODIFY at TIMESTAMP NULL", True),
        ("MODIFY at VARCHAR(30)", True),
        ("MODIFY at DATE", True),
        ("MODIFY `key` JSON", None),
        ("MODIFY `key` VARBINARY(9)", False),
        ("MODIFY `key` TIME", False),
        ("ENGINE = MyISAM", False),
        ("DROP INDEX by_time", False),
    ],
)
@pytest.mark.parametrize("rows", [{}, {"query": "SELECT * FROM predictions WHERE '%' > ''"}])
def test_mysql_concatenates_only_what_it_can(server, monkeypatch, pieces, change, is_fast, rows):
    create(server, key=("VARCHAR(9)", ["10", "20"] * (ROWS // 2)))
    server.execute(f"ALTER TABLE predictions {change}")
    assert_as_streamed(server, monkeypatch, slice_by=["key"], source=rows)
    assert is_fast in (None, bool(pieces))


def test_mysql_fits_its_pieces_to_a_small_packet(server, monkeypatch, pieces):
    monkeypatch.setattr(mysql, "MOST_BYTES", 2**24)
    random = Random(4)
    create(server, **{name: ("DOUBLE", doubles(random, 6_000)) for name in ("score", "other")})
    [(usual,)] = server.execute("SELECT @@max_allowed_packet")
    server.execute("SET GLOBAL max_allowed_packet = 16384")
    try:
        assert_as_streamed(server, monkeypatch, columns={"challengers": ["other"]})
    finally:
        server.execute(f"SET GLOBAL max_allowed_packet = {usual}")
    assert len(pieces) > 3
    assert all(pieces)


def test_mysql_streams_a_view_whose_plan_is_hidden(server, monkeypatch):
    create(server, score=("DOUBLE", doubles(Random(5), ROWS)))
    server.execute(
        "CREATE OR REPLACE VIEW seen AS SELECT * FROM predictions",
        "CREATE USER IF NOT EXISTS viewer@'127.0.0.1'",
        "GRANT SELECT ON seen TO viewer@'127.0.0.1'",
    )
    server.url = server.url.replace("root@", "viewer@")
    assert_as_streamed(server, monkeypatch, source={"table": "seen"})
    with server.source(source={"table": "seen"}) as source:
        assert len(source.sample(WEEK, ROWS, 0)) > ROWS / 2


def test_mysql_reads_one_snapshot_whatever_the_default(server, monkeypatch, pieces):
    create(server, score=("DOUBLE", [0.5] * ROWS))
    lax = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"
    server.url += f"?init_command={lax}"
    update = "UPDATE predictions SET score = score / 2"
    before_each_call(monkeypatch, mysql.MySQLWriter, "fetch", lambda *_: server.execute(update))
    assert len({score for group in server.read().groups for score in group.scores}) == 1
    assert len(pieces) > 3
