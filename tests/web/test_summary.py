"""What the monitor page, the lists of alerts and the report say, against the stored verdicts."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest

from monitor.domain.alerts import Alert, Silence
from monitor.domain.slices import OVERALL, Slice
from monitor.domain.verdicts import Verdict
from monitor.store import owners
from monitor.store.alerts import open_alerts, save_alerts, save_silence
from monitor.store.baselines import load_baseline, save_baseline
from monitor.store.monitors import load_status
from monitor.store.verdicts import save_verdicts
from monitor.store.windows import list_windows
from monitor.web.views.monitor_summary import worst_state
from tests.site import Site, rocwatch
from tests.web.site import CHAT, LAST_WEEK, ODD_NAME, Page

FINE = {"roc_auc": Verdict("ok", value=0.9, baseline=0.9)}


def judge(site, verdicts, keep_alerts=True):
    """The page of complaints, once its newest week has these verdicts."""
    with site.store.write() as db:
        newest = list_windows(db, load_status(db, "complaints").generation_id)[-1]
        save_verdicts(db, newest.id, verdicts)
        ended = {"resolved_at": datetime.now(UTC), "resolution": "recovered"}
        if not keep_alerts:
            save_alerts(db, [replace(each, **ended) for each in open_alerts(db, "complaints")])
    return site.page("/monitor", name="complaints").text


def table(page):
    return page.text.partition("Download CSV")[2].partition("Timeline")[0]


def test_the_headline_says_has_got_worse_only_of_what_is_firing(operated):
    text = judge(operated, {OVERALL: FINE, CHAT: {"roc_auc": Verdict("firing")}})
    assert "The model has got worse for channel “chat”." in text

    text = judge(operated, {OVERALL: FINE, CHAT: FINE})
    assert "has got worse" not in text
    assert "a recovery is not confirmed yet" in text


def test_a_slice_on_watch_is_not_business_as_usual(operated):
    watch = {"roc_auc": Verdict("watch", value=0.63, baseline=0.9, span=2)}
    text = judge(operated, {OVERALL: FINE, CHAT: watch}, keep_alerts=False)

    assert (
        "holds up overall, but seems to have moved for channel “chat”, perhaps by chance." in text
    )
    assert re.search("over 2 weeks, it ranks .* 63 times in 100, against a usual 90", text)
    assert "as well as usual" in judge(operated, {OVERALL: FINE, CHAT: FINE})


def test_pr_auc_is_not_told_as_the_precision_of_what_is_flagged(operated):
    watch = {"pr_auc": Verdict("watch", value=0.345, baseline=0.5)}
    text = judge(operated, {OVERALL: FINE | watch}, keep_alerts=False)

    assert "precision averaged over all thresholds is judged as 0.345" in text


def test_too_early_to_say_gives_its_reason(operated):
    forming = {"prevalence": Verdict("undecided", "baseline_forming")}
    text = judge(operated, {OVERALL: FINE | forming}, keep_alerts=False)

    assert "the model has changed. The baseline is still being learnt." in text


def test_a_slice_of_one_class_is_not_ok_but_an_average_without_prevalence_is():
    undefined = Verdict("undecided", "undefined")

    assert worst_state({"roc_auc": undefined, "prevalence": Verdict("ok")}) == "undecided"
    assert worst_state({"roc_auc": Verdict("ok"), "prevalence": undefined}) == "ok"


def test_an_average_over_classes_is_called_one_and_has_no_positives(site):
    page = site.page("/monitor", name="topics")

    assert "ROC-AUC averaged over classes" in page.text
    assert re.search(r"Overall class average Undecided 300 \N{EN DASH} 0\.9", table(page))
    assert "Chart: Prevalence" not in [each.get("aria-label") for _, each in page.elements]


@pytest.mark.parametrize(
    ("search", "rows"),
    [("name=(null)", 2), ("name = 1", 2), ("name=all", 2), ("NAME=ul", 4), ("kind=i, name=01", 1)],
)
def test_a_search_for_a_column_s_value_finds_that_value(site, search, rows):
    assert table(site.page("/monitor", name=ODD_NAME, search=search)).count("name = ") == rows


def test_the_table_sorts_by_change_and_a_page_past_the_end_is_the_last(site):
    page = site.page("/monitor", name="complaints", sort="roc_auc_change", page="99")

    changes = re.findall(r"\d 0\.\d{3}(\D0\.\d{3}) 0\.\d{3}\D0", table(page))
    moves = [float(each.replace("\N{MINUS SIGN}", "-")) for each in changes]
    assert len(moves) > 5 and moves == sorted(moves)


def test_changing_the_week_keeps_the_table_and_links_keep_the_week(site):
    chosen = {"search": "chat", "level": "channel", "sort": "rows"}
    page = site.page("/monitor", name="complaints", **chosen)

    labelled = {each.get("aria-label"): each.get("href") for _, each in page.elements}
    previous, by_change = (
        {key: value for key, [value] in parse_qs(urlsplit(labelled[label]).query).items()}
        for label in ("Previous week", "Change in ROC-AUC")
    )
    assert previous.items() >= chosen.items()
    assert by_change["window"] == LAST_WEEK


def test_an_earlier_week_has_its_own_baseline_and_alerts(operated):
    with operated.store.write() as db:
        generation = load_status(db, "complaints").generation_id
        old, start = load_baseline(db, generation), datetime(2025, 3, 24, tzinfo=UTC)
        save_baseline(db, generation, replace(old, version=old.version + 1, applies_from=start))

    def text(window):
        return operated.page("/monitor", name="complaints", window=window).text.split("Timeline")[0]

    assert f"Baseline {old.version + 1} has replaced it" in text("2025-03-03")
    assert "replaced it" not in text(LAST_WEEK)
    assert "no alert rests on it" in text("2025-03-03") and "fell" not in text("2025-03-03")
    assert re.search("channel=chat .* since 17 Mar 2025", text("2025-03-17"))


def test_a_silence_with_no_alert_shows_on_its_monitor(operated):
    with operated.store.write() as db:
        save_silence(db, Silence(datetime.now(UTC) + timedelta(1), "Moving house", "topics"))

    said = "Pages for monitor=topics are silenced until"
    assert said in operated.page("/monitor", name="topics").text
    assert said not in operated.page("/monitor", name="complaints").text


def test_every_list_of_alerts_has_one_order(operated):
    def alert(value, metric, worst):
        facts = {"worst": worst, "baseline": 0.8}
        slice, now = Slice([("class", value)]), datetime.now(UTC)
        return Alert("topics", slice, metric, "critical", now, f"Fell-{value}", evidence=facts)

    with operated.store.write() as db:
        save_alerts(
            db, [alert("a", "pr_auc", 0.1), alert("b", "roc_auc", 0.7), alert("c", "roc_auc", 0.4)]
        )

    texts = [operated.page(path).text for path in ("/", "/alerts", "/monitor?name=topics")]
    texts += [str(operated.json("alerts", **query)) for query in ({}, {"since": "2025-01-01"})]
    for text in texts:
        assert re.findall(r"Fell-(\w)", text)[:3] == ["c", "b", "a"]


def test_a_removed_monitor_s_alerts_stay_in_the_list(operated, monkeypatch):
    summary = operated.alert("complaints", CHAT)["summary"]
    operated.config = operated.config.model_copy(update={"monitors": operated.config.monitors[:1]})
    monkeypatch.setattr(owners, "own_monitors", lambda *_: {"topics", "complaints"})

    assert f"{summary} complaints removed" in operated.page("/alerts").text
    assert summary in operated.page("/alerts", monitor="complaints").text
    assert operated.get("/alerts", monitor="never").status == 404
    for query in ({}, {"monitor": "complaints"}):
        assert summary in [each["summary"] for each in operated.json("alerts", **query)]
    assert operated.get("/api/v1/alerts", monitor="never").status == 404


def test_a_slash_after_alerts_leads_to_the_list(site):
    location = site.get("/alerts/", monitor="topics").headers["Location"]

    assert urljoin("/prefix/alerts/", location) == "/prefix/alerts?monitor=topics"


def test_a_backtest_s_report_says_what_it_is_and_what_would_have_paged(tmp_path):
    with Site(tmp_path) as made:
        made.add_weeks(5)
        made.add_week(chat=0.5)
        made.command("backtest", "--as-of", made.as_of(), "--report", tmp_path / "report.html")

    text = Page((tmp_path / "report.html").read_text("utf-8")).text
    assert "Backtest This is a replay of history" in text
    assert "1 of 6 weeks would have paged." in text
    assert re.search("Would have paged for 5 Feb 2024 ?ROC-AUC in channel=chat", text)


def test_a_weighted_file_s_report_says_so(tmp_path):
    (tmp_path / "rows.csv").write_text("p,y,w\n.1,0,1\n.4,0,9\n.35,1,1\n.8,1,1\n")
    options = ["--score=p", "--label=y", "--weight=w", f"--report={tmp_path / 'report.html'}"]

    assert rocwatch("evaluate", tmp_path / "rows.csv", *options).code == 0
    text = Page((tmp_path / "report.html").read_text("utf-8")).text
    assert "55 times in 100" in text and "figures are weighted by “w”" in text
