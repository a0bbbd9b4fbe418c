import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import jensenshannon
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import average_precision_score, brier_score_loss, log_loss, roc_auc_score

from tests.measures.rows import Rows, awkward, calibrated


@pytest.fixture(scope="module")
def past():
    return calibrated(100, 50_000)


@pytest.fixture(scope="module")
def reference(past):
    return past.curve()


@pytest.mark.parametrize("seed", range(16))
def test_calibration_agrees_with_scikit_learn_and_plain_binning(seed):
    rows = awkward(seed)
    y, scores, w = rows.labels, rows.scores, rows.w
    result = rows.overall(calibration=True)
    tenth = (np.arange(1, 10) / 10).searchsorted(scores)
    expected = {
        "brier": brier_score_loss(y, scores, sample_weight=w),
        "log_loss": log_loss(y, scores, sample_weight=w),
        "calibration_error": np.abs(np.bincount(tenth, w * (y - scores))).sum() / w.sum(),
        "observed_over_expected": (w @ y) / (w @ scores),
    }

    assert {name: result.value(name) for name in expected} == approx(expected, abs=1e-11)
    for point in result.details["reliability"]:
        inside = ((scores > point["from"]) | (point["from"] == 0)) & (scores <= point["to"])
        assert point["observed"] == approx(np.average(y[inside], weights=w[inside]))
        assert point["mean_score"] == approx(np.average(scores[inside], weights=w[inside]))
    assert sum(point["rows"] for point in result.details["reliability"]) == approx(w.sum())


def test_calibration_needs_only_one_class():
    assert Rows([0, 0], [0.1, 0.3]).overall(calibration=True).value("brier") == approx(0.05)


def test_score_drift_agrees_with_a_histogram_of_deciles(past, reference):
    now = calibrated(1, 50_000, centre=-2.2)
    result = Rows([None] * 50_000, now.scores).overall(reference, score_drift=True)
    edges = np.r_[0, np.quantile(past.scores, np.arange(1, 10) / 10), 1]
    before, after = (np.histogram(rows.scores, edges)[0] / 50_000 for rows in (past, now))

    assert result.value("psi") == approx((after - before) @ np.log(after / before), rel=0.02)
    assert result.value("jensen_shannon") == approx(jensenshannon(before, after, base=2), rel=0.02)


@pytest.mark.parametrize("size", [5, 40, 400])
def test_noise_in_a_small_slice_is_not_score_drift(size, reference):
    results = [calibrated(seed, size).overall(reference, score_drift=True) for seed in range(200)]

    for name in ("psi", "jensen_shannon"):
        scores = [r.value(name) / r.figures[name].variance ** 0.5 for r in results]
        assert max(scores) < 3.5
        assert np.mean(scores) < 0.7


def test_score_drift_sees_rows_leave_a_score_that_nearly_all_shared():
    def rows(zeros):
        return Rows([0] * 2000, np.append(np.zeros(zeros), np.linspace(0.1, 1, 2000 - zeros)))

    baseline = rows(1950).curve()

    assert rows(1950).overall(baseline, score_drift=True).value("psi") == 0
    assert rows(1000).overall(baseline, score_drift=True).value("psi") > 1


def test_estimates_agree_with_calibrating_each_row(past, reference):
    now = calibrated(2, 20_000, centre=-2)
    result = Rows([None] * 20_000, now.scores).overall(reference, estimate=True)
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(past.scores, past.labels)
    chances = isotonic.predict(now.scores)
    both = {"y_true": np.repeat([1, 0], 20_000), "y_score": np.tile(now.scores, 2)}
    both["sample_weight"] = np.append(chances, 1 - chances)

    assert result.value("estimated_roc_auc") == approx(roc_auc_score(**both), abs=0.002)
    assert result.value("estimated_pr_auc") == approx(average_precision_score(**both), abs=0.005)
    assert result.value("estimated_roc_auc") == approx(now.overall().value("roc_auc"), abs=0.015)
    assert result.value("roc_auc") is None


def test_without_a_baseline_there_is_no_drift_or_estimate():
    figures = awkward(0).overall(score_drift=True, estimate=True).figures

    assert figures["psi"].reason == figures["estimated_pr_auc"].reason == "no_baseline"
