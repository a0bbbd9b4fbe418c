import csv
import io
from datetime import date
from urllib.parse import urljoin

import pytest
import schemathesis
import urllib3
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st
from schemathesis.specs.openapi import checks
from sklearn.metrics import roc_auc_score

from monitor.domain.slices import spell
from monitor.store.records import Selection, result_records
from tests.web.site import LAST_WEEK, ODD_NAME, ODD_VALUES, WEEKS, complaints, fill, served


def test_a_result_holds_the_figures_of_its_own_rows(site):
    [record] = site.json(
        "results", monitor="complaints", window="2025-03-27", slice="channel=chat", level="channel"
    )

    rows = complaints().query(f"week == {WEEKS - 1} and channel == 'chat'")
    assert record["window_start"] == f"{LAST_WEEK}T00:00:00+00:00"
    assert (record["rows"], record["revision"], record["version"]) == (len(rows), 2, "v2")
    assert record["roc_auc"] == pytest.approx(roc_auc_score(rows.label, rows.score))
    assert record["verdicts"]["roc_auc"]["state"] == "firing"


def test_the_api_gives_the_records_that_commands_print(site):
    with site.store.read() as db:
        records = list(result_records(db, site.config.monitors, Selection()))

    assert site.json("results", limit=5000) == records


@pytest.mark.parametrize(
    ("path", "size"),
    [
        ("results?", 97),
        ("results?level=channel&all_revisions=true&", 7),
        ("results?slice=channel%3Dchat&", 13),
        ("curves?latest=true&", 11),
        ("alerts?all=true&", 2),
        ("monitors?", 3),
    ],
)
def test_following_the_next_links_gives_every_record_once(site, path, size):
    whole = site.json(f"{path}limit={200 if 'curves' in path else 5000}")

    pages, address = [], f"{site.url}/api/v1/{path}limit={size}"
    while address:
        response = urllib3.request("GET", address)
        pages.append(response.json())
        link = response.headers.get("Link")
        address = link and urljoin(address, link[1 : link.index(">")])

    assert len(pages) > 1
    assert [record for page in pages for record in page] == whole


@pytest.mark.parametrize("value", ODD_VALUES)
def test_a_slice_filter_matches_its_own_value_and_no_other(site, value):
    records = site.json("results", monitor=ODD_NAME, latest="true", slice=f"name={spell(value)}")

    assert [r["slice"] for r in records] == [{"name": value}, {"name": value, "kind": "<i>"}]


def test_since_and_until_include_the_windows_that_hold_them(site):
    def starts(**query):
        records = site.json("results", monitor="complaints", level="overall", **query)
        return [record["window_start"][5:10] for record in records]

    assert starts(since="2025-01-19", until="2025-01-27") == ["01-13", "01-20", "01-27"]
    assert starts(until="2025-01-26", latest="true") == ["01-20"]
    assert len(starts(since=date.min, until=date.max)) == WEEKS


def test_replaced_revisions_are_given_on_request(site):
    query = {"monitor": "complaints", "level": "overall", "latest": "true"}
    records = site.json("results", all_revisions="true", **query)

    assert [(r["revision"], r["labelled"]) for r in records] == [(1, 2980), (2, 3000)]


def test_a_serving_system_can_fetch_its_thresholds(site):
    [advice] = site.json("thresholds", monitor="complaints", level="overall")

    [result] = site.json("results", monitor="complaints", level="overall", latest="true")
    assert advice["threshold"] == 0.25
    assert 0 < advice["advised_threshold"] == result["advised_threshold"]
    assert advice["recommended_threshold"].keys() >= {"youden", "cost", "recall"}
    assert "missed_cases" not in advice


def test_csv_keeps_values_apart_and_runs_no_formula(site):
    response = site.get("/slices.csv", monitor=ODD_NAME, window=LAST_WEEK)

    rows = list(csv.DictReader(io.StringIO(response.data.decode(), newline="")))
    names = {row["slice.name"] for row in rows if row["level"] == "name"}
    assert len(names) == len(ODD_VALUES)
    assert names >= {"'=1+1", "a\nb", "(null)", "((null)", "(empty)"}


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("results?monitor=nope", 404, "no monitor named 'nope'"),
        ("results?monitor=complaints&window=2020-01-01", 404, "no stored week that holds 2020"),
        ("results?window=0001-01-01", 404, "0001-01-01"),
        ("curves?slice=channel=fax", 404, "channel=fax"),
        ("results?level=colour", 404, "level 'colour'"),
        ("results?generation=99", 404, "no generation 99"),
        ("results?slice=chat", 422, "key=value"),
        ("results?limit=0", 422, "limit"),
        ("results?since=soon", 422, "since"),
        ("results?moniter=complaints", 422, "moniter"),
        ("nothing", 404, "nothing at this address"),
    ],
)
def test_a_wrong_request_is_told_why(site, path, status, cause):
    response = site.get(f"/api/v1/{path}")

    assert response.status == status
    assert cause in response.json()["detail"]


def test_a_postgresql_store_gives_the_same_answers(site, postgres_url, tmp_path):
    with served(fill(tmp_path, postgres_url, names=["complaints"])) as other:
        for path in ("results", "curves"):
            query = {"monitor": "complaints", "slice": "channel=chat", "offset": 9, "limit": 9}
            assert other.json(path, **query) == site.json(path, **query)
        assert "chat" in other.page("/monitor", name="complaints").text
        for path in ("/api/v1/results?level=%00", "/api/v1/results?slice=a=%00", "/alerts/%00"):
            assert other.get(path).status == 404


def test_generated_requests_get_documented_answers(site):
    document = schemathesis.openapi.from_url(f"{site.url}/api/v1/openapi.json")
    modes = schemathesis.GenerationMode
    conformance = [
        schemathesis.checks.not_a_server_error,
        checks.status_code_conformance,
        checks.content_type_conformance,
        checks.response_schema_conformance,
    ]

    @given(st.one_of(*(document.as_strategy(generation_mode=mode) for mode in modes)))
    @settings(
        max_examples=60, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @seed(1)
    def check(case):
        case.call_and_validate(base_url=site.url, checks=conformance)

    check()
    for operation in document.get_all_operations():
        operation.ok().Case().call_and_validate(base_url=site.url, checks=conformance)
