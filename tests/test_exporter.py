import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import sqlalchemy as sa
import typer
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from typer.testing import CliRunner

from monitor.cli.backfill import backfill
from monitor.config.model import Config
from monitor.domain.alerts import Alert, Silence
from monitor.domain.feature_drift import FeatureDrift, WindowDrift
from monitor.domain.metrics import METRICS
from monitor.domain.results import Figure, Result
from monitor.domain.revisions import Revision
from monitor.domain.slices import OVERALL, Slice, spell
from monitor.domain.table import ResultTable
from monitor.domain.verdicts import Verdict
from monitor.domain.windows import Calendar
from monitor.exporter import Exporter, Health, scrape
from monitor.exporter.history import openmetrics
from monitor.store import owners, schema
from monitor.store.alerts import save_alerts, save_silence
from monitor.store.database import Store
from monitor.store.feature_drift import save_drift
from monitor.store.monitors import MonitorStatus, add_generation, save_status
from monitor.store.verdicts import save_verdicts
from monitor.store.windows import append_revision, list_windows, update_revision
from tests.prometheus import promtool, series
from tests.servers import Postgres

CALENDAR = Calendar()
WEEK = CALENDAR.containing(datetime(2026, 3, 2, tzinfo=UTC))
APP = Slice([("channel", "app")])
MONITOR = {
    "name": "m",
    "source": {"url": "sqlite:///unused.db", "table": "t"},
    "columns": {"time": "t", "score": "s", "label": "l"},
}
CONFIG = Config(monitors=[MONITOR], receivers=[{"name": "oncall", "url": "http://127.0.0.1/"}])


@pytest.fixture
def store(tmp_path):
    with Store(f"sqlite:///{tmp_path}/rocwatch.db") as store:
        yield store


def exporter_of(store, health=None):
    return Exporter(store, lambda: CONFIG, health or Health())


def new_generation(store, fingerprint="a", monitor="m", **status):
    times = dict.fromkeys(["first_row_at", "first_due"], WEEK.start)
    with store.write() as db:
        generation = add_generation(db, monitor=monitor, fingerprint=fingerprint, **times)
        save_status(db, MonitorStatus(monitor, generation.id, **status))
    return generation.id


def result(slice=OVERALL, roc_auc=0.8):
    return Result(slice, 100, 80, 8, {"roc_auc": Figure(roc_auc, 0.6, 0.95)})


def add_window(store, generation, *results, week=0, number=1, verdicts=None):
    window = CALENDAR.shift(WEEK, week)
    revision = Revision(window, window.end, window.end, number)
    with store.write() as db:
        revision_id = append_revision(db, generation, revision, ResultTable.of(results)).id
        save_verdicts(db, revision_id, verdicts or {})
    return revision_id


def values(text, name, **labels):
    return [value for _, value in series(text, f"rocwatch_{name}", **labels)]


def test_a_new_process_serves_the_latest_window_with_one_label_for_each_column(store):
    generation = new_generation(store, last_success_at=WEEK.end, duration_seconds=2.5, failures=3)
    add_window(store, generation, result(), result(APP, 0.7), week=1)
    add_window(store, generation, result(roc_auc=0.9))

    text = exporter_of(store).render()

    assert series(text, "rocwatch_roc_auc") == [
        ({"monitor": "m", "level": "overall"}, 0.8),
        ({"monitor": "m", "level": "channel", "channel": "app"}, 0.7),
    ]
    of_slice = {"roc_auc_low": 0.6, "roc_auc_high": 0.95, "rows": 100, "label_coverage": 0.8}
    for name, value in (of_slice | {"labelled": 80, "positives": 8}).items():
        assert values(text, name, channel="app") == [value]
    of_monitor = {
        "window_end_timestamp_seconds": datetime(2026, 3, 16, tzinfo=UTC).timestamp(),
        "next_due_timestamp_seconds": datetime(2026, 3, 23, 6, tzinfo=UTC).timestamp(),
        "last_success_timestamp_seconds": WEEK.end.timestamp(),
        "last_duration_seconds": 2.5,
        "failures_total": 3,
    }
    for name, value in of_monitor.items():
        assert values(text, name, monitor="m") == [value]


