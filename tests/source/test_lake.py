"""`source.path`, beyond what every source passes: folders, partitions, formats and S3."""

import gzip
import socket
import subprocess
import sys
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from monitor.config.load import load_config
from monitor.domain.windows import Calendar
from monitor.errors import InputError, SourceUnavailable
from monitor.source.files.file import File
from tests.servers import free_port
from tests.source.s3 import Minio
from tests.source.tables import WEEK, rows_in, scores_of, source_at, utc


@pytest.fixture(scope="module")
def rows():
    """Five a day from 1 November to 31 January, some of them at midnight."""
    random = np.random.default_rng(0)
    at = pd.date_range("2025-11-01", "2026-02-01", freq="288min", tz="UTC", inclusive="left")
    return pd.DataFrame(
        {
            "at": at,
            "score": random.random(len(at)),
            "label": random.integers(2, size=len(at)),
            "channel": random.choice(["web", "a/b=c", None], len(at)),
        }
    )


def expected(rows):
    inside = rows[(rows["at"] >= WEEK.start) & (rows["at"] < WEEK.end)]
    groups = inside.groupby([inside.channel.fillna(""), "label"]).score
    return {((channel or None,), str(label)): sorted(own) for (channel, label), own in groups}


def write(rows, folder, filesystem=None, **partitions):
    table = pa.table(rows.assign(**partitions))
    options = {"partitioning": list(partitions), "partitioning_flavor": "hive"}
    ds.write_dataset(table, folder, format="parquet", filesystem=filesystem, **options)


def source_in(path, columns=None, **source):
    return source_at(
        None, source={"path": str(path), **source}, columns=columns, slice_by="channel"
    )


def read(path, columns=None, **source):
    with source_in(path, columns, **source) as opened:
        return opened.read(WEEK)


@pytest.fixture
def opened(monkeypatch):
    """The folders of the files that have been opened."""
    folders, open_file = set(), File.open

    def noting(file):
        folders.add(file.partition[0][1])
        return open_file(file)

    monkeypatch.setattr(File, "open", noting)
    return folders


