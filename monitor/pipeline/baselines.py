"""Puts a new baseline in force, for `rebaseline` or for an edit of the config's `baseline`."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from monitor.config.judging import BaselineRule
from monitor.config.model import Monitor
from monitor.domain.baselines import Baseline
from monitor.domain.table import ResultTable
from monitor.drift.findings import Clear, transitions
from monitor.drift.membership import start_baseline
from monitor.errors import InputError
from monitor.pipeline.baseline_file import baseline_results, has_same_figures
from monitor.pipeline.fingerprints import measure_settings
from monitor.pipeline.state import MonitorState, load_state
from monitor.store.alerts import save_alerts
from monitor.store.baselines import save_baseline
from monitor.store.leases import Lease
from monitor.store.monitors import save_generation
from monitor.store.results import load_results
from monitor.store.windows import append_file

_AGAINST_THE_BASELINE = ("volume", "missing_slice", "no_baseline", "selective_labels")


def put_in_force(
    monitor: Monitor,
    lease: Lease,
    state: MonitorState,
    rule: BaselineRule,
    since: datetime,
    reason: str,
    now: datetime,
) -> MonitorState:
    """It resolves the alerts that were judged against the old one."""
    judged = [
        alert
        for alert in state.judging.open.values()
        if alert.is_drift or alert.metric in _AGAINST_THE_BASELINE or "signal" in alert.evidence
    ]
    findings = {alert.key: Clear("rebaselined") for alert in judged}
    baseline = start_baseline(monitor, rule, since, state.baseline.version + 1, reason)
    newest = max(state.revisions, default=baseline.since)
    baseline = replace(baseline.taking_over(newest), accepted=frozenset(findings))
    generation = state.generation.to_judge_from(min(baseline.since, newest))
    baseline = with_file(monitor, lease, state, baseline, now)
    with lease.write() as db:
        save_baseline(db, generation.id, baseline)
        save_alerts(db, transitions(monitor, state.judging.open, dict(findings), now))
        save_generation(db, generation)
        return load_state(db, monitor, generation)


def with_file(
    monitor: Monitor, lease: Lease, state: MonitorState, baseline: Baseline, now: datetime
) -> Baseline:
    """With its file measured under today's settings, unless that has since gone or changed."""
    path, settings = baseline.rule.file, measure_settings(monitor)
    if not path or (baseline.file_revision and baseline.file_tried == settings):
        return baseline
    baseline, results = replace(baseline, file_tried=settings), {}
    if baseline.file_revision:
        with lease.store.read() as db:
            stored = load_results(db, baseline.file_revision)
        with suppress(InputError):
            results = baseline_results(monitor, path)
        if not has_same_figures(stored, results):
            return baseline
    results = results or baseline_results(monitor, path)
    with lease.write() as db:
        file = append_file(db, state.generation.id, ResultTable.of(results.values()), now)
    return replace(baseline, file_revision=file, file_settings=settings)
