"""Judges ranks within each model version, since two versions' scores may be on different scales."""

from dataclasses import replace

import numpy as np

from monitor.domain.metrics import METRICS, family
from monitor.domain.table import FigureColumn, ResultTable
from monitor.domain.verdicts import Verdict
from monitor.drift.evaluation import Evaluation, evaluate
from monitor.drift.history import Panel
from monitor.drift.inputs import DriftInput


def within_versions(inputs: DriftInput) -> DriftInput:
    """With each ranking figure as the mean of the versions' own, wherever a window has several."""
    tables = inputs.history.tables
    mixed = {start: _stratified(table) for start, table in tables.items() if table.versions}
    return inputs.with_tables(mixed) if mixed else inputs


def evaluate_versions(inputs: DriftInput) -> Evaluation:
    """All the rows, and then each version that is rolling out. The worst verdict holds."""
    evaluation, names = evaluate(inputs), list(inputs.table.versions)
    for name in names:
        own = evaluate(replace(inputs, version=name), budget_share=1 / (2 * len(names)))
        for slice, verdicts in own.verdicts.items():
            for metric, verdict in verdicts.items():
                held, alert = evaluation.verdicts[slice][metric], inputs.open.get((slice, metric))
                if verdict.state == "firing" and _is_worse(verdict, held):
                    evaluation.verdicts[slice][metric] = verdict._replace(version=name)
                    evaluation.moves[metric] = own.moves[metric]
                elif alert and alert.evidence.get("version") == name and held.state == "ok":
                    # The other versions' rows must not resolve what this one has not mended.
                    has_rows = slice in inputs.table.versions[name]
                    mended = verdict._replace(version=name) if has_rows else held
                    evaluation.verdicts[slice][metric] = mended
    return evaluation


def _is_worse(verdict: Verdict, held: Verdict) -> bool:
    return held.state != "firing" or not held.version or (verdict.value or 0) < (held.value or 0)


def _stratified(table: ResultTable) -> ResultTable:
    """Weighted by each figure's effective size, as in a stratified analysis."""
    panel = Panel.of(table.slices, list(table.versions.values()), len(table.versions))
    figures, by_odds = dict(table.figures), table.pr_auc_by_odds
    for metric, pooled in table.figures.items():
        if not METRICS[family(metric)].ranks:
            continue
        sizes = panel.figure(metric, "size") * np.isfinite(panel.figure(metric))
        with np.errstate(invalid="ignore"):
            weights = sizes / sizes.sum(axis=1, keepdims=True)
        value = (weights * np.nan_to_num(panel.figure(metric))).sum(axis=1)
        variance = np.nan_to_num((weights**2 * panel.figure(metric, "variance")).sum(axis=1))
        error, unknown = panel.figure(metric, "error").max(axis=1), np.full(len(table), np.nan)
        figures[metric] = FigureColumn(
            value,
            unknown,
            unknown,
            variance,
            sizes.sum(axis=1),
            error,
            pooled.reason,
            pooled.applies,
        )
        if metric == "pr_auc":
            areas = panel.gather(lambda each: each.pr_auc_by_odds, 0.0, by_odds.shape[1])
            by_odds = (weights[..., None] * np.nan_to_num(areas)).sum(axis=1)
    return replace(table, figures=figures, pr_auc_by_odds=by_odds)
