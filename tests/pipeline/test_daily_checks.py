"""What broke pages within two days, with no labels, and nothing else does."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest

from monitor.pipeline import day_reader
from monitor.pipeline.commit import commit
from tests.pipeline.shop import Shop, in_a_third, opened, without_amount


@pytest.mark.parametrize("server", [None, "postgres", "mariadb"])
def test_release_that_breaks_a_feature_pages_on_the_second_day_and_names_both(
    tmp_path, request, server
):
    with opened(tmp_path, server and request.getfixturevalue(server).new_database()) as shop:
        shop.live(1, without_amount, release=0.4)
        assert shop.pages() == []
        shop.live(1, without_amount, release=0.4)
        assert [page[0] for page in shop.pages()] == [("firing", None, "feature:amount")]
        alert = shop.alert("feature:amount")
        assert alert["summary"].startswith("amount is NULL in ")
        assert alert["summary"].endswith("of rows since 2024-01-29, all in app_version=5.2.0")
        assert (alert["severity"], alert["evidence"]["scores_moved"]) == ("critical", True)
        shop.live(1, release=0.6)
        assert shop.alert("feature:amount")["resolution"] == "recovered"
        assert shop.open_alerts() == set()


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("amount", lambda _: -1, "amount holds the one value -1 in 33%"),
        ("amount", lambda _: 0, "amount holds the one value 0 in 33%"),
        ("amount", lambda _: 20.5, "amount holds the one value 20.5 in 33%"),
        ("amount", lambda values: values * 100, "amount lies far out of range"),
        ("amount", lambda values: values / 100, "amount lies far out of range"),
        ("amount", lambda values: values.astype(str) + " EUR", "amount is no number in 33%"),
        ("country", lambda _: " ", "country is NULL in 33%"),
        ("country", lambda _: "unknown", "country holds the one value unknown in 33%"),
        ("country", lambda values: values.str.lower(), "country has unseen values in 33%"),
        ("app_version", lambda _: None, "app_version is NULL in 33%"),
    ],
)
def test_each_kind_of_break_is_named_and_is_a_warning_while_the_scores_hold(
    shop, column, change, words
):
    shop.live(2, in_a_third(column, change))
    (alert,) = shop.json("alerts")
    assert alert["summary"].startswith(words)
    assert (alert["severity"], alert["evidence"]["scores_moved"]) == ("warning", False)
    shop.live(1)
    assert shop.open_alerts() == set()


@pytest.mark.parametrize(
    ("change", "alert"),
    [
        (lambda rows: rows.assign(score=None), (None, "daily_scores")),
        (lambda rows: rows.assign(score=0.5), (None, "daily_scores")),
        (lambda rows: rows.assign(score=rows.score**0.5), (None, "score_jump")),
        (
            lambda rows: rows.assign(score=rows.score.mask(rows.channel == "chat", rows.score / 9)),
            ("chat", "score_jump"),
        ),
    ],
)
def test_scores_are_checked_with_no_setting(shop, change, alert):
    del shop.monitor["columns"]["features"]
    shop.live(2, change)
    assert alert in shop.open_alerts()
    assert len(shop.pages()) == 1


def test_one_odd_day_pages_nobody_and_hides_no_later_break(shop):
    shop.live(1, in_a_third("amount", lambda _: None))
    shop.add_days(3)
    shop.run()
    assert shop.pages() == []
    shop.live(2, in_a_third("amount", lambda _: None))
    assert shop.open_alerts() == {(None, "feature:amount")}


def test_feature_that_is_filled_in_a_day_later_is_no_break(shop):
    for _ in range(3):
        shop.sql("UPDATE orders SET amount = 10 + score * 100 WHERE amount IS NULL")
        shop.live(1, lambda rows: rows.assign(amount=None))
    assert shop.pages() == []


def test_break_stays_open_past_the_look_back_and_pages_again_if_it_returns(shop):
    broken = in_a_third("country", lambda values: values.str.lower())
    shop.live(2, broken)
    shop.add_days(70, broken)
    shop.run()
    assert shop.alert("feature:country")["status"] == "firing"
    shop.add_days(16)
    shop.live(2, broken)
    assert [each["status"] for each in shop.json("alerts", "--all")] == ["firing", "resolved"]


def test_monitor_that_is_removed_and_put_back_reopens_a_break(shop):
    broken = in_a_third("amount", lambda _: None)
    shop.live(2, broken)
    shop.config["monitors"] = [shop.monitor | {"name": "other"}]
    shop.run()
    shop.config["monitors"] = [shop.monitor]
    shop.live(1, broken)
    assert shop.open_alerts() == {(None, "feature:amount")}


def test_rebaseline_makes_a_change_normal(shop):
    shop.monitor["labels"] = {}
    renamed = in_a_third("country", lambda values: values.str.lower())
    shop.live(2, renamed)
    shop.command("rebaseline")
    shop.add_days(20, renamed)
    shop.run()
    assert shop.alert("feature:country")["resolution"] == "rebaselined"


def test_healthy_release_slow_trend_and_new_model_scale_page_nobody(shop):
    shop.monitor["columns"]["version"] = "version"
    for day in range(40):
        rows = shop.day(release=min(day / 3, 1))
        rows["amount"] = (rows.amount * 1.02**day).mask(shop.random.random(300) < day / 150)
        is_new = rows.index % 10 < day - 10
        rows["version"] = np.where(is_new, "v2", "v1")
        shop.load(rows.assign(score=rows.score.mask(is_new, rows.score * 1_000)))
    shop.run()
    assert shop.json("alerts", "--all") == []


def test_rows_that_stop_page_once_the_table_is_known_to_be_prompt(shop):
    shop.live(7)
    shop.run(days=1)
    assert shop.pages() == []
    shop.run(days=2)
    assert shop.alert("daily_rows")["summary"] == "Rows overall stopped on 2024-02-05"
    shop.days += 2
    shop.live(1)
    assert shop.open_alerts() == set()


def test_slice_that_stops_is_named(shop):
    shop.live(7)
    shop.live(2, lambda rows: rows[rows.channel == "web"])
    assert shop.open_alerts() == {("chat", "daily_rows")}


def test_absent_days_are_no_alert_until_it_is_known_how_late_rows_come(shop):
    for days in range(5):
        shop.run(days)
    assert shop.pages() == []


@pytest.mark.parametrize(("every", "lag"), [(7, 0), (1, 2)])
def test_table_that_is_loaded_weekly_or_late_pages_only_when_it_is_later_still(shop, every, lag):
    waiting = []
    for day in range(1, 22):
        waiting.append(shop.day())
        if day % every == 0 and len(waiting) > lag:
            shop.load(*waiting[: len(waiting) - lag])
            del waiting[: len(waiting) - lag]
        shop.run()
    assert shop.pages() == []
    shop.run(days=every + 3)
    assert shop.open_alerts() == {(None, "daily_rows")}


def test_closed_weekends_and_a_holiday_page_nobody(tmp_path):
    with Shop(tmp_path) as shop:
        for day in range(49):
            shop.add_days(1, rows=0 if day % 7 > 4 or day == 42 else 300)
            if day > 26:
                shop.run()
        assert shop.json("alerts", "--all") == []


def test_labels_confirm_the_early_alert_as_one_incident_with_its_cost(shop):
    shop.live(2, without_amount, release=0.5)
    shop.add_days(36, without_amount, release=0.5)
    shop.run()
    early = shop.alert("feature:amount")
    (later,) = (each for each in shop.json("alerts") if "follows" in each["evidence"])
    assert (later["metric"], later["cause"]) == ("roc_auc", early["fingerprint"])
    assert early["summary"] in later["description"]
    assert 0.15 < early["evidence"]["roc_auc_cost"] == later["evidence"]["roc_auc_cost"] < 0.4
    assert len(shop.pages()) == 2

    windows = shop.json("backtest", "--as-of", shop.as_of())
    assert [each["window_start"][:10] for each in windows if each["paged"]] == ["2024-01-29"]
    assert {"slice": {}, "metric": "feature:amount"} in windows[-1]["opened"]


def test_labels_join_the_incident_of_a_break_that_rose_to_critical(shop):
    shop.live(2, in_a_third("amount", lambda _: None))
    shop.add_days(36, without_amount, release=0.7)
    shop.run()
    (later,) = (each for each in shop.json("alerts") if "follows" in each["evidence"])
    early = shop.alert("feature:amount")
    assert (early["severity"], later["cause"]) == ("critical", early["fingerprint"])


def test_window_of_null_scores_does_not_page_a_second_time(shop):
    shop.live(2, lambda rows: rows.assign(score=None))
    shop.add_days(35, lambda rows: rows.assign(score=None))
    shop.run()
    assert shop.alert("scores")["cause"] == shop.alert("daily_scores")["fingerprint"]
    assert len(shop.pages()) == 1


def test_rows_that_a_window_has_already_missed_do_not_page_a_second_time(shop):
    shop.monitor["labels"] = {}
    shop.run(days=7)
    shop.days += 9
    shop.live(1)
    assert shop.alert("daily_rows")["cause"] == shop.alert("no_rows")["fingerprint"]
    assert "daily_rows" not in str(shop.pages())


def test_feature_that_is_gone_is_an_alert_and_stops_no_figure(shop):
    shop.monitor["labels"] = {}
    shop.run()
    shop.sql("ALTER TABLE orders DROP COLUMN country")
    shop.add_days(7, lambda rows: rows.drop(columns="country"))
    shop.run()
    assert shop.alert("feature:country")["summary"].startswith("The source has no column")
    assert len(shop.overall()) == 5
    shop.monitor["columns"]["features"].remove("country")
    shop.run()
    assert shop.alert("feature:country")["resolution"] == "bound removed"


def test_feature_that_is_added_later_is_checked_at_once(shop):
    shop.monitor["columns"]["features"] = ["country"]
    shop.run()
    shop.monitor["columns"]["features"].append("amount")
    shop.live(2, without_amount, release=0.4)
    assert (None, "feature:amount") in shop.open_alerts()


def test_check_that_is_off_stays_quiet(shop):
    shop.monitor["bounds"] = {"feature:amount": "off", "score_jump": "off"}
    shop.live(2, without_amount, release=0.4)
    assert shop.pages() == []


def test_large_days_are_sampled_and_still_judged_by_their_size(shop, monkeypatch):
    monkeypatch.setattr(day_reader, "ROWS_A_DAY", 80)
    shop.live(7)
    assert shop.pages() == []
    shop.live(2, rows=60)
    assert shop.open_alerts() == {(None, "daily_rows")}


def test_a_fill_that_dies_with_days_unsaved_checks_them_again(tmp_path, monkeypatch):
    def die_late(lease, monitor, state, *rest):
        if len(state.revisions) > 5:
            raise KeyboardInterrupt
        return commit(lease, monitor, state, *rest)

    with opened(tmp_path) as shop:
        shop.monitor["labels"] = {"revise_for": "0s"}
        shop.add_days(21)
        shop.add_days(3, lambda rows: rows.assign(amount=None))
        with monkeypatch.context() as patch:
            patch.setattr("monitor.pipeline.run.commit", die_late)
            shop.run(code=130)

        shop.run()

        assert shop.alert("feature:amount")["since"].startswith("2024-02-19")
        with closing(sqlite3.connect(tmp_path / "rocwatch.db")) as store:
            assert store.execute("SELECT sum(checked) FROM rocwatch_days").fetchone() == (52,)