def test_counters_start_at_zero_and_unknown_times_have_no_series(store):
    text = exporter_of(store).render()

    for name in [
        "failures_total",
        "store_errors_total",
        "outbox_depth",
        "outbox_refused",
        "open_alerts",
    ]:
        assert values(text, name) == [0]
    assert b"_timestamp_seconds" not in text


def test_undefined_figures_and_an_empty_windows_figures_have_no_series(store):
    generation, exporter = new_generation(store), exporter_of(store)
    one_class = replace(result(APP), figures={"roc_auc": Figure.undefined("one_class")})
    add_window(store, generation, result(), one_class)
    assert values(exporter.render(), "roc_auc") == [0.8]

    add_window(store, generation, Result(OVERALL, 0, 0, 0, {"found_at_k:5": Figure(0)}), week=1)
    text = exporter.render()

    assert values(text, "rows") == [0]
    assert values(text, "found_at_k") == values(text, "label_coverage") == []
    assert b'channel="app"' not in text


def test_a_revision_a_rejudging_and_a_new_generation_each_show_at_the_next_scrape(store):
    generation, exporter = new_generation(store), exporter_of(store)
    add_window(store, generation, result())
    exporter.render()

    revision_id = add_window(store, generation, result(roc_auc=0.7), number=2)
    text = exporter.render()
    assert (values(text, "roc_auc"), values(text, "window_revision")) == ([0.7], [2])

    verdict = Verdict("firing", None, 0.71, 0.85, 0.83, None, detectable=0.04)
    with store.write() as db:
        save_verdicts(db, revision_id, {OVERALL: {"roc_auc": verdict}})
    text = exporter.render()
    assert values(text, "verdict", metric="roc_auc", state="firing") == [1]
    names = "judged_value", "baseline", "bound", "detectable_change"
    assert [values(text, name) for name in names] == [[0.71], [0.85], [0.83], [0.04]]
    assert values(text, "bound", side="upper") == []

    add_window(store, new_generation(store, "b"), result(roc_auc=0.65), week=-1)
    assert values(exporter.render(), "roc_auc") == [0.65]


def several(store, count):
    """An exporter of so many monitors that each have a window, and their generations."""
    config = Config(monitors=[MONITOR | {"name": f"m{number}"} for number in range(count)])
    generations = [new_generation(store, monitor=each.name) for each in config.monitors]
    for generation in generations:
        add_window(store, generation, result())
    return Exporter(store, lambda: config, Health()), generations


def test_a_change_in_one_monitor_reads_and_renders_no_other(store, monkeypatch):
    exporter, generations = several(store, 20)
    exporter.render()
    add_window(store, generations[7], result(roc_auc=0.7), week=1)
    rendered, queries, samples = [], [], scrape.latest_samples
    monkeypatch.setattr(
        scrape, "latest_samples", lambda *each: rendered.append(each[0].name) or samples(*each)
    )
    sa.event.listen(store._engine, "before_cursor_execute", lambda *each: queries.append(each[2]))

    text = exporter.render()

    assert rendered == ["m7"]
    assert len(queries) < 20
    assert values(text, "roc_auc") == [0.8] * 7 + [0.7] + [0.8] * 12
    promtool("check", "metrics", input=text)


def test_a_long_read_that_moves_on_is_no_fault_once_there_are_values_to_serve(store, monkeypatch):
    exporter, _ = several(store, 20)
    monkeypatch.setattr(scrape, "STORE_WAIT_SECONDS", 0.4)
    monkeypatch.setattr(scrape, "newest_whole_preview", lambda *_: time.sleep(0.03))

    assert values(exporter.render(), "store_up") == [0]
    exporter._reading.start().result()
    text = exporter.render()

    assert (values(text, "store_up"), values(text, "roc_auc")) == ([1], [0.8] * 20)
    exporter._reading.start().result()


