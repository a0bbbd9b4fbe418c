"""Fills in what a store of format 0001 lacks and its migration cannot know without the config."""

from dataclasses import replace

from monitor.config.model import Monitor
from monitor.drift.bounds import setting_for, spelt
from monitor.pipeline.fingerprints import (
    definition_fingerprint,
    judging_fingerprint,
    measure_settings,
    measures_in_force,
)
from monitor.store.alerts import find_alerts, open_alerts, save_alerts
from monitor.store.baselines import load_baselines, save_baseline
from monitor.store.database import Transaction
from monitor.store.monitors import Generation
from monitor.store.windows import list_windows, update_revision


def upgraded(db: Transaction, monitor: Monitor, generation: Generation) -> Generation:
    """`monitor` has the settings that the generation was measured with."""
    settings, revisions = measure_settings(monitor), list_windows(db, generation.id)
    for revision in revisions:
        revision = replace(revision, settings=settings, tried_settings=settings)
        update_revision(db, generation.id, revision)

    ended = find_alerts(db, [monitor.name], status="resolved")
    accepted = frozenset(alert.key for alert in ended if alert.resolution == "rebaselined")
    for baseline in load_baselines(db, generation.id):
        baseline = replace(baseline, file_settings=settings, file_tried=settings)
        if baseline.version > 1:
            newest = revisions[-1].window.start if revisions else None
            baseline = replace(baseline.taking_over(newest), accepted=accepted)
        save_baseline(db, generation.id, baseline)

    if generation.judged_with == judging_fingerprint(monitor):
        alerts = (each for each in open_alerts(db, monitor.name) if each.setting is None)
        save_alerts(db, [replace(a, setting=spelt(setting_for(monitor, *a.key))) for a in alerts])
    return replace(
        generation,
        fingerprint=definition_fingerprint(monitor),
        measured_with=measures_in_force(monitor),
    )