LAYOUTS = {
    "a day": lambda at: {"dt": at.dt.strftime("%Y-%m-%d")},
    "a day as a number": lambda at: {"ds": at.dt.strftime("%Y%m%d")},
    "a month": lambda at: {"month": at.dt.strftime("%Y-%m")},
    "parts": lambda at: {"year": at.dt.year, "month": at.dt.month, "day": at.dt.day},
    "a week": lambda at: {"week": (at - pd.to_timedelta((at.dt.day_of_week + 4) % 7, "D")).dt.date},
    "a day in Auckland": lambda at: {"dt": at.dt.tz_convert("Pacific/Auckland").dt.date},
    "a day in Honolulu": lambda at: {"dt": at.dt.tz_convert("Pacific/Honolulu").dt.date},
    "the day of loading": lambda at: {"dt": (at + pd.to_timedelta(at.index % 40, "D")).dt.date},
    "a day long before": lambda at: {"dt": (at - pd.to_timedelta(at.index % 50, "D")).dt.date},
    "a model's date": lambda at: {"model": np.where(at.index % 2, "20250101", "20250601")},
    "a model's date, then a day": lambda at: {"model": 20250101 + at.index % 6, "dt": at.dt.date},
    "numbers that look like months": lambda at: {"store": 200101 + at.index % 9},
    "an old campaign beside a new one": lambda at: {
        "began": np.where((at.index % 2 == 0) | (at < "2026-01-02"), "2025-10-01", "2026-01-02")
    },
    "a day or none": lambda at: {"dt": at.dt.strftime("%Y-%m-%d").mask(at.index % 7 == 0)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_partitioning_gives_the_windows_rows(rows, tmp_path, layout):
    write(rows, tmp_path, **LAYOUTS[layout](rows["at"]))
    assert scores_of(read(tmp_path)) == expected(rows)


@pytest.mark.parametrize("mode", ["exact", "pushdown"])
def test_a_folder_gives_its_column_null_and_odd_letters_included(rows, tmp_path, mode):
    write(rows, tmp_path, channel=rows.channel, dt=rows["at"].dt.date)
    assert scores_of(read(tmp_path, mode=mode)) == expected(rows)


def test_earlier_partitions_are_not_opened(rows, tmp_path, opened):
    write(rows, tmp_path, dt=rows["at"].dt.date)
    read(tmp_path)
    assert min(opened) == "2026-01-04"


@pytest.mark.parametrize("mode", ["exact", "pushdown"])
def test_the_time_may_be_the_partition_and_then_names_alone_decide(rows, tmp_path, opened, mode):
    write(rows.drop(columns="at"), tmp_path, day=rows["at"].dt.date)
    assert scores_of(read(tmp_path, {"time": "day"}, mode=mode)) == expected(rows)
    near = {str(date(2026, 1, 4) + timedelta(days)) for days in range(10)}
    assert opened == {*near, "2026-01-31"}


def test_a_broken_file_stops_only_the_windows_that_it_may_be_in(rows, tmp_path):
    write(rows, tmp_path, dt=rows["at"].dt.date)
    for day in ("2025-11-01", "2025-12-10", "2026-01-31"):
        (tmp_path / f"dt={day}/part-0.parquet").write_bytes(b"PAR1 half written")
    with source_in(tmp_path) as source:
        source.probe()
        assert source.first_time() == utc(2025, 11, 1)
        assert scores_of(source.read(WEEK)) == expected(rows)
        with pytest.raises(InputError, match=r"dt=2025-12-10/part-0\.parquet"):
            source.read(Calendar().window_of(date(2025, 12, 10)))


def test_a_broken_file_stops_later_windows_once_folders_dates_prove_false(rows, tmp_path):
    write(rows, tmp_path, store=200101 + rows.index % 9)
    (tmp_path / "store=200102/part-0.parquet").write_bytes(b"PAR1 half written")
    with pytest.raises(InputError, match="store=200102"):
        read(tmp_path)


@pytest.mark.parametrize("mode", ["exact", "pushdown"])
@pytest.mark.parametrize("is_partitioned", [False, True], ids=["by DuckDB", "by Arrow"])
def test_a_corrupt_page_is_blamed_on_its_file(rows, tmp_path, mode, is_partitioned):
    rows = rows.assign(at=rows["at"].dt.as_unit("us"))
    write(rows, tmp_path, **{"channel" if is_partitioned else "lot": rows.index % 3})
    [file] = tmp_path.glob("*=1/*")
    page = pq.read_metadata(file).row_group(0).column(1).data_page_offset
    with file.open("r+b") as damaged:
        damaged.seek(page)
        damaged.write(b"\xff" * 40)
    with pytest.raises(InputError, match=r"Cannot read .*=1/part-0\.parquet") as fault:
        read(tmp_path, mode=mode)
    assert str(fault.value).isprintable()


@pytest.fixture
def listed(rows, tmp_path):
    """A source that has listed two files, which DuckDB opens itself, and the rows of each."""
    rows = rows.assign(at=rows["at"].dt.as_unit("us"))
    halves = {"a.parquet": rows[::2], "b.parquet": rows[1::2]}
    for name, half in halves.items():
        half.to_parquet(tmp_path / name, index=False)
    with source_in(tmp_path, timezone="Asia/Tokyo") as source:
        assert scores_of(source.read(WEEK)) == expected(rows)
        yield source, halves


@pytest.mark.parametrize("name", ["a.parquet", "b.parquet"])
@pytest.mark.parametrize("change", [{"score": 1}, {"channel": 0.5}, {"label": 1}])
def test_a_file_that_is_rewritten_changes_no_others_values(listed, tmp_path, name, change):
    source, halves = listed
    halves[name].assign(**change).to_parquet(tmp_path / name, index=False)
    assert scores_of(source.read(WEEK)) == scores_of(read(tmp_path))


@pytest.mark.parametrize("name", ["a.parquet", "b.parquet"])
def test_a_file_that_is_rewritten_with_no_zone_is_refused(listed, tmp_path, name):
    source, halves = listed
    local = halves[name].assign(at=halves[name]["at"].dt.tz_localize(None))
    local.to_parquet(tmp_path / name, index=False)
    with pytest.raises(InputError, match="different types"):
        source.read(WEEK)


def test_a_file_that_vanishes_is_named(listed, tmp_path):
    (tmp_path / "b.parquet").unlink()
    with pytest.raises(InputError, match=r"Cannot read .*b\.parquet"):
        listed[0].read(WEEK)


def test_storage_that_fails_to_give_a_later_file_fails_the_read(rows, tmp_path, monkeypatch):
    write(rows, tmp_path, dt=rows["at"].dt.date)
    open_file = File.open

    def failing(file):
        if "2026-01-20" in file.path:
            raise OSError("AWS Error SLOW_DOWN during GetObject operation")
        return open_file(file)

    monkeypatch.setattr(File, "open", failing)
    with pytest.raises(SourceUnavailable, match="SLOW_DOWN"):
        read(tmp_path)


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()])
@pytest.mark.parametrize("use_dictionary", [True, False])
@pytest.mark.parametrize("unit", ["us", "ns"], ids=["opened by DuckDB", "opened by Arrow"])
def test_a_slices_text_may_be_stored_in_any_way(rows, tmp_path, kind, use_dictionary, unit):
    table = pa.table(rows.assign(at=rows["at"].dt.as_unit(unit)))
    table = table.set_column(3, "channel", table["channel"].cast(kind))
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=7, use_dictionary=use_dictionary)
    assert scores_of(read(tmp_path)) == expected(rows)


