"""For one metric: the recent windows beside the baseline, and the noise in both."""

from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.metrics import METRICS, family
from monitor.domain.results import ODDS_SHIFTS
from monitor.domain.table import Flags
from monitor.drift.history import Panel
from monitor.drift.inputs import SMALL_SHARE, DriftInput
from monitor.drift.stats.baseline import BaselineStatistics, baseline_statistics
from monitor.drift.stats.noise import Noise, estimate_noise
from monitor.drift.stats.samples import Samples, restated_pr_auc, row_median
from monitor.drift.stats.spans import SPANS, Spans, add_up
from monitor.drift.stats.transforms import Transform, transform_of

_CLEARLY_HIGHER = 2.0
_BURST_SIGMAS = 2.5
_CLUSTERED = 2.0
"""The design effect from which one window is too little evidence for anything but a collapse."""


class Evidence(NamedTuple):
    """Each array has a row for each slice."""

    spans: Spans
    baseline: BaselineStatistics
    tau_squared: Floats
    """The variation that a move must beat: none under a written bound, once it has its baseline."""
    ready: Flags
    """Whether the slice's baseline is complete."""
    bursts: Flags
    """For each of the spans' windows, whether the slice had far over its share of positives."""
    is_clustered: bool


def evidence(inputs: DriftInput, metric: str, learnt: Flags) -> Evidence:
    """`learnt` is a column that marks the slices whose bound is learnt."""
    nature, transform = METRICS[family(metric)], transform_of(metric)
    prevalence = restate = None
    if metric == "pr_auc":
        prevalence = _baseline_prevalence(inputs)
        restate = np.where(learnt, prevalence, np.nan)

    def samples(panel: Panel, counted: Flags | bool) -> Samples:
        covered = nature.label_free or inputs.is_covered(panel)
        return _samples(panel, metric, counted & covered, restate)

    before = samples(inputs.reference, True)
    usual = row_median(_worth(before, inputs.reference))
    is_fit = inputs.is_whole & inputs.is_unexpected(metric)
    raw = samples(inputs.on_trial, is_fit)
    recent = on_trial = _capped(raw, inputs.on_trial, usual, learnt)
    if inputs.version is not None:
        recent = _capped(samples(inputs.recent, is_fit), inputs.recent, usual, learnt)
    expected = _expected(raw, inputs.on_trial, usual)
    bursts = (raw.size > expected + _BURST_SIGMAS * np.sqrt(expected))[:, : SPANS[-1]]
    # The newest window is the one on trial, so it has no say in the noise.
    noise = estimate_noise(
        transform,
        recent.columns(1, None),
        inputs.is_small[:, 0],
        inputs.levels,
        inputs.known_shifts(metric)[:, 1:],
    )
    # The baseline's windows are weighted by their own noise alone, so that its level stays put.
    before = _capped(before, inputs.reference, usual, learnt, _BURST_SIGMAS)
    is_small = inputs.reference.rows.sum(axis=1) < SMALL_SHARE * inputs.reference.rows[0].sum()
    own_noise = estimate_noise(transform, before, is_small, inputs.levels)
    baseline, ready = baseline_statistics(transform, before, own_noise), inputs.ready[:, None]
    if inputs.file and (nature.prevalence_free or metric == "pr_auc"):
        # The file may be class-balanced, so live windows give the prevalence.
        filed = baseline_statistics(
            transform, _samples(inputs.file, metric, True, prevalence), own_noise
        )
        filed = filed._replace(windows=baseline.windows)
        pairs = zip(filed, baseline, strict=True)
        baseline = BaselineStatistics(*(np.where(filed.size > 0, *pair) for pair in pairs))
        ready = ready | (filed.size > 0)
    if metric == "roc_auc" and inputs.baseline.floors and not inputs.highest_seen:
        baseline = _with_floors(inputs, transform, baseline, noise)

    is_noisy = learnt | ~ready
    tau_squared = noise.tau_squared[:, None] + ~ready * _unknown(transform, baseline, noise)
    tau_squared = np.where(is_noisy, tau_squared, 0.0)
    design_effect = np.where(is_noisy, noise.design_effect, 1.0)
    counts = inputs.is_evidence(metric, learnt)
    counted = Samples(*(part * counts for part in on_trial.columns(0, SPANS[-1])))
    spans = add_up(
        transform,
        counted,
        baseline,
        design_effect,
        noise.tau_squared[:, None] * is_noisy,
        inputs.is_alerting(metric) & learnt,
    )
    return Evidence(spans, baseline, tau_squared, ready, bursts, noise.design_effect >= _CLUSTERED)


