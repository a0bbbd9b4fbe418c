import json

import numpy as np
import pytest
from pytest import approx

from monitor.config.measures import Measures
from monitor.domain.batch import Batch
from monitor.domain.slices import OVERALL, Slice
from monitor.errors import InputError
from monitor.measures.window import measure
from tests.measures.rows import F_LABELS, F_SCORES, Rows

A, B = Slice([("segment", "a")]), Slice([("segment", "b")])


def test_four_rows_give_the_textbook_curve_as_strict_json():
    result = Rows(F_LABELS, F_SCORES).overall()
    curve = json.loads(json.dumps(result.curves[""].record(), allow_nan=False))

    assert [result.value(name) for name in ("roc_auc", "pr_auc", "prevalence")] == approx(
        [0.75, 5 / 6, 0.5]
    )
    assert curve["fpr"] == [0, 0, 0.5, 0.5, 1]
    assert curve["tpr"] == [0, 0.5, 0.5, 1, 1]
    assert result.value("youden_threshold") == 0.8


def test_a_good_roc_auc_can_hide_a_poor_queue():
    rows = Rows([1, 1] + [0] * 18, [0.95, 0.55, 0.8, 0.7, 0.6] + [0.1] * 15)
    result = rows.overall(top_k=3)

    assert result.value("roc_auc") == approx(33 / 36)
    assert result.value("pr_auc") == approx(0.7)
    assert result.value("no_skill_pr_auc") == approx(0.1)
    assert result.value("found_at_k:3") == 1


@pytest.mark.parametrize("position", [0, 4, 9])
def test_tied_scores_earn_no_credit_from_row_order(position):
    result = Rows([int(row == position) for row in range(10)], [0.5] * 10).overall(top_k=3)

    assert result.value("roc_auc") == 0.5
    assert result.value("pr_auc") == approx(0.1)
    assert result.value("precision_at_k:3") == approx(0.1)


def test_overall_comes_from_the_rows_and_not_from_the_slices():
    results = Rows([0, 1, 0, 1], [0.1, 0.2, 0.8, 0.9], segments=list("aabb")).results()

    assert list(results) == [OVERALL, A, B]
    assert [result.value("roc_auc") for result in results.values()] == [0.75, 1, 1]


def test_the_scale_of_scores_matters_only_to_calibration():
    scores = np.array(F_SCORES)
    logits = Rows(F_LABELS, np.log(scores / (1 - scores))).overall(calibration=True)
    tiny = Rows(F_LABELS, scores * 1e-6).overall(calibration=True)

    assert logits.value("roc_auc") == tiny.value("roc_auc") == 0.75
    assert logits.figures["brier"].reason == "scores_outside_0_1"
    assert tiny.value("brier") == approx(0.5, abs=1e-5)


@pytest.mark.parametrize("labels", [[0], [1], [0, 0, 0], [1, 1]])
def test_one_class_leaves_the_areas_undefined_and_other_slices_alone(labels):
    segments = ["a"] * 4 + ["b"] * len(labels)
    results = Rows(F_LABELS + labels, F_SCORES + [0.3] * len(labels), segments=segments).results()

    for area in ("roc_auc", "pr_auc"):
        assert (results[B].value(area), results[B].figures[area].reason) == (None, "one_class")
    assert results[B].value("prevalence") == labels[0]
    assert results[B].curves[""].thresholds.tolist() == [0.3]
    assert results[A].value("roc_auc") == 0.75


def test_a_pending_label_counts_only_once_it_arrives():
    before = Rows([*F_LABELS, None], [*F_SCORES, 0.9]).overall()
    after = Rows([*F_LABELS, 1], [*F_SCORES, 0.9]).overall()

    assert (before.value("roc_auc"), before.coverage, before.pending) == (0.75, 0.8, 1)
    assert before.curves[""].pending.tolist() == [1] * 5
    assert after.value("roc_auc") == approx(5 / 6)


def test_excluded_rows_are_counted_by_reason_even_where_none_is_left():
    excluded = {("a",): {"score_null": 1, "score_nan": 1}, ("b",): {"score_infinite": 1}}
    batch = Rows(F_LABELS, F_SCORES, segments=["a"] * 4).batch(excluded=excluded)
    results = measure(batch, Measures())

    assert results[OVERALL].value("roc_auc") == 0.75
    assert (results[OVERALL].rows, results[OVERALL].labelled) == (7, 4)
    assert results[OVERALL].excluded == {"score_null": 1, "score_nan": 1, "score_infinite": 1}
    assert (results[B].rows, results[B].figures["roc_auc"].reason) == (1, "no_rows")
    assert results[B].curves == {}


def test_an_empty_window_and_an_unlabelled_one_give_their_reasons():
    (empty,) = measure(Batch(("segment",), []), Measures()).values()
    unlabelled = Rows([None, None], [0.1, 0.2]).overall()

    assert {figure.reason for figure in empty.figures.values()} == {"no_rows"}
    assert {figure.reason for figure in unlabelled.figures.values()} == {"no_labels"}


def test_a_weight_too_large_to_square_is_refused():
    with pytest.raises(InputError, match=r"columns\.weight"):
        Rows(F_LABELS, F_SCORES, [1, 1, 1e200, 1]).overall()


@pytest.mark.parametrize(
    ("labels", "scores", "expected"),
    [
        ([0, 1] * 50, np.arange(100) + np.tile([0, 100], 50), ()),
        ([1, 0] * 50, np.arange(100) + np.tile([0, 100], 50), ("inverted",)),
        ([1, 1, 0, 0], [0.1, 0.2, 0.3, 0.4], ("few_positives",)),
        ([0, 1] * 50, [0.5] * 100, ("constant_scores",)),
        ([0, 1] * 500, [0, 1] * 500, ("hard_predictions",)),
        ([0, 1] * 500, np.arange(1000) % 10, ("few_scores",)),
        ([0] * 5000, [0.0] * 4970 + list(np.arange(1, 31) / 50), ()),
        ([1], [0.5], ()),
    ],
)
def test_diagnoses_name_only_what_the_rows_show(labels, scores, expected):
    assert Rows(labels, scores).overall().diagnoses == expected
