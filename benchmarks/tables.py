"""Seeded predictions of any shape, loaded into a database or a file."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlalchemy as sa
from scipy import special

START = datetime(2010, 1, 4, tzinfo=UTC)
WEEK = timedelta(weeks=1)
_CHUNK_ROWS = 2_500_000
_INSERT_ROWS = 20_000


@dataclass(frozen=True)
class Shape:
    rows: int = 5_000_000
    """In each week that is timed."""
    segments: int = 20
    channels: int = 5
    prevalence: float = 0.02
    lopsided: bool = False
    """One cell holds 99% of the rows."""
    ten_scores: bool = False
    weights: bool = False
    join: bool = False
    features: int = 0
    """Columns beside the others: amounts, counts and categories in turn."""
    engine: str = "postgresql"
    index: bool = True

    @property
    def sparse(self):
        """Whether some slices are likely to hold one class."""
        spread_rows = self.rows * (0.01 if self.lopsided else 1)
        return spread_rows * self.prevalence < 15 * self.segments * self.channels


def chunks(shape, weekly_rows):
    """Arrow tables in order of time, with so many rows in each week."""
    random, first_id = np.random.default_rng(0), 0
    for week, rows in enumerate(weekly_rows):
        for offset in range(0, rows, _CHUNK_ROWS):
            size = min(_CHUNK_ROWS, rows - offset)
            label = random.random(size) < shape.prevalence
            score = special.expit(random.normal(size=size) + 1.47 * label - 3)
            part = (week + (offset + np.arange(size)) / rows) * WEEK.total_seconds()
            spread = random.random(size) < (0.01 if shape.lopsided else 1)
            columns = {
                "id": first_id + np.arange(size),
                "created_at": pa.array(
                    ((START.timestamp() + part) * 1e6).astype(np.int64), pa.timestamp("us", "UTC")
                ),
                "score": np.floor(np.sqrt(score) * 10) / 10 if shape.ten_scores else score,
                "label": label.astype(np.int32),
            }
            for name, count in (("segment", shape.segments), ("channel", shape.channels)):
                names = pa.array([f"{name}_{number}" for number in range(count)])
                columns[name] = names.take(random.integers(count, size=size) * spread)
            if shape.weights:
                columns["weight"] = random.lognormal(size=size)
            for number in range(shape.features):
                columns[f"feature_{number}"] = _feature(random, number, size)
            first_id += size
            yield pa.table(columns)


def _feature(random, number, size):
    if number % 3 == 0:
        return random.lognormal(3, size=size).round(2)
    counts = random.poisson(2 + number, size).astype(np.int32)
    return (
        counts
        if number % 3 == 1
        else pa.array([f"kind {n}" for n in range(200)]).take(counts % 200)
    )


def load(shape, weekly_rows, folder, servers):
    """The URL of a new database with a `predictions` table, or the path of a file or a folder."""
    tables = chunks(shape, weekly_rows)
    if shape.engine == "parquet":
        pq.write_table(pa.concat_tables(tables), folder / "predictions.parquet")
        return str(folder / "predictions.parquet")
    if shape.engine == "folder":
        return _fill_folder(folder / "predictions", tables)
    if shape.engine == "duckdb":
        return _fill_duckdb(folder / "source.duckdb", tables)
    url = (
        f"sqlite:///{folder}/source.db"
        if shape.engine == "sqlite"
        else servers(shape.engine).new_database()
    )
    if shape.engine == "clickhouse":
        return _fill_clickhouse(url, tables, servers(shape.engine).folder)
    is_mysql = shape.engine in ("mariadb", "mysql")
    engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
    if is_mysql:
        _fill_mysql(engine, tables)
    else:
        _ingest(url, tables)
    with engine.connect() as db:
        if shape.join:
            db.exec_driver_sql("CREATE TABLE outcomes AS SELECT id, label FROM predictions")
        if shape.index:
            db.exec_driver_sql("CREATE INDEX by_time ON predictions (created_at)")
        analyze = "VACUUM ANALYZE" if shape.engine == "postgresql" else "ANALYZE"
        db.exec_driver_sql("ANALYZE TABLE predictions" if is_mysql else analyze)
    engine.dispose()
    return url


def _fill_folder(path, tables):
    for table in tables:
        days = table["created_at"].cast(pa.date32())
        for day in days.unique():
            (part := path / f"day={day}").mkdir(parents=True, exist_ok=True)
            name = f"part-{table['id'][0]}.parquet"
            pq.write_table(table.filter(pc.equal(days, day)), part / name)
    return str(path)


def _fill_duckdb(path, tables):
    import duckdb

    with duckdb.connect(path) as connection:
        connection.from_arrow(pa.concat_tables(tables)).create("predictions")
    return f"duckdb:///{path}"


def _fill_clickhouse(url, tables, server_folder):
    from clickhouse_connect import get_client

    pq.write_table(pa.concat_tables(tables), file := server_folder / "predictions.parquet")
    get_client(dsn=url, autogenerate_session_id=False).command(
        "CREATE TABLE predictions ENGINE = MergeTree ORDER BY created_at AS SELECT * REPLACE "
        "(toLowCardinality(segment) AS segment, toLowCardinality(channel) AS channel) "
        f"FROM file('{file}') SETTINGS schema_inference_make_columns_nullable = 0"
    )
    file.unlink()
    return url


def _fill_mysql(engine, tables):
    types = {pa.int32(): "INT", pa.int64(): "BIGINT", pa.float64(): "DOUBLE"}
    with engine.connect() as db:
        for table in tables:
            fields = {each.name: types.get(each.type, "VARCHAR(20)") for each in table.schema}
            listed = ", ".join(map(" ".join, (fields | {"created_at": "DATETIME"}).items()))
            db.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS predictions ({listed})")
            # The driver would take a Python object for each value.
            seconds = pc.floor_temporal(table["created_at"], unit="second").cast(pa.timestamp("s"))
            texts = (
                c.cast(pa.string()) for c in table.set_column(1, "created_at", seconds).columns
            )
            rows = pc.binary_join_element_wise(*texts, "','")
            for start in range(0, len(rows), _INSERT_ROWS):
                values = "'),('".join(rows.slice(start, _INSERT_ROWS).to_pylist())
                db.exec_driver_sql(f"INSERT INTO predictions VALUES ('{values}')")


def _ingest(url, tables):
    if url.startswith("sqlite"):
        from adbc_driver_sqlite import dbapi

        url = url.removeprefix("sqlite:///")
        tables = (
            table.set_column(1, "created_at", pc.strftime(table["created_at"], "%Y-%m-%d %H:%M:%S"))
            for table in tables
        )
    else:
        from adbc_driver_postgresql import dbapi
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        for table in tables:
            cursor.adbc_ingest("predictions", table, mode="create_append")
        connection.commit()


_JOINED = (
    "SELECT created_at, score, o.label, segment, channel "
    + "FROM predictions p JOIN outcomes o ON o.id = p.id"
)


def query(shape, first_week, weeks=1, more=""):
    """What a peer reads."""
    first, after = (
        f"{START + WEEK * week:%Y-%m-%d %H:%M:%S}" for week in (first_week, first_week + weeks)
    )
    source = f"({_JOINED}) AS joined" if shape.join else "predictions"
    columns = "segment, channel, label, score" + ", weight" * shape.weights + more
    if shape.engine == "folder":
        # The folders' names alone pick the rows, so no time is read.
        days = f"day >= DATE '{first[:10]}' AND day < DATE '{after[:10]}'"
        return f"SELECT {columns} FROM {source} WHERE {days}"
    return (
        f"SELECT {columns} FROM {source} WHERE created_at >= '{first}' AND created_at < '{after}'"
    )


def write_config(shape, url, folder, **settings):
    rows = {"query": _JOINED} if shape.join else {"table": "predictions"}
    monitor = {
        "name": "benchmark",
        "source": {"path": url} if shape.engine == "folder" else {"url": url} | rows,
        "columns": {"time": "created_at", "score": "score", "label": "label"}
        | ({"weight": "weight"} if shape.weights else {}),
        "slice_by": ["segment", "channel"],
    }
    path = folder / "rocwatch.yaml"
    path.write_text(json.dumps({"monitors": [monitor | settings]}))
    return path


def as_of(weeks):
    """When the last of so many weeks falls due."""
    return START + WEEK * weeks + timedelta(hours=6)
