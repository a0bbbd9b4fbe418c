"""The gauges of the daily checks, and of the features that have drifted furthest."""

from collections.abc import Iterator
from datetime import datetime

from monitor.config.model import Monitor
from monitor.domain.feature_drift import WindowDrift
from monitor.exporter.gauges import Gauge, Sample, joined, label

CHECKED_UNTIL = Gauge("checked_until_timestamp_seconds", "End of the newest day that is checked.")
FEATURES_START = Gauge(
    "feature_window_start_timestamp_seconds", "Start of the window that feature gauges are of."
)
DRIFT = Gauge("feature_drift", "Jensen-Shannon distance from the baseline, less sampling noise.")
NULL_SHARE = Gauge("feature_null_share", "Share of the window's rows in which it is NULL.")
_MOST_FEATURES = 20


def day_samples(monitor: Monitor, checked_until: datetime | None) -> Iterator[Sample]:
    if checked_until:
        yield CHECKED_UNTIL, label("monitor", monitor.name), checked_until.timestamp()


def feature_samples(monitor: Monitor, drift: WindowDrift) -> Iterator[Sample]:
    own = label("monitor", monitor.name)
    yield FEATURES_START, own, drift.start.timestamp()
    for name, each in drift.ranked(monitor.columns.features)[:_MOST_FEATURES]:
        labels = joined(own, label("feature", name))
        yield DRIFT, labels, each.distance
        yield NULL_SHARE, labels, each.null_share
