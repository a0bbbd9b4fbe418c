import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest, ks_2samp, norm
from sklearn.metrics import average_precision_score, roc_auc_score

from benchmarks.intervals import coverage
from monitor.config.measures import Measures
from monitor.domain.batch import Batch, Group
from monitor.domain.slices import CLASS_COLUMN, OVERALL, Slice
from monitor.measures.window import measure
from tests.measures.rows import Rows, awkward, calibrated, delong, pair_wins

seeds = pytest.mark.parametrize("seed", range(24))


def exactly(expected):
    return approx(expected, abs=1e-11)


@seeds
def test_every_slice_agrees_with_scikit_learn(seed):
    rows = awkward(seed)
    for slice_, result in rows.results(max_fpr=0.3, at_prevalence=0.02).items():
        part = rows.take(rows.segments == slice_[0][1]) if slice_ else rows
        y, scores, w = part.labels, part.scores, part.w
        if len(set(y[w > 0])) < 2:
            assert result.value("roc_auc") is result.value("partial_roc_auc") is None
            continue
        restated = w * np.where(y, 0.02 / w[y == 1].sum(), 0.98 / w[y == 0].sum())
        expected = {
            "roc_auc": roc_auc_score(y, scores, sample_weight=w),
            "pr_auc": average_precision_score(y, scores, sample_weight=w),
            "prevalence": np.average(y, weights=w),
            "partial_roc_auc": roc_auc_score(y, scores, sample_weight=w, max_fpr=0.3),
            "restated_pr_auc": average_precision_score(y, scores, sample_weight=restated),
        }
        assert {name: result.value(name) for name in expected} == exactly(expected)


@seeds
def test_roc_auc_and_its_variance_agree_with_pair_counting(seed):
    rows = awkward(seed)
    figures = rows.overall(max_fpr=1).figures
    expected = delong(pair_wins(rows.labels, rows.scores), rows.labels, rows.w)

    for name in ("roc_auc", "partial_roc_auc"):
        assert (figures[name].value, figures[name].variance) == exactly(expected)


@pytest.mark.parametrize("seed", range(4))
def test_pr_auc_variance_sums_the_influence_of_each_row(seed):
    rows = awkward(seed)
    rows = rows.take(slice(40))
    figure = rows.overall().figures["pr_auc"]
    nudges = 1 + 1e-6 * np.eye(len(rows.w))
    moved = [
        average_precision_score(rows.labels, rows.scores, sample_weight=rows.w * n) for n in nudges
    ]

    assert figure.variance == approx(
        (((np.array(moved) - figure.value) / 1e-6) ** 2).sum(), rel=1e-4
    )


@pytest.mark.parametrize("seed", [0, 1, 4, 5, 8, 9])
def test_ks_and_the_prevalence_interval_agree_with_scipy(seed):
    rows = awkward(seed)
    figures = rows.overall().figures
    by_class = (rows.scores[rows.labels == label] for label in (0, 1))
    interval = binomtest(rows.labels.sum(), len(rows.labels)).proportion_ci(method="wilson")

    assert figures["ks"].value == exactly(ks_2samp(*by_class, method="asymp").statistic)
    assert figures["prevalence"][1:3] == exactly(tuple(interval))


def test_sampled_negatives_count_as_the_rows_that_were_read():
    rows = calibrated(0, 2000)
    weighted = Rows(rows.labels, rows.scores, np.where(rows.labels, 1.0, 100.0))

    assert weighted.overall().figures["roc_auc"][:5] == approx(
        rows.overall().figures["roc_auc"][:5]
    )


@pytest.mark.parametrize(("digits", "weighted"), [(15, False), (4, False), (4, True)])
def test_a_table_of_many_blocks_gives_the_figures_of_one(digits, weighted, monkeypatch):
    rows = calibrated(1, 40_000, centre=0)
    rows.scores = rows.scores.round(digits)
    rows.weights = np.random.default_rng(0).uniform(1, 5, 40_000) if weighted else None
    options = {"max_fpr": 0.2, "recommend": {"fpr": 0.1}}
    monkeypatch.setattr("monitor.measures.steps._BLOCK", 10**6)
    whole = rows.overall(**options)
    monkeypatch.setattr("monitor.measures.steps._BLOCK", 1000)
    blocked = rows.overall(**options)

    assert whole.value("roc_auc") == exactly(
        roc_auc_score(rows.labels, rows.scores, sample_weight=rows.w)
    )
    for name, figure in whole.figures.items():
        assert blocked.figures[name] == approx(figure)