def _samples(
    panel: Panel, metric: str, counted: Flags | bool, prevalence: Floats | None = None
) -> Samples:
    """`prevalence` restates PR-AUC for each slice whose entry is between 0 and 1."""
    value, variance = panel.figure(metric), panel.figure(metric, "variance")
    size = panel.figure(metric, "size")
    if prevalence is not None:
        by_odds = panel.gather(lambda table: table.pr_auc_by_odds, np.nan, len(ODDS_SHIFTS))
        restated = restated_pr_auc(by_odds, panel.figure("prevalence"), prevalence)
        restated = np.where(np.isfinite(restated), restated, value)
        ratio = restated * (1 - restated) / (value * (1 - value))
        value, variance = restated, np.where(np.isfinite(ratio), variance * ratio, variance)
    if metric == "prevalence":
        # Where heavy weights fall on the positives, the rows count for fewer than Kish's number.
        size = np.fmin(size, value * (1 - value) / variance)
    effective = panel.figure("pr_auc", "size")
    positives = np.where(effective > 0, effective, panel.positives)
    parts = value, variance, size, panel.figure(metric, "error"), positives
    return Samples(*(np.where(counted & np.isfinite(value), part, 0.0) for part in parts))


def _worth(samples: Samples, panel: Panel) -> Floats:
    """The evidence in each of a slice's rows, as a multiple of that in a row overall."""
    for_each_row = np.where(samples.size > 0, samples.size / panel.rows, np.nan)
    worth: Floats = for_each_row / for_each_row[:1]
    return worth


def _expected(samples: Samples, panel: Panel, usual: Floats) -> Floats:
    """The size that each window would have if the slice's rows were worth what they usually are."""
    return samples.size * usual / _worth(samples, panel)


def _capped(
    samples: Samples, panel: Panel, usual: Floats, learnt: Flags, sigmas: float = 1
) -> Samples:
    """No window counts for much more than the slice's share of the evidence overall.

    A burst of positives is one event, not many. And a slice that happens to have none of a
    holdout's heavy rows is no surer for that.
    """
    expected = _expected(samples, panel, usual)
    size = np.where(
        learnt, np.fmin(samples.size, expected + sigmas * np.sqrt(expected)), samples.size
    )
    variance = np.where(size > 0, samples.variance * samples.size / size, 0.0)
    positives = np.where(size > 0, samples.positives * size / samples.size, 0.0)
    return samples._replace(size=size, variance=variance, positives=positives)


def _unknown(transform: Transform, baseline: BaselineStatistics, noise: Noise) -> Floats:
    """What to fear of a variation that is hardly seen yet: twice the tolerance, shrinking fast."""
    tolerated = transform.tolerated(baseline.value, -1)
    tolerance = transform.forward(baseline.value) - transform.forward(tolerated)
    return np.nan_to_num((2 * tolerance) ** 2 / 3 ** noise.differences[:, None])


def _with_floors(
    inputs: DriftInput, transform: Transform, baseline: BaselineStatistics, noise: Noise
) -> BaselineStatistics:
    """Earlier versions' level holds unless this one's is clearly higher: luck cannot raise it."""
    floors = np.array([[inputs.baseline.floors.get(each, np.nan)] for each in inputs.slices])
    sampling = baseline.seen / baseline.size**2 * noise.design_effect
    variation = noise.tau_squared[:, None] / transform.slope(floors) ** 2 / baseline.windows
    is_higher = baseline.value > floors + _CLEARLY_HIGHER * np.sqrt(sampling + variation)
    return baseline._replace(value=np.where(is_higher | np.isnan(floors), baseline.value, floors))


def _baseline_prevalence(inputs: DriftInput) -> Floats:
    """A column. It is the window's own until there is a baseline."""
    samples = _samples(inputs.reference, "prevalence", inputs.is_covered(inputs.reference))
    level = (samples.size * samples.value).sum(axis=1) / samples.size.sum(axis=1)
    return np.where(np.isfinite(level), level, inputs.recent.figure("prevalence")[:, 0])[:, None]