def test_feature_drift_that_is_stored_again_shows_at_the_next_scrape(store):
    config = Config(monitors=[MONITOR | {"columns": MONITOR["columns"] | {"features": ["a"]}}])
    generation, exporter = new_generation(store), Exporter(store, lambda: config, Health())
    for distance in (0.1, 0.2):
        drift = WindowDrift(WEEK.start, {"a": FeatureDrift(distance)}, {})
        with store.write() as db:
            save_drift(db, generation, drift, "basis", f"stamp {distance}")

        assert values(exporter.render(), "feature_drift", feature="a") == [distance]


def test_values_come_back_from_the_parser_as_they_were_written(store):
    texts = ['a"b', "a\\", "\\n", "a\nb", '",x="1"} 2', "{0} %s # é🙂", " ", None]
    results = [result(Slice([("channel", text)])) for text in texts]
    add_window(store, new_generation(store), *results)

    found = series(exporter_of(store).render(), "rocwatch_roc_auc")

    assert [labels["channel"] for labels, _ in found] == [spell(text) for text in texts]


def test_a_monitor_that_left_the_config_has_no_series(store):
    add_window(store, new_generation(store, monitor="gone"), result())
    with store.write() as db:
        save_alerts(db, [Alert("gone", OVERALL, "roc_auc", "critical", WEEK.end, "")])

    assert b"gone" not in exporter_of(store).render()


def test_open_alerts_say_whether_they_are_silenced(store):
    now = datetime.now(UTC)
    alert = Alert("m", APP, "roc_auc", "critical", now, "")
    others = [
        replace(alert, id="2", metric="volume"),
        replace(alert, id="3", metric="pr_auc", resolved_at=now),
    ]
    with store.write() as db:
        save_alerts(db, [alert, *others])
        save_silence(db, Silence(now + timedelta(hours=1), "known", metric="volume"))
        save_silence(db, Silence(now - timedelta(hours=1), "over"))

    text = exporter_of(store).render()

    assert values(text, "alert_firing", channel="app", severity="critical") == [1, 1]
    silenced = {each["metric"]: on for each, on in series(text, "rocwatch_alert_silenced")}
    assert silenced == {"roc_auc": 0, "volume": 1}
    assert values(text, "open_alerts") == [2]


def test_held_windows_the_config_s_own_outbox_and_the_process_are_shown(store, monkeypatch):
    monkeypatch.setattr(owners, "own_monitors", lambda *_: {"m"})
    generation = new_generation(store)
    for week in range(2):
        add_window(store, generation, result(), week=week)
    row = {"receiver": "oncall", "monitor": "m", "content": {}, "progress": {}, "attempts": 1}
    row |= {"created_at": WEEK.end, "next_attempt_at": WEEK.end}
    statuses = ["waiting", "waiting", "refused", "delivered"]
    with store.write() as db:
        update_revision(db, generation, replace(list_windows(db, generation)[0], held_loss=0.5))
        rows = [row | {"id": str(n), "status": status} for n, status in enumerate(statuses)]
        rows.append(row | {"id": "foreign", "status": "waiting", "monitor": "of another config"})
        db.execute(sa.insert(schema.outbox), rows)

    text = exporter_of(store, Health(True, 4, WEEK.end, False, {"m": WEEK.start})).render()

    expected = {
        "held_windows": 1,
        "outbox_depth": 2,
        "outbox_refused": 1,
        "leader": 1,
        "store_errors_total": 4,
        "config_ok": 0,
        "last_tick_timestamp_seconds": WEEK.end.timestamp(),
        "busy_since_timestamp_seconds": WEEK.start.timestamp(),
    }
    assert {name: values(text, name)[0] for name in expected} == expected


def test_the_last_good_values_are_served_while_the_store_is_down():
    with Postgres() as server, Store(server.url()) as store:
        add_window(store, new_generation(store), result())
        exporter = exporter_of(store)
        exporter.render()

        server.stop()
        text = exporter.render()
        assert (values(text, "store_up"), values(text, "roc_auc")) == ([0], [0.8])
        assert values(exporter_of(store).render(), "store_up") == [0]

        server.start()
        assert values(exporter.render(), "store_up") == [1]


