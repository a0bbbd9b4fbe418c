from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from monitor.onboarding import discover

TIMES = [datetime(2026, 1, day, tzinfo=UTC) for day in range(1, 9)]
SCORES = [0.1, 0.2, None, 0.4, float("nan"), 0.6, 0.7, 0.8]
LABELS = [0, 0, 0, 1, 0, 0, None, 1]
LARGE = list(range(1_767_000_000, 1_767_000_008))


@pytest.mark.parametrize(
    ("role", "sample", "expected"),
    [
        ("time", {"updated_at": TIMES, "created_at": TIMES}, "created_at"),
        ("time", {"createdAt": TIMES, "scoredAt": TIMES, "label_date": TIMES}, "scoredAt"),
        ("time", {"event_id": LARGE, "phone": LARGE, "ts": LARGE}, "ts"),
        ("time", {"wann": ["2026-01-05T09:30:00Z"], "note": ["soon"]}, "wann"),
        ("time", {"a": [date(2026, 1, 5)], "b": [date(2026, 1, 6)]}, None),
        ("score", {"discount_rate": SCORES, "p_churn": SCORES}, "p_churn"),
        ("score", {"amount": [9.5, 20.0], "risk_score": [310, 720, 655]}, "risk_score"),
        ("score", {"prediction": LABELS, "confidence": SCORES}, "confidence"),
        ("score", {"wert": [Decimal("0.25"), "0.5"], "n": [3, 4]}, "wert"),
        ("score", {"score_a": SCORES, "score_b": SCORES}, None),
        ("label", {"predicted_label": LABELS, "label": LABELS}, "label"),
        ("label", {"y_pred": LABELS, "y_true": LABELS, "y_score": SCORES}, "y_true"),
        ("label", {"is_mobile": LABELS, "is_fraud": [False] * 8}, "is_fraud"),
        ("label", {"channel": ["web", "app"], "outcome": ["ok", "fraud", "disputed"]}, "outcome"),
        ("label", {"is_mobile": LABELS, "is_new": LABELS}, None),
    ],
)
def test_a_column_is_chosen_only_where_it_clearly_leads(role, sample, expected):
    assert discover.leader(discover.guess_columns(sample)[role]) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ({"fraud": 2, "Fraud ": 1, "not_fraud": 97}, "fraud"),
        ({"ok": 90, "fraud": 9, "disputed": 1}, "fraud"),
        ({"kept": 95, "left": 5, None: 30}, "left"),
        ({"cat": 55, "dog": 45}, None),
        ({"a": 90, "b": 9, "c": 1}, None),
    ],
)
def test_the_positive_value_is_the_named_or_rare_one(rows, expected):
    merits = discover.guess_positive(rows)
    assert merits
    assert discover.leader(merits) == expected


def test_usual_spellings_need_no_positive_value():
    assert discover.guess_positive({"Yes": 3, "no ": 90, None: 7}) == {}


def test_slices_are_the_columns_with_few_values_that_do_not_give_the_outcome_away():
    sample = {
        "colour": ["red", "blue"] * 50,
        "channel": ["web"] * 100,
        "email": [f"{n}@example.com" for n in range(100)],
        "chargeback_reason": ["stolen", None, "other", None] * 25,
        "segment": [1, 2] * 50,
        "score": [0.5, 0.25] * 50,
    }
    assert discover.guess_slices(sample, []) == (["channel", "segment"], ["colour"])


def test_only_the_tables_own_unique_id_names_rows():
    assert discover.guess_id({"user_id": [1, 2], "paymentId": [1, 2]}, "s.payments") == "paymentId"
    assert discover.guess_id({"user_id": [1, 2], "id": [1, 1]}, "payments") is None