@pytest.mark.parametrize("name", ["[b].parquet", "*.parquet", "it's.parquet"])
def test_a_files_name_is_no_pattern(rows, tmp_path, name):
    rows[::2].to_parquet(tmp_path / name)
    rows[1::2].to_parquet(tmp_path / "b.parquet")
    assert scores_of(read(tmp_path)) == expected(rows)


def test_a_link_doubles_no_rows(rows, tmp_path):
    write(rows, tmp_path, channel=rows.channel)
    (tmp_path / "busiest").symlink_to(tmp_path / "channel=web")
    (tmp_path / "latest.parquet").symlink_to(tmp_path / "channel=web/part-0.parquet")
    assert scores_of(read(tmp_path)) == expected(rows)


def test_parquet_may_be_named_after_its_compression(rows, tmp_path):
    rows[::2].to_parquet(tmp_path / "a.parquet")
    rows[1::2].to_parquet(tmp_path / "b.parquet.gzip", compression="gzip")
    assert scores_of(read(tmp_path)) == expected(rows)


@pytest.mark.parametrize("name", ["b.csv.zip", "b.csv.1", "b.csv-20260105.gz", "b.gz", "b.orc"])
def test_a_file_that_may_hold_rows_is_not_passed_over(rows, tmp_path, name):
    rows.to_csv(tmp_path / "a.csv")
    (tmp_path / name).write_text("rows")
    with pytest.raises(InputError, match=f"{name}, which may hold rows"):
        read(tmp_path)
    assert scores_of(read(tmp_path / "*.csv")) == expected(rows)


def test_a_glob_may_have_two_double_stars(rows, tmp_path):
    write(rows[::2], tmp_path / "eu/fraud", dt=rows["at"].dt.date)
    write(rows[1::2], tmp_path / "us/east/fraud", month=rows["at"].dt.month, day=rows["at"].dt.day)
    write(rows, tmp_path / "eu/churn")
    assert scores_of(read(tmp_path / "**/fraud/**/*.parquet")) == expected(rows)


@pytest.mark.parametrize("inner", ["data", "data/model=a", "*/*/*.parquet"])
@pytest.mark.parametrize(
    ("log", "name"), [("metadata/v1.metadata.json", "Iceberg"), ("_delta_log/0.json", "Delta")]
)
def test_a_path_into_a_table_with_a_log_is_refused(rows, tmp_path, inner, log, name):
    write(rows, tmp_path / "data", model="a")
    (tmp_path / log).parent.mkdir()
    (tmp_path / log).write_text("{}")
    with pytest.raises(InputError, match=name):
        read(tmp_path / inner)


@pytest.mark.parametrize("mode", ["exact", "pushdown"])
@pytest.mark.parametrize("kind", [pa.float32(), pa.decimal256(50, 1)])
def test_a_score_keeps_its_value_beside_another_files_doubles(rows, tmp_path, kind, mode):
    table = pa.table(rows.assign(score=0.7))
    pq.write_table(table, tmp_path / "a.parquet")
    scores = pa.array(["0.7"] * len(table)).cast(kind)
    pq.write_table(table.set_column(1, "score", scores), tmp_path / "b.parquet")
    batch = read(tmp_path, mode=mode)
    assert {score for group in batch.groups for score in group.scores} == {0.7}
    assert sum(group.rows for group in batch.groups) == 70


