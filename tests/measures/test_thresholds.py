from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics

from monitor.config.judging import Override
from monitor.domain.slices import OVERALL, Slice
from monitor.measures.interface import Precedent
from tests.measures.rows import EVERYTHING, F_LABELS, F_SCORES, Rows, awkward, calibrated

seeds = pytest.mark.parametrize("seed", range(16))
A, B = Slice([("segment", "a")]), Slice([("segment", "b")])
COUNTS = ("true_negatives", "false_positives", "false_negatives", "true_positives")
RULES = {key: EVERYTHING[key] for key in ("recommend", "costs")}


def confusion(rows, flagged):
    return metrics.confusion_matrix(rows.labels, flagged, sample_weight=rows.w).ravel()


@seeds
def test_the_threshold_in_use_agrees_with_scikit_learn(seed):
    rows = awkward(seed)
    result = rows.overall(threshold=0.4, costs=EVERYTHING["costs"], at_prevalence=0.1)
    y, flagged, w = rows.labels, rows.scores >= 0.4, rows.w
    restated = w * np.where(y, 0.1 / w[y == 1].sum(), 0.9 / w[y == 0].sum())
    expected = dict(zip(COUNTS, confusion(rows, flagged), strict=True)) | {
        "precision": metrics.precision_score(y, flagged, sample_weight=w),
        "recall": metrics.recall_score(y, flagged, sample_weight=w),
        "specificity": metrics.recall_score(y, flagged, sample_weight=w, pos_label=0),
        "fpr": np.average(flagged[y == 0], weights=w[y == 0]),
        "f1": metrics.f1_score(y, flagged, sample_weight=w),
        "accuracy": metrics.accuracy_score(y, flagged, sample_weight=w),
        "always_negative_accuracy": np.average(y == 0, weights=w),
        "flagged_share": np.average(flagged, weights=w),
        "cost_per_row": np.average((flagged != y) * np.where(y, 4, 1), weights=w),
        "restated_precision": metrics.precision_score(y, flagged, sample_weight=restated),
    }

    assert {name: result.value(name) for name in expected} == approx(expected, abs=1e-11)


def test_a_slices_own_threshold_holds_in_the_roll_up_too():
    rows = awkward(0)
    results = rows.results([Override(slice={"segment": "a"}, threshold=0.8)], threshold=0.3)
    flagged = rows.scores >= np.where(rows.segments == "a", 0.8, 0.3)

    assert [results[OVERALL].value(name) for name in COUNTS] == confusion(rows, flagged).tolist()
    assert (results[A].value("threshold"), results[B].value("threshold")) == (0.8, 0.3)
    assert results[OVERALL].figures["threshold"].reason == "varies_by_slice"


def test_rows_without_a_threshold_leave_their_slices_undefined():
    results = awkward(0).results([Override(slice={"segment": "a"}, threshold=0.5)])

    assert results[A].value("recall") is not None
    assert results[OVERALL].figures["recall"].reason == "no_threshold"


def test_the_share_flagged_is_known_before_the_labels():
    result = Rows([None] * 4, F_SCORES).overall(threshold=0.4)

    assert result.value("flagged_share") == 0.5
    assert result.figures["true_positives"].reason == "no_labels"


@seeds
def test_recommendations_are_the_best_of_every_score(seed):
    rows = awkward(seed)
    result = rows.overall(**RULES)
    thresholds = np.unique(rows.scores[rows.w > 0])[::-1]
    flagged = rows.scores >= thresholds[:, None]
    tp, fp = flagged @ (rows.w * rows.labels), flagged @ (rows.w * (1 - rows.labels))
    recall, fpr, precision = tp / tp[-1], fp / fp[-1], tp / (tp + fp)
    cost = fp + 4 * (tp[-1] - tp)
    merits = {
        "youden": np.where(tp > 0, recall - fpr, -np.inf),
        "corner": np.where(tp > 0, -np.hypot(1 - recall, fpr), -np.inf),
        "f_beta": 5 * tp / (5 * tp + 4 * (tp[-1] - tp) + fp),
        "cost": np.where(cost <= 4 * tp[-1], -cost, -np.inf),
        "recall": np.where(recall >= 0.8, 0, -np.inf),
        "precision": np.where(precision >= 0.5, recall, -np.inf),
        "fpr": np.where((fpr <= 0.1) & (tp > 0), recall, -np.inf),
    }
    table = {row["rule"]: row for row in result.details["recommendations"]}

    for rule, merit in merits.items():
        best = merit.round(11).argmax()
        if merit[best] == -np.inf:
            assert result.value(f"recommended_threshold:{rule}") is None
            continue
        assert result.value(f"recommended_threshold:{rule}") == thresholds[best]
        assert (table[rule]["true_positives"], table[rule]["cost"]) == approx(
            (tp[best], cost[best])
        )
    assert result.value("youden_threshold") == result.value("recommended_threshold:youden")


