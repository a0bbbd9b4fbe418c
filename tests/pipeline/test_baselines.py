"""The kinds of baseline, and what an edit does to history."""

import pandas as pd
import pytest

from tests.site import MONDAY, WEEK, rocwatch


def baseline(site, metric="roc_auc", *selection):
    return site.json("results", "--latest", *selection)[0]["verdicts"][metric]["baseline"]


def test_pinned_baseline_is_not_dragged_along_by_slow_decay_but_a_rolling_one_is(site):
    for week in range(16):
        site.add_week(0.9 - 0.008 * max(week - 3, 0))
    site.run()
    assert (None, "roc_auc") in site.open_alerts()

    site.monitor["baseline"] = {"rolling": 4}
    site.run()
    assert site.open_alerts() == set()
    assert baseline(site) == pytest.approx(0.825, abs=0.025)


def test_rolling_baseline_skips_firing_windows(site):
    site.monitor["baseline"] = {"rolling": 4}
    site.add_weeks(4)
    site.add_weeks(6, roc_auc=0.6)
    site.run()
    assert baseline(site) == pytest.approx(0.85, abs=0.025)
    assert (None, "roc_auc") in site.open_alerts()


def test_date_range(site):
    site.monitor["baseline"] = {"from": "2024-01-17", "to": "2024-02-04"}
    site.add_weeks(2, roc_auc=0.6)
    site.add_weeks(3, roc_auc=0.95)
    site.add_week(0.8)
    site.run()
    assert baseline(site) == pytest.approx(0.95, abs=0.015)
    assert (None, "roc_auc") in site.open_alerts()


def test_partial_first_window_is_left_out(site):
    site.add_week(0.6)
    site.sql("DELETE FROM predictions WHERE id < 1000")
    site.add_weeks(5)
    site.run()
    assert baseline(site) == pytest.approx(0.85, abs=0.02)
    # The second week is the baseline's first, so it has nothing to be judged against.
    reasons = [each["verdicts"]["roc_auc"]["reason"] for each in site.overall()]
    assert reasons[:3] == ["baseline_forming", "baseline_forming", None]


def test_later_slice_gets_its_own_baseline(site):
    site.add_weeks(5, channels=["web"])
    site.add_weeks(4, chat=0.97)
    site.add_week(chat=0.8)
    site.run()
    assert baseline(site, "roc_auc", "--slice", "channel=chat") == pytest.approx(0.97, abs=0.015)
    assert ("chat", "roc_auc") in site.open_alerts()


def test_collapse_fires_while_the_baseline_is_forming_and_stays_out_of_it(site):
    site.monitor["baseline"] = {"first": 8}
    site.add_weeks(4)
    site.add_week(0.5)
    site.run()
    assert (None, "roc_auc") in site.open_alerts()

    site.add_weeks(4)
    site.run()
    assert baseline(site) == pytest.approx(0.85, abs=0.02)


@pytest.mark.parametrize("saved", [False, True], ids=["rows", "saved curves"])
def test_balanced_file_judges_from_the_first_week_and_leaves_prevalence_to_live_windows(
    site, saved
):
    site.add_week(prevalence=0.5, rows=4_000)
    path = site.folder / "validation.csv"
    pd.read_sql_table("predictions", site.source).to_csv(path)
    if saved:
        options = ["--score", "score", "--label", "label", "--slice-by", "channel"]
        assert (
            rocwatch("evaluate", path, *options, "--save-baseline", path.with_suffix(".json")).code
            == 0
        )
    site.sql("DELETE FROM predictions")
    site.monitor["baseline"] = {"file": "validation.json" if saved else "validation.csv"}
    site.add_week(prevalence=0.05)
    site.run()
    assert site.open_alerts() == set()
    assert baseline(site, "pr_auc") < 0.45

    path.unlink()
    site.add_week(0.65, prevalence=0.05)
    site.run()
    assert (None, "roc_auc") in site.open_alerts()


def test_first_start_takes_the_version_in_use_and_a_later_retrain_never_rebaselines(site):
    site.monitor["columns"]["version"] = "version"
    site.add_weeks(5, roc_auc=0.75)
    site.add_weeks(5, roc_auc=0.95, version="v2")
    site.run()
    assert baseline(site) == pytest.approx(0.95, abs=0.015)

    site.add_week(0.8, version="v3")
    site.run()
    assert "changed from v2 to v3" in site.json("alerts")[0]["description"]

    site.add_weeks(4, roc_auc=0.8, version="v3")
    site.run()
    assert "the week of 2024-03-11" in site.command("rebaseline").out
    assert baseline(site) == pytest.approx(0.8, abs=0.03)


