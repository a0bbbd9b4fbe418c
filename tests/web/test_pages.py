import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urljoin

import pytest
import sqlalchemy as sa

from monitor.config.model import Config
from monitor.domain.alerts import Alert, Silence
from monitor.domain.metrics import DATA_ALERTS, METRICS
from monitor.domain.slices import OVERALL, Slice
from monitor.store.alerts import save_alerts, save_silence
from monitor.store.monitors import Status, save_status
from monitor.store.schema import snapshots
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
            db, Status("unstarted", failing_since=datetime.now(UTC), last_error="No route.")
        )

    text = own_site.page("/").text
    assert text.index("No route.") < text.index("complaints")


def test_a_silenced_alert_says_so(own_site):
    with own_site.store.write() as db:
        save_silence(db, Silence(datetime.now(UTC) + timedelta(1), "Retraining", slice=dict(CHAT)))

    alert = own_site.alert("complaints", CHAT)
    assert alert["silenced"]
    assert "Retraining" in own_site.page(f"/alerts/{alert['id']}").text


@pytest.mark.parametrize("monitor", ["complaints", "unstarted", "removed"])
def test_every_kind_of_alert_has_a_page_with_advice(own_site, monitor):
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
