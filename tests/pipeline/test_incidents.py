"""What an incident says, how urgent it is, and how it ends."""

import pytest


@pytest.fixture
def taught(site):
    site.add_weeks(4, rows=4_000)
    site.run()
    return site


def severities(site):
    return {a["metric"]: a["severity"] for a in site.json("alerts") if not a["slice"]}


@pytest.mark.parametrize(
    ("week", "severity"),
    [
        ({"prevalence": 0.2}, "warning"),
        ({"prevalence": 0.05}, "warning"),
        ({"prevalence": 0.2, "roc_auc": 0.6}, "critical"),
        ({"prevalence": 0.01}, "critical"),
        ({"prevalence": 0}, "critical"),
        ({"prevalence": 1}, "critical"),
    ],
)
def test_move_in_prevalence_is_a_warning_unless_the_ranking_or_the_feed_broke(
    taught, week, severity
):
    taught.add_week(rows=4_000, **week)
    taught.run()
    assert severities(taught)["prevalence"] == severity


def test_written_bound_on_prevalence_keeps_its_severity(taught):
    taught.monitor["bounds"] = {"prevalence": {"max": 0.15}}
    taught.add_week(rows=4_000, prevalence=0.2)
    taught.run()
    assert severities(taught) == {"prevalence": "critical"}


def test_feed_that_breaks_under_a_warning_is_a_new_critical_alert(taught):
    for prevalence in (0.05, 0):
        taught.add_week(rows=4_000, prevalence=prevalence)
        taught.run()
    assert severities(taught) == {"prevalence": "warning", "label_feed": "critical"}
    assert ("firing", None, "label_feed") in taught.pages()[1]

    taught.add_week(rows=4_000)
    taught.run()
    assert taught.open_alerts() == set()


def test_incident_keeps_its_worst_value_when_it_eases(taught):
    for roc_auc in (0.62, 0.75):
        taught.add_week(roc_auc, rows=4_000)
        taught.run()
    worst, eased = (each["roc_auc"] for each in taught.overall()[-2:])
    taught.add_week(rows=4_000)
    taught.run()

    [alert] = [
        a for a in taught.json("alerts", "--all") if (a["slice"], a["metric"]) == ({}, "roc_auc")
    ]
    assert alert["summary"].endswith(f"to {worst:.3f}")
    assert (alert["evidence"]["worst"], alert["evidence"]["value"]) == (worst, eased)


def test_worst_slice_leads_the_page_the_list_and_the_report(site):
    channels = list("abcdefghijkl")
    site.add_weeks(4, rows=12_000, channels=channels)
    site.add_week(rows=12_000, channels=channels, a=0.62, b=0.6, c=0.35)
    site.run()
    site.command("report", "--output", site.folder / "report.html")

    assert site.pages()[0][0] == ("firing", "c", "roc_auc")
    assert site.json("alerts")[0]["slice"] == {"channel": "c"}
    report = (site.folder / "report.html").read_text()
    assert report.index("in channel=c fell") < report.index("in channel=a fell")