@seeds
def test_the_paired_test_agrees_with_pair_counting(seed):
    rows = awkward(seed)
    y, rival = rows.labels, rows.others["rival"]
    result = rows.overall()
    gain, variance = delong(pair_wins(y, rival) - pair_wins(y, rows.scores), y, rows.w)

    figure = result.figures["challenger_gain:rival"]
    assert (figure.value, figure.variance) == exactly((gain, variance))
    assert result.value("challenger_p_value:rival") == exactly(
        2 * norm.sf(abs(gain) / variance**0.5)
    )
    assert result.value("challenger_pr_auc:rival") == exactly(
        average_precision_score(y, rival, sample_weight=rows.w)
    )
    assert set(result.curves["rival"].thresholds) == set(rival[rows.w > 0])


def test_a_challenger_that_ranks_alike_is_no_different():
    rows = awkward(0)
    rows.others = {"twin": rows.scores * 2}

    assert rows.overall().value("challenger_p_value:twin") == 1


def three_classes(seed, present=3):
    rng = np.random.default_rng(seed)
    labels = np.append(np.arange(present), rng.integers(0, present, 120))
    votes = rng.integers(1, 5, (len(labels), 3)) + 2 * np.eye(3)[labels]
    chances = votes / votes.sum(axis=1, keepdims=True)
    return Rows(labels, chances[:, 0], others=dict(zip("012", chances.T, strict=True))), chances


@pytest.mark.parametrize("seed", range(4))
def test_multiclass_agrees_with_scikit_learn(seed):
    rows, chances = three_classes(seed)
    results = measure(rows.batch(classes=tuple("012")), Measures())
    y, overall = rows.labels, results[OVERALL]

    for name, method, average in [
        ("roc_auc", "ovr", "macro"),
        ("weighted_roc_auc", "ovr", "weighted"),
        ("ovo_roc_auc", "ovo", "macro"),
        ("weighted_ovo_roc_auc", "ovo", "weighted"),
    ]:
        assert overall.value(name) == exactly(
            roc_auc_score(y, chances, multi_class=method, average=average)
        )
    assert overall.value("pr_auc") == exactly(average_precision_score(y, chances))
    assert overall.value("weighted_pr_auc") == exactly(
        average_precision_score(y, chances, average="weighted")
    )
    second = results[Slice([(CLASS_COLUMN, "1")])]
    assert second.value("roc_auc") == exactly(roc_auc_score(y == 1, chances[:, 1]))
    assert second.positives == second.curves[""].positives == (y == 1).sum()
    assert overall.figures["prevalence"].reason == "multiclass"


def test_a_macro_average_is_never_taken_over_fewer_classes():
    rows, _ = three_classes(0, present=2)
    overall = measure(rows.batch(classes=tuple("012")), Measures())[OVERALL]

    assert overall.figures["roc_auc"].reason == "missing_class"
    assert overall.value("weighted_roc_auc") > 0.5


def binned(rows, edges):
    groups = []
    for label in (0, 1):
        scores = rows.scores[rows.labels == label]
        lower, counts = np.unique(
            edges[edges.searchsorted(scores, "right") - 1], return_counts=True
        )
        groups.append(Group((), str(label), lower, counts=counts.astype(float)))
    return Batch((), groups, binned=True)


@pytest.mark.parametrize("bins", [2, 10, 1000])
def test_bins_report_an_error_that_covers_the_exact_value(bins):
    rows = calibrated(bins, 20_000)
    exact = rows.overall(max_fpr=0.1)
    result = measure(binned(rows, np.arange(bins) / bins), Measures(max_fpr=0.1))[OVERALL]

    for name in ("roc_auc", "pr_auc", "partial_roc_auc"):
        assert (
            0
            < abs(result.value(name) - exact.value(name))
            <= result.figures[name].error
            < 12 / bins
        )
    assert (result.rows, result.positives, result.diagnoses) == (exact.rows, exact.positives, ())


def test_bins_give_only_the_measures_that_they_can():
    rows = calibrated(0, 5000)
    batch = binned(rows, np.arange(10) / 10)
    on_edge = measure(batch, Measures(threshold=0.2, calibration=True, top_k=5))[OVERALL].figures

    assert on_edge["recall"] == rows.overall(threshold=0.2).figures["recall"]
    assert on_edge["brier"].reason == on_edge["precision_at_k:5"].reason == "binned"


def test_constant_scores_show_in_bins_too():
    rows = calibrated(0, 500)
    assert "constant_scores" in measure(binned(rows, np.zeros(1)), Measures())[OVERALL].diagnoses


@pytest.mark.parametrize("case", [(0.85, 0.02, 30, 1), (0.85, 0.02, 100, 0.1)])
def test_the_pr_auc_interval_holds_the_truth_with_few_or_sampled_rows(case):
    _, pr_auc, _ = coverage(case, trials=600, seed=2)

    assert 0.92 < pr_auc < 0.98
