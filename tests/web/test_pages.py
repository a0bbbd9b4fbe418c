import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from urllib.parse import urljoin

import pytest
import sqlalchemy as sa

from monitor.config.model import Config
from monitor.domain.alerts import Alert, Silence
from monitor.domain.metrics import DATA_ALERTS, METRICS
from monitor.domain.slices import OVERALL, Slice
from monitor.domain.verdicts import UNDECIDED, Verdict
from monitor.store import owners
from monitor.store.alerts import save_alerts, save_silence
from monitor.store.monitors import MonitorStatus, load_status, save_status
from monitor.store.schema import snapshots
from monitor.store.verdicts import save_verdicts
from monitor.store.windows import list_windows
from monitor.web.report import write_report
from tests.web.site import ATTACK, CHAT, EMPTY_WEEK, ODD_NAME, ODD_VALUES, ONE_CLASS, Page, served


@pytest.fixture
def own_site(site, tmp_path):
    """A copy whose store a test may change."""
    source = sa.create_engine(site.config.store.get_secret_value(), poolclass=sa.NullPool)
    with source.connect() as db:
        db.exec_driver_sql("VACUUM INTO ?", (str(tmp_path / "copy.db"),))
    with served(
        Config(monitors=site.config.monitors, store=f"sqlite:///{tmp_path}/copy.db")
    ) as own:
        yield own


def listed(page):
    """The slices in the table, in order."""
    return re.findall(r"channel = (\w+)", page.text.partition("Download CSV")[2])


def test_the_overview_puts_the_worst_first_and_shows_what_is_undelivered(site):
    text = site.page("/").text

    assert text.index("complaints") < text.index("topics") < text.index("unstarted")
    assert "The model has got worse overall, notably for channel “chat”." in text
    assert "Next run: due since 7 Apr 2025, 06:00 UTC" in text
    assert "Waiting oncall" in text.partition("Undelivered notifications")[2]


def test_every_link_on_the_main_pages_leads_somewhere(site):
    alert = site.alert("complaints", CHAT)
    starts = ["/", "/alerts", "/monitor?name=topics", f"/alerts/{alert['id']}"]
    starts.append(f"/slice?monitor=complaints&id={CHAT.id}")
    links = {urljoin(start, link) for start in starts for link in site.page(start).links}

    assert {link: status for link in links if (status := site.get(link).status) != 200} == {}


def test_the_table_sorts_and_filters_by_its_address(site):
    def order(**query):
        return listed(site.page("/monitor", name="complaints", level="channel", **query))

    assert order()[0] == order(sort="roc_auc")[0] == "chat"
    assert order(sort="rows", descending="true")[-1] == "chat"
    assert order(search="PHO") == ["phone"]


def test_undecided_cells_are_marked_in_words(site):
    page = site.page("/monitor", name="complaints")

    labels = [attributes.get("aria-label", "") for _, attributes in page.elements]
    assert any(re.match(r"segment = tiny, channel = chat: ., undecided\. \w", x) for x in labels)
    assert any(re.match(r"channel = chat: 0\.\d+, firing", label) for label in labels)


def test_a_slice_shows_each_configured_measure(site):
    text = site.page("/slice", monitor="complaints", id=OVERALL.id).text

    for heading in ("Scores by class", "Reliability", "Review queue", "Missed cases", "Revisions"):
        assert heading in text
    assert re.search(r"Challengers .* rival 0\.7\d\d", text)
    assert "It is not a measurement." in text


@pytest.mark.parametrize(
    ("path", "query", "sentence"),
    [
        ("/monitor", {"name": "unstarted"}, "Nothing has been measured yet"),
        ("/monitor", {"name": "topics"}, "too early to say"),
        ("/monitor", {"name": ODD_NAME, "window": EMPTY_WEEK}, "the model scored no cases"),
        (
            "/slice",
            {"monitor": ODD_NAME, "id": OVERALL.id, "window": EMPTY_WEEK},
            "no rows in this",
        ),
        ("/slice", {"monitor": "complaints", "id": ONE_CLASS.id}, "A curve needs both classes"),
        ("/slice", {"monitor": "topics", "id": OVERALL.id}, "Each class has curves of its own"),
        (
            "/slice",
            {"monitor": ODD_NAME, "id": Slice([("name", "01")]).id, "window": EMPTY_WEEK},
            "This slice has no rows in the week of 10 Mar 2025",
        ),
    ],
)
def test_a_page_with_nothing_to_draw_says_why(site, path, query, sentence):
    assert sentence in site.page(path, **query).text


def test_deleted_curves_are_explained(own_site):
    with own_site.store.write() as db:
        db.execute(sa.delete(snapshots))

    assert "have been deleted" in own_site.page("/slice", monitor="complaints", id=CHAT.id).text


def test_a_failing_monitor_comes_first_with_its_cause(own_site):
    with own_site.store.write() as db:
        save_status(
            db, MonitorStatus("unstarted", failing_since=datetime.now(UTC), last_error="No route.")
        )

    text = own_site.page("/").text
    assert text.index("No route.") < text.index("complaints")


