"""Times each measure beside its peer on the same rows, and checks that the answers agree.

Run: python benchmarks/features.py [--rows N]... [--repeats N]

rocwatch's time starts from the same plain arrays as the peer's. It covers grouping them by label,
and the default measures and snapshot, which every call computes. Fitting a baseline is not timed
on either side. NannyML is the peer for score drift and estimates if it can be imported.
"""

import argparse
import os
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from statistics import median
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.spatial.distance import jensenshannon
from scipy.special import expit, softmax
from scipy.stats import rankdata
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.isotonic import IsotonicRegression

from monitor.config.measures import Measures
from monitor.domain.batch import Batch, Group
from monitor.domain.results import Result
from monitor.domain.slices import OVERALL
from monitor.measures.comparisons import compare
from monitor.measures.window import measure

Answers = dict[str, float]


@dataclass(frozen=True)
class Feature:
    name: str
    ours: Callable[[], Result]
    peer: Callable[[], Answers]
    """Its answers, under the names of rocwatch's figures."""
    peer_name: str = "scikit-learn"
    tolerance: float = 1e-9


def rocwatch(labels, scores, others=None, columns=None, baseline=None, classes=(), **options):
    groups = []
    for label in range(len(classes) or 2):
        rows = labels == label
        rest = {name: column[rows] for name, column in (others or {}).items()}
        aligned = {name: column[rows] for name, column in (columns or {}).items()}
        groups.append(Group((), str(label), scores[rows], rest, **aligned))
    measures = Measures(**options)
    table = measure(Batch((), groups, classes=classes), measures)
    return compare(table, {OVERALL: baseline} if baseline else {}, measures)[OVERALL]


def predictions(rng, rows, centre=-4.8):
    """Calibrated scores, with about 2% positives."""
    logits = rng.normal(centre, 1.4, rows)
    return (rng.random(rows) < expit(logits)).astype(np.int8), expit(logits), logits


def areas(y, scores, weights=None) -> Answers:
    return {
        "roc_auc": metrics.roc_auc_score(y, scores, sample_weight=weights),
        "pr_auc": metrics.average_precision_score(y, scores, sample_weight=weights),
    }


def threshold_in_use(y, scores) -> Answers:
    flagged = scores >= 0.1
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(y, flagged, average="binary")
    cleared = metrics.confusion_matrix(y, flagged)[0, 0]
    return {"precision": precision, "recall": recall, "f1": f1, "true_negatives": cleared}


def recommendations(y, scores) -> Answers:
    fpr, recall, thresholds = metrics.roc_curve(y, scores)
    caught, false = recall * y.sum(), fpr * (len(y) - y.sum())
    merits = {
        "youden": recall - fpr,
        "corner": -np.hypot(fpr, 1 - recall),
        "f_beta": caught / (caught + false + y.sum()),
    }
    return {f"recommended_threshold:{r}": thresholds[m.argmax()] for r, m in merits.items()}


def found_in_top(y, scores, k):
    _, _, _, caught, _ = metrics.confusion_matrix_at_thresholds(y, scores)
    return caught[k - 1]


def queues(y, scores, days) -> Answers:
    daily = sum(found_in_top(y[days == day], scores[days == day], 50) for day in range(7))
    return {"found_at_k:100": found_in_top(y, scores, 100), "found_at_capacity:50": daily}


def missed_cases(y, scores) -> Answers:
    table = pd.DataFrame({"label": y, "score": scores})
    return {
        "positives": table[table.label == 1].nsmallest(20, "score").index[-1],
        "negatives": table[table.label == 0].nlargest(20, "score").index[-1],
    }


def calibration(y, scores) -> Answers:
    calibration_curve(y, scores, n_bins=10)
    return {"brier": metrics.brier_score_loss(y, scores), "log_loss": metrics.log_loss(y, scores)}


def honest_areas(y, scores) -> Answers:
    weights = np.where(y, 0.001 / y.mean(), 0.999 / (1 - y.mean()))
    return {
        "restated_pr_auc": metrics.average_precision_score(y, scores, sample_weight=weights),
        "partial_roc_auc": metrics.roc_auc_score(y, scores, max_fpr=0.1),
    }


def paired_test(y, scores, rival) -> Answers:
    """scikit-learn has no paired test, so it is done with SciPy's midranks."""
    ranks = rankdata(rival) - rankdata(scores)
    variance = 0.0
    for rows in (y == 1, y == 0):
        moved = ranks[rows] - (rankdata(rival[rows]) - rankdata(scores[rows]))
        variance += (moved / (~rows).sum()).var(ddof=1) / rows.sum()
    own, other = areas(y, scores), areas(y, rival)
    rivals = {f"challenger_{name}:v2": value for name, value in other.items()}
    return own | rivals | {"gain_error": variance**0.5}


def multiclass(y, chances) -> Answers:
    return {
        "roc_auc": metrics.roc_auc_score(y, chances, multi_class="ovr"),
        "ovo_roc_auc": metrics.roc_auc_score(y, chances, multi_class="ovo"),
        "pr_auc": metrics.average_precision_score(y, chances),
    }


