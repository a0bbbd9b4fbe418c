"""Which receivers an alert goes to."""

from monitor.config.model import Config
from monitor.config.receivers import Receiver
from monitor.domain.alerts import Alert


def is_for(config: Config, receiver: Receiver, alert: Alert) -> bool:
    if alert.metric != "undelivered":
        return receiver.match.covers(alert)
    # Somebody must hear that pages are not arriving, even if no `match` asks for it.
    others = [each for each in config.receivers if each.name not in alert.evidence["receivers"]]
    matching = [each for each in others if each.match.covers(alert)]
    concerned = [each for each in others if each.match.covers_monitor(alert.monitor)]
    return receiver in (matching or concerned or others)