def test_rebaseline_resolves_with_that_reason_and_holds_until_the_config_changes(site):
    site.add_weeks(4)
    site.add_weeks(3, roc_auc=0.7)
    site.run()
    site.command("rebaseline", "--from", (MONDAY + 4 * WEEK).date(), "--windows", 2)
    site.run()
    assert {each["resolution"] for each in site.json("alerts", "--all") if not each["slice"]} == {
        "rebaselined"
    }
    assert {status for status, _, _ in site.pages()[-1]} == {"resolved"}

    site.monitor["baseline"] = {"from": "2024-01-01", "to": "2024-01-28"}
    site.run()
    assert (None, "roc_auc") in site.open_alerts()


@pytest.mark.parametrize(
    "edit",
    [
        {"window": {"timezone": "Asia/Tokyo"}},
        {"labels": {"positive": "0", "negative": "1"}},
        {"query": "SELECT created_at, -score AS score, label, channel FROM predictions"},
    ],
)
def test_edit_starts_a_generation_that_is_never_compared_with_the_old(site, edit):
    site.add_weeks(6)
    site.run()
    before, original = site.json("results"), dict(site.monitor)
    site.monitor |= (
        {"source": {"url": original["source"]["url"]} | edit} if "query" in edit else edit
    )
    site.run()

    assert site.json("results") != before
    assert site.json("results", "--generation", 1)[0]["roc_auc"] == before[0]["roc_auc"]
    assert site.pages() == []
    site.config["monitors"] = [original]
    site.sql("DROP TABLE predictions")
    site.run()
    assert site.json("results") == before


def test_edit_keeps_the_baselines_weeks_and_does_not_page_again(site):
    site.monitor["window"] = {"history": 5}
    site.add_weeks(5)
    site.run()
    site.add_weeks(6, roc_auc=0.6)
    site.run()
    site.monitor["measures"] = {"top_k": [10]}
    site.run()

    assert (None, "roc_auc") in site.open_alerts()
    assert len(site.pages()) == 1


def test_retention_deletes_old_curves_but_not_the_baselines_or_any_result(site):
    site.config["retention"] = {"snapshots": "1d"}
    site.add_weeks(10, rows=200)
    site.run()
    kept = [each["window_start"] for each in site.json("curves", "--level", "overall")]
    assert kept == [(MONDAY + WEEK * week).isoformat() for week in (0, 1, 2, 3, 6, 7, 8, 9)]
    assert len(site.overall()) == 10


def test_advice_is_posted_once_and_estimates_do_not_page(site):
    site.monitor["measures"] = {"recommend": {}, "score_drift": True, "estimate": True}
    site.config["receivers"][0]["advice"] = True
    site.add_weeks(5)
    site.sql("UPDATE predictions SET label = NULL, score = score / 2 WHERE {week}")
    site.run()
    site.run(days=1)

    [latest] = site.overall("--latest")
    assert latest["psi"] > 0.1
    assert latest["roc_auc"] is None
    assert 0.7 < latest["estimated_roc_auc"] < 0.95
    [body] = site.receiver.bodies
    assert str(latest["advised_threshold"]) in str(body)
    assert site.open_alerts() == set()


@pytest.mark.parametrize(
    ("incident", "later", "metric"),
    [
        ({"roc_auc": 0.7}, {"roc_auc": 0.78}, "roc_auc"),
        ({"prevalence": 0}, {"prevalence": 0.3}, "prevalence"),
    ],
)
def test_healed_incident_inside_the_baseline_does_not_blind_it(site, incident, later, metric):
    site.monitor["baseline"] = {"first": 8}
    for week in range(8):
        site.add_week(**{"roc_auc": 0.9, "rows": 3_000} | (incident if week == 1 else {}))
    site.add_week(**{"roc_auc": 0.9, "rows": 3_000} | later)
    site.run()
    assert (None, metric) in site.open_alerts()


def test_full_first_window_whose_rows_share_one_time_is_not_partial(site):
    site.add_week(rows=1_850)
    site.sql("UPDATE predictions SET created_at = '2024-01-03 12:00:00.000000'")
    site.add_weeks(3)
    site.add_week(0.7)
    site.run()
    assert (None, "roc_auc") in site.open_alerts()


def test_date_range_that_starts_long_before_the_rows_still_ends_where_it_says(site):
    site.monitor["baseline"] = {"from": "2023-11-06", "to": "2024-01-21"}
    site.add_weeks(3)
    site.add_week(0.7)
    site.run()
    assert (None, "roc_auc") in site.open_alerts()


def test_bare_rebaseline_never_learns_from_the_broken_model(site):
    site.monitor["labels"] = {"delay": "14d"}
    site.add_weeks(4)
    site.add_weeks(4, roc_auc=0.6)
    site.run(days=-1)
    assert (None, "roc_auc") in site.open_alerts()
    site.command("rebaseline")

    site.add_weeks(5, roc_auc=0.93)
    site.run(days=14)
    assert baseline(site) == pytest.approx(0.93, abs=0.015)
