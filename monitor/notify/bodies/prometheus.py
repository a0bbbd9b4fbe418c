"""An alert in the Prometheus format, which Alertmanager takes and its webhook body lists."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b
from typing import Any

from monitor.config.judging import SEVERITIES
from monitor.notify.notice import Item


def label_sets(items: Iterable[Item]) -> Iterator[Item]:
    """Each alert once for each severity that it was sent with, the gravest first.

    Labels are an alert's identity in this format. So one that grows graver is a second alert, with
    a fingerprint of its own, and the first keeps its labels until both resolve.
    """
    for item in items:
        severities = sorted([item.severity, *item.earlier_severities], key=SEVERITIES.index)
        for severity in severities:
            own = blake2b(f"{item.fingerprint} {severity}".encode(), digest_size=8).hexdigest()
            yield replace(
                item,
                fingerprint=item.fingerprint if severity == severities[-1] else own,
                severity=severity,
                labels=item.labels | {"severity": severity},
                earlier_severities=[],
            )


def prometheus_alert(item: Item, base_url: str, expiry: str) -> dict[str, Any]:
    """`expiry` is the end of one that is firing."""
    links = {"runbook_url": item.guide_url(base_url)}
    if item.own_runbook:
        links = {"runbook_url": item.own_runbook, "guide_url": item.guide_url(base_url)}
    return {
        "labels": item.labels,
        "annotations": item.annotations | links,
        "startsAt": item.starts_at,
        "endsAt": item.ends_at or expiry,
        "generatorURL": item.page_url(base_url),
    }
