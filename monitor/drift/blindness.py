"""The critical alert for a monitor that has been unable to judge drift for a day."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from monitor.domain.alerts import Alert, AlertKey
from monitor.domain.slices import OVERALL
from monitor.drift.findings import Clear, Findings, Firing

BLIND_AFTER = timedelta(days=1)
BLIND: AlertKey = (OVERALL, "blind")
BLINDING: tuple[AlertKey, ...] = tuple(
    (OVERALL, metric)
    for metric in ("source_down", "stale", "no_rows", "late_rows", "scores", "label_coverage")
)
"""The alerts that say that drift cannot be judged overall. A refused edit is a `source_down`."""


def blindness_findings(
    spells: Sequence[Alert], silenced: Collection[str], is_open: bool, now: datetime
) -> Findings:
    """`spells` has the latest of each blinding alert, and `silenced` holds fingerprints."""
    causes = [alert for alert in spells if not alert.resolved_at]
    if not causes:
        return {BLIND: Clear()}
    since = min(alert.opened_at for alert in causes)
    # One fault may hand over to another, as when a source comes back empty.
    for alert in sorted(spells, key=lambda each: each.resolved_at or now, reverse=True):
        if alert.resolved_at and alert.resolved_at >= since:
            since = min(since, alert.opened_at)
    is_known = all(alert.fingerprint in silenced for alert in causes)
    if not is_open and (is_known or now - since < BLIND_AFTER):
        return {}
    reasons = " ".join(f"{alert.summary}." for alert in causes)
    # It names no cause: an echo would join the warning's incident, and page nobody.
    summary = "Drift has gone unchecked for over a day"
    return {BLIND: Firing(summary, f"{reasons} {causes[0].description}".strip(), since=since)}
