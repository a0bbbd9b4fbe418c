"""For one metric: the recent windows beside the baseline."""

from typing import NamedTuple

import numpy as np

from monitor.domain.batch import Floats
from monitor.domain.metrics import METRICS, family
from monitor.domain.results import ODDS_SHIFTS
from monitor.domain.table import Flags
from monitor.drift.history import Panel
from monitor.drift.inputs import DriftInput
from monitor.drift.stats.baseline import BaselineStatistics, baseline_statistics
from monitor.drift.stats.samples import Samples, restated_pr_auc
from monitor.drift.stats.spans import Spans, add_up
from monitor.drift.stats.transforms import transform_of


class Evidence(NamedTuple):
    """Each array has a row for each slice."""

    spans: Spans
    baseline: BaselineStatistics
    """Its arrays are columns here, so that they spread over the spans."""
    ready: Flags
    """Whether the slice's baseline is complete."""


def evidence(inputs: DriftInput, metric: str, learnt: Flags) -> Evidence:
    """`learnt` marks the slices whose bound is learnt."""
    nature, transform = METRICS[family(metric)], transform_of(metric)
    prevalence = restate = None
    if metric == "pr_auc":
        prevalence = _baseline_prevalence(inputs)
        restate = np.where(learnt[:, None], prevalence, np.nan)

    def samples(panel: Panel, counted: Flags | bool) -> Samples:
        covered = nature.label_free or inputs.is_covered(panel)
        return _samples(panel, metric, counted & covered, restate)

    baseline = baseline_statistics(transform, samples(inputs.reference, True), inputs.levels)
    ready = inputs.ready
    if inputs.file and (nature.prevalence_free or metric == "pr_auc"):
        # The file may be class-balanced and has no weekly spread, so live windows give those.
        in_file = _samples(inputs.file, metric, True, prevalence)
        filed = baseline_statistics(transform, in_file, inputs.levels)
        filed = filed._replace(windows=baseline.windows, tau_squared=baseline.tau_squared)
        pairs = zip(filed, baseline, strict=True)
        baseline = BaselineStatistics(*(np.where(filed.size > 0, *pair) for pair in pairs))
        ready = ready | (filed.size > 0)
    if metric == "roc_auc" and inputs.baseline.floors:
        floors = [inputs.baseline.floors.get(each, np.nan) for each in inputs.slices]
        baseline = baseline._replace(value=np.fmax(baseline.value, floors))
    spans = add_up(transform, samples(inputs.recent, inputs.is_evidence), baseline)
    columns = BaselineStatistics(*(array[:, None] for array in baseline))
    return Evidence(spans, columns, ready[:, None])


def _samples(
    panel: Panel, metric: str, counted: Flags | bool, prevalence: Floats | None = None
) -> Samples:
    """`prevalence` restates PR-AUC for each slice whose entry is between 0 and 1."""
    value, variance = panel.figure(metric), panel.figure(metric, "variance")
    if prevalence is not None:
        by_odds = panel.gather(lambda table: table.pr_auc_by_odds, np.nan, len(ODDS_SHIFTS))
        restated = restated_pr_auc(by_odds, panel.figure("prevalence"), prevalence)
        restated = np.where(np.isfinite(restated), restated, value)
        ratio = restated * (1 - restated) / (value * (1 - value))
        value, variance = restated, np.where(np.isfinite(ratio), variance * ratio, variance)
    effective = panel.figure("pr_auc", "size")
    positives = np.where(effective > 0, effective, panel.gather(lambda table: table.positives))
    parts = value, variance, panel.figure(metric, "size"), panel.figure(metric, "error"), positives
    return Samples(*(np.where(counted & np.isfinite(value), part, 0.0) for part in parts))


def _baseline_prevalence(inputs: DriftInput) -> Floats:
    """A column. It is the window's own until there is a baseline."""
    samples = _samples(inputs.reference, "prevalence", inputs.is_covered(inputs.reference))
    level = baseline_statistics(transform_of("prevalence"), samples, inputs.levels).value[:, None]
    return np.where(np.isfinite(level), level, inputs.recent.figure("prevalence")[:, :1])
