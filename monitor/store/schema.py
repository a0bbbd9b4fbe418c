"""The store's tables. A change here needs a migration, and a new FORMAT."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

FORMAT = "0005"
"""The newest migration."""


class Instant(sa.TypeDecorator[datetime]):
    """A time that goes in and comes out in UTC, whatever the server's zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def _required(name: str, kind: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, **options)


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True)


# The tables carry a prefix, so that the store can share a database with the predictions.
metadata = sa.MetaData()
VERSION_TABLE = "rocwatch_format"

generations = sa.Table(
    "rocwatch_generations",
    metadata,
    _key("id", sa.Integer),
    _required("monitor", sa.Text),
    _required("fingerprint", sa.Text),
    _required("first_row_at", Instant),
    _required("first_due", Instant),
    sa.Column("negative_label", sa.Text),
    sa.Column("judged_with", sa.Text),
    sa.Column("measured_with", sa.JSON),
    sa.Column("judge_from", Instant),
    sa.Column("edited_after", Instant),
    sa.Column("advised_window", Instant),
    sa.UniqueConstraint("monitor", "fingerprint"),
)

monitors = sa.Table(
    "rocwatch_monitors",
    metadata,
    _key("name", sa.Text),
    sa.Column("generation_id", sa.ForeignKey(generations.c.id)),
    sa.Column("last_success_at", Instant),
    sa.Column("duration_seconds", sa.Double),
    _required("failures", sa.Integer),
    _required("failures_in_a_row", sa.Integer),
    sa.Column("failing_since", Instant),
    sa.Column("last_error", sa.Text),
    sa.Column("probed_at", Instant),
)

# The config that each monitor belongs to.
owners = sa.Table(
    "rocwatch_owners",
    metadata,
    _key("monitor", sa.Text),
    _required("config", sa.Text),
    sa.Column("settings", sa.Text),
)

revisions = sa.Table(
    "rocwatch_revisions",
    metadata,
    _key("id", sa.Integer),
    _required("generation_id", sa.ForeignKey(generations.c.id)),
    _required("window_start", Instant),
    _required("window_end", Instant),
    _required("number", sa.Integer),
    _required("read_at", Instant),
    _required("slices", sa.Integer),
    _required("versions", sa.JSON),
    _required("unknown_labels", sa.JSON),
    _required("repeated_ids", sa.BigInteger),
    sa.Column("notes", sa.JSON),
    _required("edits", sa.Integer, server_default="0"),
    sa.UniqueConstraint("generation_id", "window_start", "number"),
)

windows = sa.Table(
    "rocwatch_windows",
    metadata,
    _key("generation_id", sa.ForeignKey(generations.c.id)),
    _key("window_start", Instant),
    _required("revision_id", sa.ForeignKey(revisions.c.id)),
    _required("checked_at", Instant),
    _required("held", sa.Boolean),
    sa.Column("last_read", sa.JSON),
)

results = sa.Table(
    "rocwatch_results",
    metadata,
    _key("revision_id", sa.ForeignKey(revisions.c.id)),
    _key("slice_id", sa.Text),
    _required("position", sa.Integer),
    _required("slice", sa.Text),
    _required("level", sa.Text),
    _required("row_count", sa.BigInteger),
    _required("labelled", sa.BigInteger),
    _required("positives", sa.BigInteger),
    sa.Column("roc_auc", sa.Double),
    sa.Column("pr_auc", sa.Double),
    sa.Column("prevalence", sa.Double),
    _required("body", sa.JSON),
    sa.Column("numbers", sa.LargeBinary),
)

snapshots = sa.Table(
    "rocwatch_snapshots",
    metadata,
    _key("revision_id", sa.ForeignKey(revisions.c.id)),
    _key("slice_id", sa.Text),
    _key("model", sa.Text),
    _required("points", sa.LargeBinary),
)

verdicts = sa.Table(
    "rocwatch_verdicts",
    metadata,
    _key("revision_id", sa.ForeignKey(revisions.c.id)),
    _key("slice_id", sa.Text),
    _required("body", sa.JSON),
    sa.Column("numbers", sa.LargeBinary),
)

days = sa.Table(
    "rocwatch_days",
    metadata,
    _key("generation_id", sa.ForeignKey(generations.c.id)),
    _key("day_start", Instant),
    _required("day_end", Instant),
    _required("checked", sa.Boolean),
    _required("body", sa.LargeBinary),
)

feature_drift = sa.Table(
    "rocwatch_feature_drift",
    metadata,
    _key("generation_id", sa.ForeignKey(generations.c.id)),
    _key("window_start", Instant),
    _required("body", sa.JSON),
)