def test_sparks_own_timestamps_are_instants_whatever_the_zone(rows, tmp_path):
    table, options = pa.table(rows[::2]), {"flavor": "spark", "store_schema": False}
    with pq.ParquetWriter(tmp_path / "a.parquet", table.schema, **options) as writer:
        writer.write(table)
        writer.add_key_value_metadata({"org.apache.spark.version": "3.5.1"})
    assert scores_of(read(tmp_path, timezone="Asia/Tokyo")) == expected(rows[::2])
    rows[1::2].to_parquet(tmp_path / "b.parquet")
    assert scores_of(read(tmp_path, timezone="Asia/Tokyo")) == expected(rows)


def test_what_spark_leaves_beside_its_files_is_passed_over(rows, tmp_path):
    write(rows, tmp_path, dt=rows["at"].dt.date)
    write(rows, tmp_path / "_temporary/0")
    for name in ("_SUCCESS", "README", "notes.txt", "dt=2026-01-06/.part-0.parquet.crc"):
        (tmp_path / name).write_text("not rows")
    (tmp_path / "dt=2026-01-06/part-1.parquet").touch()
    assert scores_of(read(tmp_path)) == expected(rows)


def test_an_export_beside_its_table_is_not_counted_twice(rows, tmp_path):
    write(rows, tmp_path)
    rows.to_csv(tmp_path / "export.csv")
    with pytest.raises(InputError, match=r"export\.csv among files of another format"):
        read(tmp_path)
    assert scores_of(read(tmp_path / "*.parquet")) == expected(rows)


@pytest.mark.parametrize("pattern", ["", "/*", "/dt=*/*.parquet", "/**/*.parquet", "/dt=2026-*"])
def test_globs(rows, tmp_path, pattern):
    write(rows, tmp_path / "[v2]", dt=rows["at"].dt.date)
    assert scores_of(read(f"{tmp_path}/[v2]{pattern}")) == expected(rows)


@pytest.mark.parametrize("pattern", ["", "/*.parquet", "/**/*.parquet"])
def test_a_table_format_with_a_log_is_refused(rows, tmp_path, pattern):
    write(rows, tmp_path)
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log/0.json").write_text("{}")
    with pytest.raises(InputError, match="Delta Lake"):
        read(f"{tmp_path}{pattern}")


def test_files_may_differ_in_names_types_and_columns(rows, tmp_path):
    old, new = rows[rows["at"] < "2026-01-08"], rows[rows["at"] >= "2026-01-08"]
    old = old.astype({"label": bool, "channel": "category", "at": "datetime64[ms, Asia/Tokyo]"})
    old.rename(columns=str.upper).to_parquet(tmp_path / "a.parquet")
    new.assign(amount=1.5).astype({"at": "datetime64[ns, UTC]"}).to_parquet(tmp_path / "b.parquet")
    with source_in(tmp_path, {"features": ["amount"]}) as source:
        assert scores_of(source.read(WEEK)) == expected(rows)
        assert source.sample(WEEK, 100, 0).features["amount"].is_missing.sum() == 15


def test_times_of_two_kinds_are_refused(rows, tmp_path):
    rows.to_parquet(tmp_path / "a.parquet")
    rows.assign(at=rows["at"].dt.tz_localize(None)).to_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"different types .*tz=UTC"):
        read(tmp_path)


def test_sparks_own_timestamps(rows, tmp_path):
    pq.write_table(pa.table(rows), tmp_path / "part-0.c000", flavor="spark")
    assert scores_of(read(tmp_path)) == expected(rows)


@pytest.mark.parametrize("mode", ["exact", "pushdown"])
def test_csv_files_are_read_as_evaluate_reads_them(rows, tmp_path, mode):
    for day, own in rows.groupby(rows["at"].dt.date):
        text = "Daily export\n\n" + own.to_csv(index=False, sep=";", decimal=",")
        (tmp_path / f"{day}.csv.gz").write_bytes(gzip.compress(text.encode()))
    (tmp_path / "empty.csv").write_text("at;score;label;channel\n")
    assert scores_of(read(tmp_path, mode=mode)) == expected(rows)


