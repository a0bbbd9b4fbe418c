""" "Resolved" means that the figure recovered, or that a person ended the alert."""

import copy

import pytest

from tests.promises.looks import (
    ROC_AUC,
    drift_alerts,
    purge,
    reads,
    resolutions,
    told,
    use_query,
    verdict,
)

KEEPING_HISTORY = {
    "top_k": {"measures": {"top_k": [50]}},
    "threshold": {"measures": {"threshold": 0.1, "calibration": True, "recommend": True}},
    "comparisons": {"measures": {"score_drift": True, "estimate": True}},
    "another_slice_column": {"slice_by": ["segment", "channel"]},
    "no_slice_column": {"slice_by": []},
    "id": {"columns": {"id": "id"}},
    "version": {"columns": {"version": "version"}},
    "challenger": {"columns": {"challengers": ["id"]}},
    "another_bound": {"bounds": {"prevalence": "off"}},
    "override": {"overrides": [{"slice": {"channel": "fax"}, "bounds": {"roc_auc": "off"}}]},
    "min_positives": {"alerting": {"min_positives": 5_000}},
    "false_alarm_rate": {"alerting": {"false_alarm_rate": 0.001}},
    "delay": {"labels": {"delay": "10d", "revise_for": "0d"}},
    "history": {"window": {"history": 2}},
}
NEW_GENERATION = {
    "perfect_score": {"columns": {"score": "truth"}},
    "positive_label": {"labels": {"positive": 0}},
    "time_zone": {"window": {"timezone": "Asia/Tokyo"}},
    "first_day": {"window": {"starts": "sunday"}},
}


def edit(site, changes):
    for key, value in changes.items():
        site.monitor[key] = site.monitor.get(key, {}) | value if isinstance(value, dict) else value


@pytest.mark.parametrize("purged", [0, 4], ids=["whole", "purged"])
@pytest.mark.parametrize("name", KEEPING_HISTORY)
def test_edit_keeps_the_alerts_the_baseline_and_every_result(firing, name, purged):
    alerts, before = drift_alerts(firing), firing.overall()
    purge(firing, purged)
    edit(firing, KEEPING_HISTORY[name])
    firing.run(days=1)

    assert alerts <= drift_alerts(firing)
    assert not told(firing, "resolved")
    after = firing.overall()
    assert [each["roc_auc"] for each in after] == [each["roc_auc"] for each in before]
    if name != "min_positives":
        assert verdict(firing)["baseline"] == before[-1]["verdicts"]["roc_auc"]["baseline"]


@pytest.mark.parametrize("name", NEW_GENERATION)
def test_new_generation_and_its_undoing_resolve_nothing(firing, name):
    alerts, before, original = drift_alerts(firing), firing.overall(), copy.deepcopy(firing.monitor)
    edit(firing, NEW_GENERATION[name])
    firing.run(days=1)
    assert alerts <= drift_alerts(firing)
    old = firing.overall("--generation", "1")
    assert [each["verdicts"] for each in old] == [each["verdicts"] for each in before]
    assert firing.overall() != old

    firing.config["monitors"] = [original]
    firing.run(days=2)
    assert alerts <= drift_alerts(firing)
    assert firing.overall() == before


def test_after_an_edit_it_takes_new_rows_to_resolve(firing):
    firing.monitor["columns"]["score"] = "truth"
    firing.run(days=1)
    assert verdict(firing)["state"] == "ok"
    # A label in a week that the alert does not rest on is no news of it.
    firing.sql("UPDATE predictions SET label = NULL WHERE id = 2000000")
    firing.run(days=2)
    assert not resolutions(firing)

    firing.add_week()
    firing.run()
    assert ("roc_auc", "recovered") in resolutions(firing)


def test_corrected_labels_resolve_after_an_edit(site):
    site.add_weeks(5)
    site.sql("UPDATE predictions SET label = (id / 2) % 10 = 0 WHERE {week}")
    site.run()
    site.monitor["measures"] = {"calibration": True}
    site.run(days=1)
    assert ROC_AUC in site.open_alerts()
    site.sql("UPDATE predictions SET label = truth")
    site.run(days=2)
    assert ("roc_auc", "recovered") in resolutions(site)


@pytest.mark.parametrize(
    ("bound", "resolution"), [({"min": 0.3}, "bound changed"), ("off", "bound removed")]
)
def test_editing_its_own_bound_ends_an_alert_without_a_read(firing, bound, resolution):
    firing.monitor["bounds"] = {"roc_auc": bound}
    with reads(firing) as weeks:
        firing.run()
    assert not weeks
    assert resolutions(firing) == {("roc_auc", resolution)}
    del firing.monitor["bounds"]
    firing.run()
    assert ROC_AUC in firing.open_alerts()


def test_edit_that_needs_purged_rows_is_refused_until_it_is_undone(firing):
    alerts, source = drift_alerts(firing), firing.monitor["source"]
    purge(firing, 2)
    use_query(firing)
    assert "baseline's rows" in "".join(firing.command("check", code=2)[1:])
    assert "rebaseline --keep" in firing.run(days=1, code=2).err
    assert (None, "source_down") in told(firing, "firing")

    firing.monitor["source"] = source
    firing.run(days=1)
    assert drift_alerts(firing) == alerts
    assert told(firing, "resolved") == {(None, "source_down")}


