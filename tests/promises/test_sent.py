"""What is found is sent, and a monitor that cannot see says so."""

import time
from datetime import datetime
from unittest.mock import patch

import pytest

from monitor.config.load import load_config
from monitor.errors import InputError, SourceUnavailable
from monitor.pipeline.scheduled import serve_monitor
from monitor.source.opening import open_source
from monitor.source.sql.source import SqlSource
from monitor.store.database import Store
from monitor.store.leases import Leases
from tests.promises.looks import ROC_AUC, crashing, reads, told, verdict
from tests.servers import wait_until
from tests.site import recent_monday

SOURCE_DOWN = None, "source_down"
FAULTS = [SourceUnavailable("too slow"), InputError("odd rows"), ZeroDivisionError()]


@pytest.fixture
def taught(site):
    site.add_weeks(4)
    site.run()
    return site


def exit_code(fault):
    return getattr(fault, "exit_code", 1)


def test_one_odd_row_stops_no_monitor(taught):
    taught.add_weeks(2, roc_auc=0.55)
    taught.sql(f"UPDATE predictions SET channel = '{'x' * 257}' WHERE id = 5000000")
    taught.run()
    assert ROC_AUC in told(taught, "firing")
    assert len(taught.overall()) == 6


@pytest.mark.parametrize("fault", FAULTS, ids=repr)
def test_later_failure_keeps_no_page_back(taught, fault):
    taught.add_weeks(2, roc_auc=0.55)
    with reads(taught, {5: fault}):
        taught.run(code=exit_code(fault))
    assert {ROC_AUC, SOURCE_DOWN} <= told(taught, "firing")


@pytest.mark.parametrize("good_weeks", [0, 1])
@pytest.mark.parametrize("fault", FAULTS, ids=repr)
def test_window_that_can_never_be_read_hides_no_later_drift(taught, fault, good_weeks):
    with reads(taught, {4: fault}):
        for roc_auc in [0.85, *[0.85] * good_weeks, 0.55]:
            taught.add_week(roc_auc)
            taught.run(code=exit_code(fault))
    assert {ROC_AUC, SOURCE_DOWN} <= taught.open_alerts() & told(taught, "firing")

    taught.run()
    assert len(taught.overall()) == taught.weeks
    assert ROC_AUC in taught.open_alerts()
    assert SOURCE_DOWN not in taught.open_alerts()


@pytest.mark.parametrize("fault", FAULTS, ids=repr)
def test_window_that_cannot_be_read_again_hides_no_late_labels(taught, fault):
    taught.add_week(0.55)
    taught.sql("UPDATE predictions SET label = NULL WHERE {week}")
    taught.run()
    taught.sql("UPDATE predictions SET label = truth")
    with reads(taught, {2: fault}):
        taught.run(days=1, code=exit_code(fault))
    assert ROC_AUC in told(taught, "firing")


def serve_once(site):
    config = load_config(site.write_config())
    (monitor,) = config.monitors
    now = datetime.fromisoformat(str(site.as_of()))
    with (
        Store(config.store.get_secret_value()) as store,
        Leases(store) as leases,
        open_source(monitor) as source,
        pytest.raises(SourceUnavailable),
    ):
        serve_monitor(config, monitor, leases, source, now)


def test_daemon_tries_a_window_twice_before_it_judges_later_ones_without_it(taught):
    taught.add_weeks(3)
    with reads(taught, {4: FAULTS[0]}) as weeks:
        serve_once(taught)
        assert len(taught.overall()) == 4
        serve_once(taught)
    assert weeks.count(4) == 2
    assert len(taught.overall()) == 6


def test_source_that_is_too_slow_for_every_window_is_not_asked_for_each(taught):
    taught.add_weeks(6)
    with reads(taught, dict.fromkeys(range(10), FAULTS[0])) as weeks:
        taught.run(code=1)
    assert len(weeks) == 3
    assert weeks[-1] == 9


def test_late_labels_page_although_some_rows_were_erased(taught):
    taught.add_week(0.55)
    taught.sql("UPDATE predictions SET label = NULL WHERE {week}")
    taught.run()
    taught.sql("DELETE FROM predictions WHERE {week} AND id % 50 = 0")
    taught.sql("UPDATE predictions SET label = truth")
    taught.run(days=1)
    assert ROC_AUC in told(taught, "firing")