def test_a_rule_that_no_threshold_serves_says_why():
    figures = (
        Rows([1, 0, 0], [0.1, 0.5, 0.9])
        .overall(recommend={"precision": 0.9}, costs={"false_positive": 1, "false_negative": 1})
        .figures
    )

    assert figures["recommended_threshold:precision"].reason == "target_out_of_reach"
    assert figures["recommended_threshold:cost"].reason == "flag_nothing"


def test_advice_is_chosen_on_earlier_rows_and_scored_on_these():
    now = Rows([0, 1, 0, 1], [0.1, 0.2, 0.85, 0.9])
    result = now.overall(precedent=Precedent(Rows(F_LABELS, F_SCORES).curve()), recommend={})

    assert result.value("advised_threshold") == 0.8
    assert (result.value("advised_precision"), result.value("advised_recall")) == (0.5, 0.5)
    assert now.overall(recommend={}).figures["advised_threshold"].reason == "no_history"
    assert (
        now.overall(precedent=Precedent(advised=0.3), recommend={}).value("advised_threshold")
        == 0.3
    )


@pytest.mark.parametrize(
    "rule", ["youden", "corner", "f_beta", "cost", "recall", "precision", "fpr"]
)
def test_advice_holds_through_noise_and_follows_a_real_change(rule):
    options = RULES | {"recommend": RULES["recommend"] | {"advise": rule}}
    history = [None]
    for week in range(12):
        recent = calibrated(week, 8000)
        if week == 11:
            recent.scores = recent.scores / 5
        precedent = Precedent(recent.curve(), advised=history[-1])
        result = Rows(F_LABELS, F_SCORES).overall(precedent=precedent, **options)
        history.append(result.value("advised_threshold"))

    assert sum(old != new for old, new in pairwise(history[1:-1])) <= 1
    assert result.details["advice"]["changed"]
    assert history[-1] < history[-2] / 2


def slow_queue(rows, size, days):
    """The share of each row that the queue takes."""
    same_day = days == days[:, None]
    ahead = (same_day & (rows.scores > rows.scores[:, None])) @ rows.w
    tied = (same_day & (rows.scores == rows.scores[:, None])) @ rows.w
    return ((size - ahead) / np.maximum(tied, 1e-99)).clip(0, 1)


@seeds
@pytest.mark.parametrize(("kind", "size"), [("k", 5), ("k", 1000), ("capacity", 2)])
def test_queues_agree_with_ranking_each_row(seed, kind, size):
    rows = awkward(seed)
    results = rows.results(top_k=[5, 1000], daily_capacity=2)
    days = rows.days * (kind == "capacity")
    overall = slow_queue(rows, size, days) * rows.w
    for slice_, result in results.items():
        inside = rows.segments == slice_[0][1] if slice_ else rows.segments != ""
        part = rows.take(inside)
        taken = slow_queue(part, size, days[inside]) * part.w
        found, positives = taken @ part.labels, part.w @ part.labels
        expected = {
            "found": found,
            "precision": found / taken.sum(),
            "recall": found / positives if positives else None,
            "lift": found / taken.sum() / positives * part.w.sum() if positives else None,
            "queue_share": overall[inside].sum() / overall.sum(),
        }
        assert {stem: result.value(f"{stem}_at_{kind}:{size}") for stem in expected} == approx(
            expected, abs=1e-10
        )


@seeds
def test_missed_cases_are_the_worst_ranked_of_each_class(seed):
    rows = awkward(seed)
    cases = rows.overall(missed_cases=4).details["missed_cases"]

    for name, label, sign in (("positives", 1, 1), ("negatives", 0, -1)):
        worst = sorted(
            rows.ids[rows.labels == label], key=lambda row: (sign * rows.scores[row], row)
        )
        assert cases[name] == [{"id": row, "score": rows.scores[row]} for row in worst[:4]]
