"""How often the 95% intervals hold the true value, on simulated windows.

Run: python benchmarks/intervals.py [--trials N]
"""

import argparse
from statistics import NormalDist

import numpy as np
from scipy.stats import norm

from monitor.config.measures import Measures
from monitor.domain.batch import NEGATIVE, POSITIVE, Batch, Group
from monitor.domain.slices import OVERALL
from monitor.measures.window import measure

# True ROC-AUC, prevalence, expected positives, and the share of negatives that is sampled.
CASES = [
    (0.85, 0.02, 10, 1),
    (0.85, 0.02, 30, 1),
    (0.85, 0.02, 100, 1),
    (0.85, 0.02, 1000, 1),
    (0.70, 0.02, 30, 1),
    (0.70, 0.02, 300, 1),
    (0.97, 0.02, 30, 1),
    (0.97, 0.02, 300, 1),
    (0.85, 0.001, 30, 1),
    (0.85, 0.5, 30, 1),
    (0.85, 0.02, 100, 0.1),
    (0.85, 0.02, 1000, 0.1),
]
METRICS = ("roc_auc", "pr_auc", "prevalence")


def true_pr_auc(gap: float, prevalence: float) -> float:
    """Mean precision over recall, for unit normal scores whose means are `gap` apart."""
    recall = (np.arange(200_000) + 0.5) / 200_000
    caught = prevalence * recall
    return float(np.mean(caught / (caught + (1 - prevalence) * norm.sf(gap + norm.isf(recall)))))


def coverage(case: tuple[float, float, int, float], trials: int, seed: int) -> list[float]:
    roc_auc, prevalence, expected, sampled = case
    rng = np.random.default_rng(seed)
    gap = 2**0.5 * NormalDist().inv_cdf(roc_auc)
    truths = (roc_auc, true_pr_auc(gap, prevalence), prevalence)
    rows = round(expected / prevalence)
    held = []
    while len(held) < trials:
        positives = rng.binomial(rows, prevalence)
        negatives = rng.binomial(rows - positives, sampled)
        groups = [
            Group(
                (),
                label,
                rng.normal(mean, 1, size),
                weights=None if sampled == 1 else np.full(size, weight),
            )
            for label, mean, size, weight in (
                (POSITIVE, gap, positives, 1.0),
                (NEGATIVE, 0, negatives, 1 / sampled),
            )
        ]
        figures = measure(Batch((), groups), Measures())[OVERALL].figures
        if figures["roc_auc"].value is not None:
            held.append(
                [
                    figures[m].low <= truth <= figures[m].high
                    for m, truth in zip(METRICS, truths, strict=True)
                ]
            )
    return np.mean(held, axis=0).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    print(
        "| True ROC-AUC | Prevalence | Positives | Negatives kept | ROC-AUC | PR-AUC | Prevalence |"
    )
    print("|---" * 7 + "|")
    for case in CASES:
        shares = " | ".join(
            f"{share:.1%}" for share in coverage(case, arguments.trials, arguments.seed)
        )
        print(f"| {case[0]:.2f} | {case[1]:.1%} | {case[2]} | {case[3]:.0%} | {shares} |")


if __name__ == "__main__":
    main()