def test_a_store_that_hangs_holds_up_no_scrape_and_only_one_thread(postgres_url, monkeypatch):
    with Store(postgres_url) as store:
        add_window(store, new_generation(store), result())
        exporter = exporter_of(store)
        exporter.render()

        with store.write() as db, monkeypatch.context() as patch:
            db.exec_driver_sql("LOCK TABLE rocwatch_monitors")
            patch.setattr(scrape, "STORE_WAIT_SECONDS", 0.05)
            for _ in range(3):
                text = exporter.render()
                assert (values(text, "store_up"), values(text, "roc_auc")) == ([0], [0.8])
            assert [thread.name for thread in threading.enumerate()].count("scrape") == 1

        assert values(exporter.render(), "store_up") == [1]


def test_promtool_accepts_every_figure_under_awkward_names_and_values(store):
    figures = {
        name + (':a "b"' if metric.parameter else ""): Figure(0.5, 0.4, 0.6, error=0.01)
        for name, metric in METRICS.items()
    }
    columns = "order", "Sales Channel", "job", "le", "k", "state", "__name__", "größe", "1st"
    texts = "01", "1", "all", "", "None", None, "(null)", 'a"b\\\n<script>{x="1"} 2', "\r\0é🙂"
    slices = [
        Slice([(column, text)])
        for column in (*columns, "selector", "slice_selector")
        for text in texts
    ]
    results = [Result(s, 9, 8, 2, figures, 0, {"no_score": 1}, ("inverted",)) for s in slices]
    verdict = {"precision_at_k:5": Verdict("undecided", "few_positives", 0.1, 0.2, 0.1, 0.3)}
    add_window(store, new_generation(store), *results, verdicts=dict.fromkeys(slices, verdict))

    text = exporter_of(store).render()

    promtool("check", "metrics", input=text)
    lines = [line.rpartition(b" ")[0] for line in text.split(b"\n") if line[:1] not in b"#"]
    assert len(set(lines)) == len(lines)
    for name in METRICS:
        assert text.count(f"\nrocwatch_{name}{{".encode()) == len(slices)
    assert text.count(b'k="a \\"b\\""') == len(slices) * 5 * 4


def test_promtool_accepts_a_camel_case_column(store):
    add_window(store, new_generation(store), result(Slice([("salesChannel", "app")])))

    promtool("check", "metrics", input=exporter_of(store).render())


def test_backfill_prints_each_window_at_the_time_that_it_fell_due(store, tmp_path):
    generation = new_generation(store)
    for week, roc_auc in enumerate([0.8, 0.7]):
        add_window(store, generation, result(roc_auc=roc_auc), result(APP), week=week)
    (tmp_path / "rocwatch.yaml").write_text(f"monitors: [{MONITOR}]")
    app = typer.Typer()
    app.command()(backfill)

    printed = CliRunner().invoke(app, ["-c", str(tmp_path / "rocwatch.yaml")]).stdout

    families = {family.name: family for family in text_string_to_metric_families(printed)}
    overall = [s for s in families["rocwatch_roc_auc"].samples if s.labels["level"] == "overall"]
    assert [(float(sample.timestamp), sample.value) for sample in overall] == [
        (datetime(2026, 3, 9, 6, tzinfo=UTC).timestamp(), 0.8),
        (datetime(2026, 3, 16, 6, tzinfo=UTC).timestamp(), 0.7),
    ]


@pytest.mark.parametrize(("hours", "printed"), [(8, False), (10, True)])
def test_backfill_leaves_out_the_hours_that_prometheus_holds_in_memory(store, hours, printed):
    add_window(store, new_generation(store), result())

    with store.read() as db:
        text = b"".join(openmetrics(db, CONFIG.monitors, WEEK.end + timedelta(hours=hours)))

    assert (b"rocwatch_roc_auc" in text) is printed