def scipy_peers(past_y, past_scores, scores):
    edges = np.r_[0, np.quantile(past_scores, np.arange(1, 10) / 10), 1]
    before = np.histogram(past_scores, edges)[0]
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(past_scores, past_y)

    def drift() -> Answers:
        return {"jensen_shannon": jensenshannon(before, np.histogram(scores, edges)[0], base=2)}

    def estimate() -> Answers:
        chances = isotonic.predict(scores)
        both = np.repeat([1, 0], len(scores)), np.tile(scores, 2), np.append(chances, 1 - chances)
        return {f"estimated_{name}": value for name, value in areas(*both).items()}

    return (drift, "NumPy + SciPy", 0.01), (estimate, "scikit-learn", 0.01)


def nannyml_peers(past_y, past_scores, scores):
    # Left alone, NannyML reports each call to an outside service, and the time would count.
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml

    warnings.filterwarnings("ignore", "The resulting number of chunks")
    past = pd.DataFrame({"label": past_y, "score": past_scores, "flag": (past_scores > 0.1) * 1})
    now = pd.DataFrame({"score": scores, "flag": (scores > 0.1) * 1})
    drifter = nannyml.UnivariateDriftCalculator(
        ["score"], continuous_methods=["jensen_shannon"], chunk_number=1
    ).fit(past)
    estimator = nannyml.CBPE(
        metrics=["roc_auc", "average_precision"],
        y_pred="flag",
        y_pred_proba="score",
        y_true="label",
        problem_type="classification_binary",
        chunk_number=1,
    ).fit(past)

    def drift() -> Answers:
        row = drifter.calculate(now).to_df().iloc[-1]
        return {"jensen_shannon": row["score", "jensen_shannon", "value"]}

    def estimate() -> Answers:
        return {"estimated_roc_auc": estimator.estimate(now).to_df().iloc[-1]["roc_auc", "value"]}

    # NannyML's bins are of equal width, so its distance agrees only roughly.
    return (drift, "NannyML", 0.1), (estimate, "NannyML", 0.01)


def features(rows: int) -> list[Feature]:
    rng = np.random.default_rng(0)
    past_y, past_s, _ = predictions(rng, 200_000, centre=-5.3)
    y, s, logits = predictions(rng, rows)
    rival, weights = logits + rng.normal(0, 1, rows), rng.uniform(1, 10, rows)
    days, ids = rng.integers(0, 7, rows), np.arange(rows)
    kinds = rng.integers(0, 3, rows)
    chances = softmax(rng.normal(np.eye(3)[kinds]), axis=1)
    by_class = {str(kind): chances[:, kind].copy() for kind in range(3)}
    baseline = rocwatch(past_y, past_s).curves[""]
    drift, estimate = (nannyml_peers if find_spec("nannyml") else scipy_peers)(past_y, past_s, s)

    def ours(**options):
        return lambda: rocwatch(y, s, **options)

    return [
        Feature("ROC-AUC and PR-AUC", ours(), lambda: areas(y, s)),
        Feature("Threshold in use", ours(threshold=0.1), lambda: threshold_in_use(y, s)),
        Feature("Recommended thresholds", ours(recommend={}), lambda: recommendations(y, s)),
        Feature(
            "Review queue",
            ours(columns={"days": days}, top_k=100, daily_capacity=50),
            lambda: queues(y, s, days),
        ),
        Feature(
            "Missed cases",
            ours(columns={"ids": ids}, missed_cases=20),
            lambda: missed_cases(y, s),
            "pandas",
        ),
        Feature("Calibration", ours(calibration=True), lambda: calibration(y, s)),
        Feature(
            "Restated and partial areas",
            ours(at_prevalence=0.001, max_fpr=0.1),
            lambda: honest_areas(y, s),
        ),
        Feature("Weights", ours(columns={"weights": weights}), lambda: areas(y, s, weights)),
        Feature(
            "Challenger",
            ours(others={"v2": rival}),
            lambda: paired_test(y, s, rival),
            "scikit-learn + SciPy",
        ),
        Feature(
            "Multiclass",
            lambda: rocwatch(kinds, by_class["0"], by_class, classes=tuple(by_class)),
            lambda: multiclass(kinds, chances),
        ),
        Feature("Score drift", ours(baseline=baseline, score_drift=True), *drift),
        Feature("Estimates", ours(baseline=baseline, estimate=True), *estimate),
    ]


def answer(result: Result, name: str) -> float:
    if name == "gain_error":
        return result.figures["challenger_gain:v2"].variance ** 0.5
    if name in ("positives", "negatives"):
        return result.details["missed_cases"][name][-1]["id"]
    return result.value(name)


def timed(work, repeats):
    seconds = []
    for _ in range(repeats):
        start = perf_counter()
        outcome = work()
        seconds.append(perf_counter() - start)
    return outcome, median(seconds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, action="append")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| Rows | Measure | rocwatch, s | Peer | Peer, s | Times as fast | Largest difference |")
    print("|---" * 7 + "|")
    disagreeing = []
    for rows in arguments.rows or [10_000, 5_000_000]:
        for feature in features(rows):
            result, ours = timed(feature.ours, arguments.repeats)
            expected, theirs = timed(feature.peer, arguments.repeats)
            gap = max(abs(answer(result, name) - value) for name, value in expected.items())
            if not gap <= feature.tolerance:
                disagreeing.append(f"{feature.name} at {rows:,} rows")
            print(
                f"| {rows:,} | {feature.name} | {ours:.4f} | {feature.peer_name} | {theirs:.4f} "
                f"| {theirs / ours:.1f} | {gap:.0e} |",
                flush=True,
            )
    for name in disagreeing:
        print(f"The answers differ: {name}", file=sys.stderr)
    return 1 if disagreeing else 0


if __name__ == "__main__":
    sys.exit(main())