def test_a_window_with_no_file_is_empty_and_new_files_are_seen(rows, tmp_path):
    rows[:10].to_parquet(tmp_path / "a.parquet")
    assert rows_in(read(tmp_path)) == 0
    rows.to_parquet(tmp_path / "a.parquet")
    assert scores_of(read(tmp_path)) == expected(rows)


def test_a_wrong_path_is_named(tmp_path):
    with pytest.raises(InputError, match=r"typo: there is no such file or folder"):
        read(tmp_path / "typo")
    with pytest.raises(InputError, match=r"\*\.csv: it has no Parquet"):
        read(tmp_path / "*.csv")


def config_with(source, folder):
    columns = "{time: at, score: score}"
    (folder / "a.yaml").write_text(f"monitors: [{{name: m, columns: {columns}, source: {source}}}]")
    return load_config(folder / "a.yaml")


def test_a_path_starts_at_the_config(tmp_path):
    assert config_with("{path: lake}", tmp_path).monitors[0].source.path == f"{tmp_path}/lake"
    assert config_with("{path: 's3a://b/k'}", tmp_path).monitors[0].source.path == "s3://b/k"


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("{table: t}", "either url"),
        ("{path: lake, table: t}", "takes no table"),
        ("{path: lake, s3: {region: eu}}", "only for a path that starts with s3://"),
        ("{path: 's3://b', s3: {access_key: hunter22}}", "both access_key and secret_key"),
        ("{path: 's3://me:hunter22@b/k'}", "keys in source.s3"),
        ("{path: 'postgresql://me:hunter22@db/shop'}", "A database goes in url"),
    ],
)
def test_a_wrong_source_is_refused(tmp_path, source, fault):
    with pytest.raises(InputError, match=fault) as refusal:
        config_with(source, tmp_path)
    assert "hunter22" not in str(refusal.value)


@pytest.fixture(scope="module")
def minio(rows):
    with Minio() as server:
        filesystem, recent = server.filesystem(), rows[rows["at"] >= "2026-01-01"]
        write(recent, "lake/parquet", filesystem, dt=recent["at"].dt.date)
        with filesystem.open_output_stream("lake/csv/rows.csv.gz") as file:
            file.write(rows.to_csv(index=False).encode())
        yield server


@pytest.mark.parametrize("path", ["parquet", "parquet/", "parquet/*/*.parquet", "csv/rows.csv.gz"])
def test_s3(rows, minio, path):
    assert scores_of(read(f"s3://lake/{path}", s3=minio.settings)) == expected(rows)


def test_s3_takes_its_address_and_keys_from_the_environment(rows, minio, monkeypatch):
    names = ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    for name, value in zip(names, minio.settings.values(), strict=True):
        monkeypatch.setenv(name, value)
    assert scores_of(read("s3://lake/parquet", mode="pushdown")) == expected(rows)


def test_s3_that_refuses_is_down_or_hangs_is_unavailable(minio):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        changes = {
            "ACCESS_DENIED": {"secret_key": "hunter22"},
            "NETWORK_CONNECTION": {"endpoint": f"http://127.0.0.1:{free_port()}"},
            "source.timeout": {"endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}"},
        }
        for cause, change in changes.items():
            timeout = "0.5s" if cause == "source.timeout" else "1m"
            with pytest.raises(SourceUnavailable, match=cause) as fault:
                read("s3://lake/parquet", s3=minio.settings | change, timeout=timeout)
            assert "hunter22" not in str(fault.value)


def test_s3_with_many_files_in_a_folder(rows, minio):
    write(rows, "lake/many", minio.filesystem(), batch=rows.index // 25)
    assert scores_of(read("s3://lake/many", s3=minio.settings)) == expected(rows)


@pytest.mark.path
def test_serve_ends_on_sigterm_while_s3_has_stalled(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        s3 = {"endpoint": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        s3 |= {"access_key": Minio.access_key, "secret_key": Minio.secret_key}
        config_with({"path": "s3://lake/parquet", "s3": s3}, tmp_path)
        config = tmp_path / "a.yaml"
        config.write_text(f"listen: '127.0.0.1:{free_port()}'\n{config.read_text()}")
        serving = subprocess.Popen([sys.executable, "-m", "monitor", "serve", "-c", config])
        try:
            silent.settimeout(60)
            with silent.accept()[0]:
                serving.terminate()
                assert serving.wait(25) == 0
        finally:
            serving.kill()