def test_in_an_outage_every_page_says_so_and_since_when(own_site, tmp_path):
    start = datetime(2025, 4, 12, 9, 30, tzinfo=UTC)
    down = Alert("topics", OVERALL, "source_down", "warning", start + timedelta(hours=1), "Down")
    fine = {OVERALL: {"roc_auc": Verdict("ok")}}
    with own_site.store.write() as db:
        status = load_status(db, "topics")
        save_verdicts(db, list_windows(db, status.generation_id)[-1].id, fine)
    assert "as well as usual" in own_site.page("/monitor", name="topics").text

    with own_site.store.write() as db:
        save_status(db, replace(status, failing_since=start, last_error="No route."))
    write_report(own_site.store, own_site.config.monitors[:1], tmp_path / "report.html")
    pages = [
        own_site.page("/"),
        own_site.page("/monitor", name="topics"),
        own_site.page("/monitor", name="topics", window="2025-03-17"),
        own_site.page("/slice", monitor="topics", id=OVERALL.id),
        own_site.page("/alerts"),
        Page((tmp_path / "report.html").read_text("utf-8")),
    ]
    with own_site.store.write() as db:
        save_alerts(db, [replace(down, since=start - timedelta(days=12))])
    pages.append(own_site.page(f"/alerts/{down.id}"))
    assert "The source cannot be read." not in own_site.page("/monitor", name="topics").text

    said = (
        "The source cannot be read, so the model has gone unchecked since 12 Apr 2025, 09:30 UTC."
    )
    for page in pages:
        assert re.search(f"{said} ?No route", page.text)
        assert "as well as usual" not in page.text
    assert "Last read" in pages[0].text
    assert "Since12 Apr 2025, 09:30 UTC" in pages[-1].text
    assert own_site.json("monitors", monitor="topics")[0]["failing_since"] == start.isoformat()


def test_a_new_reason_and_a_new_data_alert_need_only_their_tables(own_site, monkeypatch):
    monkeypatch.setitem(UNDECIDED, "new_reason", "Words for the new reason.")
    monkeypatch.setitem(DATA_ALERTS, "new_check", "Words for the new check")
    found = Alert("topics", OVERALL, "new_check", "warning", datetime.now(UTC), "It is odd")
    undecided = {OVERALL: {"roc_auc": Verdict("undecided", reason="new_reason")}}
    with own_site.store.write() as db:
        newest = list_windows(db, load_status(db, "topics").generation_id)[-1]
        save_verdicts(db, newest.id, undecided)
        save_alerts(db, [replace(found, window_start=newest.window.start, evidence={"value": 3})])

    text = own_site.page("/monitor", name="topics").text
    assert "Words for the new reason." in text
    assert "Words for the new check." in text
    assert "It is odd" in own_site.page(f"/alerts/{found.id}").text


def test_another_config_s_alerts_and_notifications_are_not_shown(own_site, monkeypatch):
    alert = own_site.alert("complaints", CHAT)
    own_site.config = own_site.config.model_copy(update={"monitors": own_site.config.monitors[:1]})
    monkeypatch.setattr(owners, "own_monitors", lambda *_: {"topics"})

    assert own_site.get(f"/alerts/{alert['id']}").status == 404
    assert "complaints" not in own_site.page("/").text
    assert alert["summary"] not in own_site.page("/alerts").text


def test_a_silenced_alert_says_so(own_site):
    with own_site.store.write() as db:
        save_silence(db, Silence(datetime.now(UTC) + timedelta(1), "Retraining", slice=dict(CHAT)))

    alert = own_site.alert("complaints", CHAT)
    assert alert["silenced"]
    assert "Retraining" in own_site.page(f"/alerts/{alert['id']}").text


@pytest.mark.parametrize("monitor", ["complaints", "unstarted", "removed"])
def test_every_kind_of_alert_has_a_page_with_advice(own_site, monitor, monkeypatch):
    monkeypatch.setattr(owners, "own_monitors", lambda *_: {monitor})
    alerts = [
        Alert(monitor, OVERALL, metric, "warning", datetime.now(UTC), "It moved")
        for metric in [*DATA_ALERTS, "precision_at_k:50"]
    ]
    with own_site.store.write() as db:
        save_alerts(db, alerts)

    for alert in alerts:
        text = own_site.page(f"/alerts/{alert.id}").text
        assert len(re.search("What to do ?Runbook(.*)Deliveries", text)[1]) > 50


def test_the_runbook_has_an_anchor_for_every_metric(site):
    anchors = {attributes.get("id") for _, attributes in site.page("/runbook").elements}

    assert anchors >= {*METRICS, *DATA_ALERTS}


def test_odd_values_each_get_their_own_slice_page(site):
    pages = [site.page("/slice", monitor=ODD_NAME, id=Slice([("name", v)]).id) for v in ODD_VALUES]

    assert len({page.text.partition(" · ")[0] for page in pages}) == len(ODD_VALUES)
    assert f"name = {ATTACK}" in pages[0].text


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("/monitor?name=<b>", 404, "no monitor named '<b>'"),
        ("/monitor", 422, "name"),
        ("/monitor?name=complaints&window=1999-01-01", 404, "no stored week"),
        ("/monitor?name=complaints&window=9999-12-31", 404, "no stored week"),
        ("/monitor?name=complaints&window=soon", 422, "window"),
        ("/monitor?name=complaints&sort=colour", 422, "sort"),
        (f"/slice?monitor=complaints&id={'0' * 16}", 404, "no such slice"),
        (f"/slice?monitor=complaints&id={CHAT.id}&against=1999-01-01", 404, "no stored week"),
        (f"/slice?monitor=unstarted&id={CHAT.id}", 404, "no results yet"),
        ("/alerts/nope", 404, "no alert"),
        ("/static/..%2Fapp.py", 404, "nothing at this address"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_why(site, path, status, cause):
    response = site.get(path)

    assert response.status == status
    assert cause in Page(response.data.decode()).text
