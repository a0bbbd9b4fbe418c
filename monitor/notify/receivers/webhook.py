"""Any HTTP endpoint. It gets version 4 of Alertmanager's webhook body, and threshold advice."""

import base64
import hmac
import json
from collections.abc import Sequence
from typing import Any

from monitor.config.receivers import signing_key
from monitor.notify.bodies.fitting import first_that_fit
from monitor.notify.bodies.prometheus import label_sets, prometheus_alert
from monitor.notify.messages import Bodies, MessageNotifier
from monitor.notify.notice import Notice
from monitor.store.outbox import Notification

# Under the 1 MB at which nginx, by default, refuses a request.
_ALERTS_BYTES = 900_000
_NEVER = "0001-01-01T00:00:00Z"


class Webhook(MessageNotifier):
    def notice_bodies(self, notice: Notice, id: str) -> Bodies:
        if not notice.has_news:
            return {}
        return {"message": _alerts(notice, id, self.receiver.name, self.config.base_url)}

    def advice_bodies(self, notification: Notification, changes: list[dict[str, Any]]) -> Bodies:
        return {"advice": _advice(notification, changes)}

    def headers(self, id: str, content: bytes) -> dict[str, str]:
        headers = super().headers(id, content)
        if self.receiver.secret:
            signed = f"{id}.{headers['webhook-timestamp']}.".encode() + content
            key = signing_key(self.receiver.secret.get_secret_value())
            signature = hmac.digest(key, signed, "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        return headers


NOTIFIER = Webhook


def _alerts(notice: Notice, id: str, receiver: str, base_url: str) -> dict[str, Any]:
    entries = [
        {
            "status": "resolved" if item.ends_at else "firing",
            **prometheus_alert(item, base_url, _NEVER),
            "fingerprint": item.fingerprint,
        }
        for item in label_sets([*notice.firing, *notice.resolved])
    ]
    # What has changed is kept first: an alert that is still firing comes again in the next body.
    new = {item.fingerprint for item in label_sets(notice.groups.get("New", ()))}
    changed_first = sorted(
        entries, key=lambda entry: entry["status"] == "firing" and entry["fingerprint"] not in new
    )
    kept = {entry["fingerprint"] for entry in first_that_fit(changed_first, _ALERTS_BYTES)}
    return {
        "version": "4",
        "id": id,
        "groupKey": f"{{}}:{{monitor={json.dumps(notice.monitor, ensure_ascii=False)}}}",
        "truncatedAlerts": len(entries) - len(kept),
        "status": "firing" if notice.firing else "resolved",
        "receiver": receiver,
        "groupLabels": {"monitor": notice.monitor},
        "commonLabels": _common([entry["labels"] for entry in entries]),
        "commonAnnotations": _common([entry["annotations"] for entry in entries]),
        "externalURL": base_url,
        "alerts": [entry for entry in entries if entry["fingerprint"] in kept],
    }


def _advice(notification: Notification, changes: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "type": "advice",
        "id": notification.id,
        "timestamp": notification.created_at.isoformat(timespec="seconds"),
        "monitor": notification.monitor,
        "changes": changes,
    }


def _common(mappings: Sequence[dict[str, str]]) -> dict[str, str]:
    return {
        name: value
        for first in mappings[:1]
        for name, value in first.items()
        if all(other.get(name) == value for other in mappings)
    }