@pytest.mark.parametrize("commit", range(1, 7))
def test_crash_in_a_sweep_loses_no_finding(taught, commit):
    taught.add_weeks(2, roc_auc=0.55)
    taught.sql("UPDATE predictions SET label = NULL WHERE id >= 4000000")
    taught.run()
    taught.sql("UPDATE predictions SET label = truth WHERE {week}", 4)
    with crashing(at=commit):
        taught.run(days=1)
        pytest.fail("it did not crash")
    taught.run(days=1)
    assert ROC_AUC in told(taught, "firing")


def test_label_means_the_same_in_a_week_without_negatives(site):
    site.monitor["labels"] = {"positive": 1}
    site.add_weeks(5)
    site.sql("UPDATE predictions SET label = -1 WHERE id % 20 = 0")
    site.sql("UPDATE predictions SET label = -1 WHERE {week} AND label = 0")
    site.run()
    newest = site.overall()[-1]
    assert newest["labelled"] == newest["positives"]
    assert (None, "prevalence") not in site.open_alerts()


def test_outage_between_reads_is_an_alert_until_it_ends(taught):
    taught.sql("ALTER TABLE predictions RENAME COLUMN score TO gone")
    taught.run(days=0.01, code=2)
    assert told(taught, "firing") == {SOURCE_DOWN}
    taught.sql("ALTER TABLE predictions RENAME COLUMN gone TO score")
    with reads(taught) as weeks:
        taught.run(days=0.02)
    assert not weeks
    assert told(taught, "resolved") == {SOURCE_DOWN}


def test_probe_every_lets_a_warehouse_sleep(taught):
    taught.monitor["source"]["probe_every"] = "6h"
    with patch.object(SqlSource, "probe") as probe:
        taught.run(days=0.2)
        assert probe.call_count == 0
        taught.run(days=0.3)
        taught.run(days=0.4)
        assert probe.call_count == 1


def test_daemon_shows_an_outage_although_nothing_is_due(site):
    site.start = recent_monday(2)
    site.add_weeks(2, rows=200)
    site.command("run")
    ended = time.time()
    (site.folder / "source.db").unlink()
    with site.serving() as daemon:
        wait_until(lambda: daemon.gauge("rocwatch_failures_total"))
        assert "source.db" in daemon.get("/monitor?name=fraud").data.decode()
        assert daemon.gauge("rocwatch_last_success_timestamp_seconds") <= ended


@pytest.fixture
def behind(taught):
    """A replica that lacks the last three days of a bad week."""
    taught.add_week(0.55)
    taught.sql("CREATE TABLE later AS SELECT * FROM predictions WHERE created_at >= '2024-02-02'")
    taught.sql("DELETE FROM predictions WHERE created_at >= '2024-02-02'")
    taught.run()
    return taught


def test_week_without_its_last_days_is_undecided_and_read_again_within_the_hour(behind):
    assert verdict(behind)["state"] == "undecided"
    behind.sql("INSERT INTO predictions SELECT * FROM later")
    behind.run(days=1 / 24)
    assert behind.overall()[-1]["rows"] == 2_000
    assert ROC_AUC in told(behind, "firing")


def test_replica_that_stays_behind_is_an_alert(behind):
    behind.run(days=1)
    assert behind.open_alerts() == {(None, "late_rows")}


def test_gap_is_real_once_later_rows_have_come(behind):
    behind.sql("INSERT INTO predictions (created_at, score) VALUES ('2024-02-05 01:00:00', 0.5)")
    behind.run(days=0.5)
    assert verdict(behind)["state"] == "undecided"
    behind.run(days=1)
    assert verdict(behind)["state"] == "firing"


def test_purged_week_that_lacked_its_last_days_is_not_read_for_ever(behind):
    behind.sql("DELETE FROM predictions")
    behind.run(days=40)
    with reads(behind) as weeks:
        behind.run(days=41)
    assert 4 not in weeks


def test_quiet_week_whose_rows_reach_its_end_is_judged_at_once(taught):
    taught.add_week(0.55, rows=1_200)
    taught.run()
    assert verdict(taught)["state"] == "firing"