binned_rows = sa.Table(
    "rocwatch_binned_rows",
    metadata,
    _key("generation_id", sa.ForeignKey(generations.c.id)),
    _key("window_start", Instant),
    _required("body", sa.LargeBinary),
)

baselines = sa.Table(
    "rocwatch_baselines",
    metadata,
    _key("generation_id", sa.ForeignKey(generations.c.id)),
    _key("version", sa.Integer),
    _required("reason", sa.Text),
    _required("rule", sa.JSON),
    _required("configured", sa.JSON),
    _required("since", Instant),
    _required("size", sa.Integer),
    _required("members", sa.JSON),
    sa.Column("file_revision", sa.ForeignKey(revisions.c.id)),
    sa.Column("applies_from", Instant),
    sa.Column("notes", sa.JSON),
)

alerts = sa.Table(
    "rocwatch_alerts",
    metadata,
    _key("id", sa.Text),
    _required("monitor", sa.Text),
    _required("slice", sa.Text),
    _required("metric", sa.Text),
    _required("fingerprint", sa.Text, index=True),
    _required("severity", sa.Text),
    _required("opened_at", Instant),
    _required("summary", sa.Text),
    _required("description", sa.Text),
    sa.Column("since", Instant),
    sa.Column("window_start", Instant),
    _required("evidence", sa.JSON),
    sa.Column("cause", sa.Text),
    _required("quiet", sa.Boolean),
    sa.Column("resolved_at", Instant),
    sa.Column("resolution", sa.Text),
    sa.Column("setting", sa.Text),
    sa.Index("rocwatch_alerts_open", "monitor", "resolved_at"),
)

silences = sa.Table(
    "rocwatch_silences",
    metadata,
    _key("id", sa.Text),
    _required("ends_at", Instant),
    _required("reason", sa.Text),
    sa.Column("monitor", sa.Text),
    sa.Column("metric", sa.Text),
    _required("slice", sa.JSON),
    sa.Column("by", sa.Text),
    sa.Column("starts_at", Instant),
    sa.Column("fingerprint", sa.Text),
    sa.Column("tags", sa.JSON),
    sa.Column("monitors", sa.JSON),
    # Whether its end is in the record.
    _required("is_over", sa.Boolean, server_default=sa.false()),
    sa.Index("rocwatch_silences_running", "is_over", "ends_at"),
)

events = sa.Table(
    "rocwatch_events",
    metadata,
    _key("id", sa.Integer),
    _required("at", Instant),
    _required("recorded_at", Instant),
    _required("kind", sa.Text),
    sa.Column("by", sa.Text),
    _required("via", sa.Text),
    sa.Column("reason", sa.Text),
    _required("summary", sa.Text),
    _required("monitors", sa.JSON),
    _required("alerts", sa.JSON),
    _required("details", sa.JSON),
)

# The timelines: each event under every monitor and alert that it is about.
event_subjects = sa.Table(
    "rocwatch_event_subjects",
    metadata,
    _key("subject", sa.Text),
    _key("at", Instant),
    _key("event_id", sa.ForeignKey(events.c.id)),
)

# JSON as text, which both kinds of store can compare.
settings = sa.Table(
    "rocwatch_settings",
    metadata,
    _key("monitor", sa.Text),
    _required("own", sa.Text),
    _required("shared", sa.Text),
)

# What each receiver has been told of each monitor.
announced = sa.Table(
    "rocwatch_announced",
    metadata,
    _key("receiver", sa.Text),
    _key("monitor", sa.Text),
    _required("state", sa.JSON),
)

outbox = sa.Table(
    "rocwatch_outbox",
    metadata,
    _key("sequence", sa.Integer),
    _required("id", sa.Text, unique=True),
    _required("receiver", sa.Text),
    _required("monitor", sa.Text),
    _required("created_at", Instant),
    _required("content", sa.JSON),
    _required("status", sa.Text),
    _required("progress", sa.JSON),
    _required("attempts", sa.Integer),
    _required("next_attempt_at", Instant),
    sa.Column("last_error", sa.Text),
    sa.Column("delivered_at", Instant),
    sa.Index("rocwatch_outbox_waiting", "status", "receiver"),
)

# Which notifications carried an alert.
outbox_alerts = sa.Table(
    "rocwatch_outbox_alerts",
    metadata,
    _key("alert_id", sa.Text),
    _key("sequence", sa.ForeignKey(outbox.c.sequence)),
    sa.Index("rocwatch_outbox_alerts_carried", "sequence"),
)

leases = sa.Table(
    "rocwatch_leases",
    metadata,
    _key("name", sa.Text),
    _required("holder", sa.Text),
    _required("expires_epoch", sa.Double),
)
