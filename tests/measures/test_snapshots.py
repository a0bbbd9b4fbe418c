from dataclasses import asdict

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import average_precision_score

from monitor.domain.results import ODDS_SHIFTS
from monitor.measures.pooling import counts_at, curve_pr_auc, curve_roc_auc, pool
from monitor.store.curve_bytes import curve_from_bytes, curves_to_bytes
from tests.measures.rows import Rows, awkward, calibrated


@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_slice_keeps_a_bounded_set_of_exact_points(weighted):
    rows = calibrated(0, 30_000)
    rows.weights = np.random.default_rng(0).uniform(1, 2, 30_000) if weighted else None
    result = rows.overall(threshold=0.123, recommend={"recall": 0.77})
    curve = result.curves[""]
    flagged = rows.scores >= curve.thresholds[:, None]

    assert 200 < len(curve.thresholds) < 400
    assert curve.true_positives == approx(flagged @ (rows.w * rows.labels))
    assert curve.false_positives == approx(flagged @ (rows.w * (1 - rows.labels)))
    assert set(curve.thresholds) <= set(rows.scores)
    assert (curve.thresholds[0], curve.thresholds[-1]) == (rows.scores.max(), rows.scores.min())
    assert rows.scores[rows.scores >= 0.123].min() in curve.thresholds
    assert result.value("recommended_threshold:recall") in curve.thresholds
    assert (curve.false_positives < 0.01 * curve.negatives).sum() > 40


def test_few_distinct_scores_are_all_kept_however_rare():
    scores = np.append(np.repeat([0.1, 0.9], 5000), np.linspace(0.4, 0.5, 50))

    assert len(Rows(np.arange(10_050) % 2, scores).curve().thresholds) == 52


def test_a_snapshot_survives_storage():
    curve = calibrated(0, 2000).curve()
    stored = curve_from_bytes(*curves_to_bytes([curve]))

    for name, column in asdict(curve).items():
        assert np.array_equal(getattr(stored, name), column)


@pytest.mark.parametrize("size", [100, 30_000])
def test_pr_auc_by_odds_follows_reweighted_rows(size):
    rows = calibrated(3, size)
    result = rows.overall()
    expected = [
        average_precision_score(rows.labels, rows.scores, sample_weight=np.exp(shift * rows.labels))
        for shift in ODDS_SHIFTS
    ]

    assert result.pr_auc_by_odds == approx(expected, abs=1e-12 if size == 100 else 0.002)
    assert result.pr_auc_by_odds[ODDS_SHIFTS.index(0)] == result.value("pr_auc")


@pytest.mark.parametrize("seed", range(8))
def test_complete_snapshots_pool_exactly_and_by_weight(seed):
    rows = awkward(seed)
    factors = {"a": 1.0, "b": 3.0, "c": 0.5}
    curves = {s[0][1]: result.curves[""] for s, result in rows.results().items() if s}
    pooled = pool(list(curves.values()), [factors[segment] for segment in curves])
    rows.weights = rows.w * [factors[segment] for segment in rows.segments]
    expected = rows.overall()

    assert curve_roc_auc(pooled) == approx(expected.value("roc_auc"))
    assert curve_pr_auc(pooled) == approx(expected.value("pr_auc"))


def test_many_large_snapshots_pool_to_a_bounded_and_close_curve():
    weeks = [calibrated(week, 4000, centre=-4 + week / 15) for week in range(30)]
    pooled = pool([week.curve() for week in weeks])
    together = Rows(
        *(np.concatenate([vars(w)[name] for w in weeks]) for name in ("labels", "scores"))
    )
    expected = together.overall()

    assert len(pooled.thresholds) < 400
    assert (pooled.positives, pooled.negatives) == (
        expected.positives,
        120_000 - expected.positives,
    )
    assert curve_roc_auc(pooled) == approx(expected.value("roc_auc"), abs=3e-4)
    assert curve_pr_auc(pooled) == approx(expected.value("pr_auc"), abs=1e-3)


def test_a_heavy_tie_is_not_smeared_over_the_gap_above_it():
    curve = Rows([0] * 3000, np.append(np.zeros(2000), np.linspace(0.5, 1, 1000))).curve()
    (_, false, _), _ = counts_at(curve, np.array([0.01]))

    assert false[0] == approx(1000, abs=20)


def test_a_snapshot_of_one_class_has_no_areas():
    curve = Rows([0, 0], [0.1, 0.2]).curve()

    assert curve_roc_auc(curve) is curve_pr_auc(curve) is None
