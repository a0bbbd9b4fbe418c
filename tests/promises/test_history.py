"""History is never replaced by less."""

import pytest

from tests.promises.looks import ROC_AUC, drift_alerts, purge, reads, resolutions, told

HELD_WINDOW = None, "held_window"


@pytest.mark.parametrize(
    ("percent", "labels", "is_taken"),
    [
        (5, "same", False),
        (5, "some", True),
        (30, "some", False),
        (30, "all", True),
        (60, "all", False),
    ],
)
def test_read_that_has_lost_rows_is_taken_only_for_what_it_brings(site, percent, labels, is_taken):
    site.add_weeks(5)
    pending = {"same": 0, "some": 3, "all": 100}[labels]
    site.sql(f"UPDATE predictions SET label = NULL WHERE {{week}} AND id % 100 >= {100 - pending}")
    site.run()
    site.sql(f"DELETE FROM predictions WHERE {{week}} AND id % 100 < {percent}")
    site.sql("UPDATE predictions SET label = truth")
    site.run(days=1)
    newest = site.overall()[-1]
    assert newest["rows"] == (2_000 - 20 * percent if is_taken else 2_000)
    assert newest["held"] is not is_taken
    assert (HELD_WINDOW in told(site, "firing")) == (not is_taken and percent > 10)


def test_small_losses_add_up(firing):
    for day in range(3):
        firing.sql(f"DELETE FROM predictions WHERE {{week}} AND id % 125 = {day}")
        firing.run(days=day + 1)
    assert [each["rows"] for each in firing.overall("--all-revisions")[4:]] == [2_000, 1_984]
    assert firing.overall()[-1]["held"]


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM predictions",
        "UPDATE predictions SET label = NULL",
        "UPDATE predictions SET score = NULL",
        "DELETE FROM predictions WHERE {week} AND label = 1 AND score < 0.1",
    ],
)
def test_no_purge_resolves_an_alert_or_changes_a_figure(firing, statement):
    alerts, before = drift_alerts(firing), firing.overall()
    firing.sql(statement)
    firing.run(days=1)
    assert [each["roc_auc"] for each in firing.overall()] == [each["roc_auc"] for each in before]
    assert drift_alerts(firing) == alerts
    assert not resolutions(firing)


def test_held_window_ends_when_the_rows_are_back(firing):
    firing.sql("CREATE TABLE kept AS SELECT * FROM predictions WHERE {week}")
    firing.sql("DELETE FROM predictions WHERE {week}")
    firing.run(days=1)
    firing.sql("INSERT INTO predictions SELECT * FROM kept")
    firing.run(days=2)
    assert told(firing, "resolved") == {HELD_WINDOW}
    assert not firing.overall()[-1]["held"]


def test_table_that_drops_its_oldest_rows_is_no_alert(site):
    site.add_weeks(5)
    site.run()
    purge(site, 3)
    site.run(days=1)
    assert not site.pages()


def test_new_measure_is_added_where_the_rows_are_the_same_and_read_only_once(firing):
    firing.monitor["labels"] = {"revise_for": "0d"}
    purge(firing, 2)
    firing.monitor["measures"] = {"calibration": True}
    assert "without the new measures" in firing.run(days=1).err
    stored = firing.overall("--all-revisions")
    assert ["brier" in each for each in stored] == [False, False, True, True, True]
    with reads(firing) as weeks:
        firing.run(days=2)
    assert not weeks


def test_bound_on_a_figure_that_the_baseline_lacks_says_so(firing):
    purge(firing, 4)
    firing.monitor |= {"measures": {"calibration": True}, "bounds": {"brier": "learnt"}}
    firing.run(days=1)
    assert {ROC_AUC, (None, "no_baseline")} <= firing.open_alerts()


@pytest.mark.parametrize("purged", [0, 6], ids=["whole", "purged"])
def test_reordered_slice_columns_keep_their_results_verdicts_and_alerts(site, purged):
    def crosses(level):
        records = site.json("results", "--level", level)
        return {
            (each["window_start"], *sorted(each["slice"].items())): (
                each["roc_auc"],
                each["verdicts"],
            )
            for each in records
        }

    site.monitor["slice_by"] = ["segment", "channel"]
    site.add_weeks(4, rows=4_000)
    site.add_weeks(2, rows=4_000, chat=0.55)
    site.run()
    alerts, before = drift_alerts(site), crosses("segment,channel")
    purge(site, purged)
    site.monitor["slice_by"].reverse()
    site.run()
    assert crosses("channel,segment") == before
    assert drift_alerts(site) == alerts
    assert len(site.json("curves", "--level", "channel,segment")) == len(before) == 24
    assert not told(site, "resolved")


def test_bound_edit_leaves_a_rolling_baselines_verdicts_as_they_were(site):
    site.monitor["baseline"] = {"rolling": 4}
    site.add_weeks(16, rows=500)
    site.run()
    before = [each["verdicts"]["roc_auc"] for each in site.overall()]
    site.monitor["bounds"] = {"prevalence": {"max": 0.9}}
    site.run()
    assert [each["verdicts"]["roc_auc"] for each in site.overall()] == before


def test_new_measure_keeps_comparisons_whose_curves_retention_has_deleted(site):
    site.monitor |= {"measures": {"score_drift": True}, "baseline": {"first": 2}}
    site.config["retention"] = {"snapshots": "7d"}
    site.add_weeks(16, rows=500)
    site.run()
    before = [each["psi"] for each in site.overall()]
    purge(site, 16)
    site.monitor["measures"]["top_k"] = [10]
    site.run()
    assert [each["psi"] for each in site.overall()] == before
