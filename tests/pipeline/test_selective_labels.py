"""A model that starts to block what it flags."""

import pytest

BLOCKED = "score >= 0.3 AND {week}"
WAYS = {
    "labels": f"UPDATE predictions SET label = NULL WHERE {BLOCKED}",
    "rows": f"DELETE FROM predictions WHERE {BLOCKED}",
}


@pytest.fixture
def taught(site):
    site.add_weeks(4, rows=6_000)
    site.run()
    return site


def block(site, way, weeks=1, **week):
    for _ in range(weeks):
        site.add_week(rows=6_000, **week)
        site.sql(way)
        site.run()


@pytest.mark.parametrize("way", WAYS)
def test_lost_top_is_said_once_and_compared_over_the_scores_still_seen(taught, way):
    from sklearn.metrics import roc_auc_score

    block(taught, WAYS[way], 4)
    assert taught.pages() == [[("firing", None, "selective_labels")]]
    [latest] = taught.overall("--latest")
    verdict = latest["verdicts"]["roc_auc"]
    with taught.source.connect() as db:
        query = "SELECT label, score FROM predictions WHERE id < 4000000 AND score < 0.3"
        seen = roc_auc_score(*zip(*db.exec_driver_sql(query).all(), strict=True))
    assert seen < 0.82
    assert verdict["baseline"] == pytest.approx(seen, abs=0.005)
    assert verdict["highest_seen"] == pytest.approx(0.3, abs=0.01)

    taught.add_week(rows=6_000)
    taught.run()
    assert taught.open_alerts() == set()


@pytest.mark.parametrize("way", WAYS)
def test_decay_below_the_cut_still_pages(taught, way):
    block(taught, WAYS[way], 2)
    block(taught, WAYS[way], 2, roc_auc=0.65)
    assert (None, "roc_auc") in taught.open_alerts()


def test_blocking_in_one_channel_pages_for_no_drift(taught):
    block(taught, WAYS["labels"] + " AND channel = 'chat'", 3)
    assert taught.open_alerts() == {(None, "selective_labels")}
    assert "channel=chat" in taught.json("alerts")[0]["summary"]


def test_model_whose_high_scores_thin_out_is_not_excused(taught):
    block(taught, "UPDATE predictions SET score = score / 2 WHERE {week}", 2, roc_auc=0.75)
    assert (None, "roc_auc") in taught.open_alerts()
    assert taught.overall("--latest")[0]["verdicts"]["roc_auc"]["highest_seen"] is None