def test_rebaseline_keep_carries_everything_over_a_renamed_table(firing):
    alerts, baseline = drift_alerts(firing), verdict(firing)["baseline"]
    assert "no edit" in firing.command("rebaseline", "--keep", code=2).err
    firing.add_week(0.55)
    purge(firing, 4)
    firing.sql("ALTER TABLE predictions RENAME TO scored")
    firing.monitor["source"]["table"] = "scored"
    firing.run(code=2)
    firing.command("rebaseline", "--keep")
    firing.run()
    assert alerts <= drift_alerts(firing)
    assert len(firing.overall()) == 6
    assert (verdict(firing)["state"], verdict(firing)["baseline"]) == ("firing", baseline)


def test_rebaseline_keep_refuses_other_windows(firing):
    firing.monitor["window"] = {"period": "day"}
    assert "do not fit" in firing.command("rebaseline", "--keep", code=2).err


def test_rebaseline_accepts_a_refused_edit_and_learns_anew(firing):
    purge(firing, 4)
    use_query(firing)
    firing.run(code=2)
    firing.command("rebaseline")
    firing.add_weeks(5, roc_auc=0.7)
    firing.run()
    assert ("roc_auc", "rebaselined") in resolutions(firing)
    assert not firing.open_alerts()
    assert verdict(firing)["baseline"] == pytest.approx(0.7, abs=0.03)


def test_undoing_an_edit_keeps_a_baseline_that_was_chosen_meanwhile(site):
    site.add_weeks(4)
    site.run()
    source = site.monitor["source"]
    use_query(site)
    site.run()
    site.monitor["baseline"] = {"first": 3}
    site.run()
    site.add_week(0.55)
    site.run()
    alerts = drift_alerts(site)

    site.monitor["source"] = source
    site.run()
    assert alerts and drift_alerts(site) == alerts


def test_undoing_an_edit_keeps_a_rebaseline(firing):
    source = firing.monitor["source"]
    use_query(firing)
    firing.run()
    firing.command("rebaseline")
    firing.monitor["source"] = source
    firing.add_weeks(5, roc_auc=0.55)
    firing.run()
    assert not drift_alerts(firing)


def test_undoing_an_edit_is_refused_if_the_baseline_has_since_been_purged(site):
    site.add_weeks(4)
    site.run()
    source = site.monitor["source"]
    use_query(site)
    site.run()
    site.command("rebaseline")
    site.add_weeks(4)
    site.add_week(0.55)
    site.run()
    purge(site, 8)
    site.monitor["source"] = source
    assert "baseline's rows" in site.run(code=2).err


def test_removed_monitor_that_is_put_back_reopens_in_that_pass(firing):
    alerts = firing.open_alerts()
    firing.config["monitors"] = [firing.monitor | {"name": "other", "bounds": {"roc_auc": "off"}}]
    firing.run()
    firing.config["monitors"] = [firing.monitor]
    assert ("roc_auc", "monitor removed") in resolutions(firing)
    purge(firing, 5)
    firing.run()
    assert firing.open_alerts() == alerts
    own = [
        each for each in firing.receiver.bodies if each["alerts"][0]["labels"]["monitor"] == "fraud"
    ]
    assert [each["status"] for each in own] == ["firing", "resolved", "firing"]


def test_removed_slice_column_ends_its_alerts_with_the_next_window_and_says_why(firing):
    firing.monitor["slice_by"] = []
    firing.run()
    assert ("chat", "roc_auc") in firing.open_alerts()
    firing.add_week(0.55)
    firing.run()
    assert firing.open_alerts() == {ROC_AUC, (None, "pr_auc")}
    assert {why for _, why in resolutions(firing)} == {"slice gone"}


@pytest.mark.parametrize("purged", [0, 4], ids=["whole", "purged"])
@pytest.mark.parametrize("kind", ["rolling", "file"])
def test_other_kinds_of_baseline_hold_through_edits(site, kind, purged):
    site.add_weeks(4)
    with site.source.connect() as db:
        rows = db.exec_driver_sql("SELECT score, label, channel FROM predictions").all()
    file = site.folder / "validation.csv"
    file.write_text("\n".join(",".join(map(str, row)) for row in [rows[0]._fields, *rows]))
    site.monitor["baseline"] = {"rolling": 4} if kind == "rolling" else {"file": file.name}
    site.add_weeks(6, roc_auc=0.55)
    site.run()
    alerts, baseline = drift_alerts(site), verdict(site)["baseline"]

    purge(site, purged)
    if purged:
        file.unlink()
    for changes in ("top_k", "another_bound", "another_slice_column"):
        edit(site, KEEPING_HISTORY[changes])
        site.run()
        assert (verdict(site)["state"], verdict(site)["baseline"]) == ("firing", baseline)
    site.add_week(0.55)
    site.run()
    assert alerts <= drift_alerts(site)
    assert not resolutions(site)


def test_every_comparison_follows_a_rebaseline(site):
    site.monitor |= {"measures": {"score_drift": True}, "bounds": {"psi": {"max": 0.2}}}
    site.add_weeks(10)
    site.sql("UPDATE predictions SET score = 5 * score WHERE id >= 4000000")
    site.run()
    assert (None, "psi") in site.open_alerts()
    site.command("rebaseline", "--from", "2024-01-29")
    site.run(days=1)
    assert site.overall()[-1]["psi"] < 0.05
    assert not site.open_alerts()


def test_first_start_does_not_take_a_worse_version_for_normal(site):
    site.monitor["columns"]["version"] = "version"
    site.add_weeks(5)
    site.add_weeks(6, roc_auc=0.55, version="v2")
    site.run()
    last = site.json("backtest", "--as-of", site.as_of())[-1]["firing"]
    assert site.open_alerts() == {(each["slice"].get("channel"), each["metric"]) for each in last}
    assert ROC_AUC in site.open_alerts()
