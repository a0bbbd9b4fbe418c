"""PostgreSQL, rocwatch, Prometheus, Alertmanager and a receiver, all real and on loopback."""

import json

import pytest

from tests.deploy.service import Service, monitor_of, write_weeks
from tests.notify.alertmanager import Alertmanager
from tests.prometheus import Prometheus
from tests.receiver import MockReceiver
from tests.servers import wait_until

TOKEN = "a-token-for-the-scrape"
LABELS = {
    "alertname": "RocwatchDrift",
    "severity": "critical",
    "monitor": "complaints",
    "metric": "roc_auc",
    "level": "channel",
    "channel": "app",
}


def heard(receiver, status):
    """The labels of each different alert that has arrived with this status."""
    alerts = [alert for body in receiver.bodies for alert in body["alerts"]]
    return {frozenset(alert["labels"].items()) for alert in alerts if alert["status"] == status}


@pytest.mark.slow
def test_drift_fires_and_resolves_through_prometheus_and_directly(postgres_url, tmp_path):
    write_weeks(postgres_url, app_is_broken=[False, False, False, True, False])
    path = tmp_path / "rocwatch.yaml"
    service = Service(path)
    # One alert comes from the rules, and so has a job; the other from the alertmanager receiver.
    both_ways = {frozenset(labels.items()) for labels in (LABELS, LABELS | {"job": "rocwatch"})}

    with MockReceiver() as receiver, Alertmanager(receiver.url) as alertmanager:

        def configure(delay):
            config = {
                "store": postgres_url,
                "listen": f"127.0.0.1:{service.port}",
                "token": TOKEN,
                "monitors": [monitor_of(postgres_url) | {"labels": {"delay": delay}}],
                "receivers": [{"name": "am", "type": "alertmanager", "url": alertmanager.url}],
            }
            path.write_text(json.dumps(config))

        # With this delay, the broken week is the newest that is due.
        configure(delay="7d")
        prometheus = Prometheus(service.port, token=TOKEN, alertmanager_port=alertmanager.port)
        with prometheus, service:
            wait_until(lambda: len(heard(receiver, "firing")) >= 2)
            assert heard(receiver, "firing") == both_ways
            [(_, broken)] = prometheus.query('rocwatch_roc_auc{channel="app"}')
            assert broken < 0.6

            service.stop()
            wait_until(lambda: prometheus.query("up == 0"))
            [(_, stopped_at)] = prometheus.query("timestamp(up)")
            wait_until(lambda: prometheus.query(f"timestamp(up) > {stopped_at}"))
            assert prometheus.query('ALERTS{alertname="RocwatchDrift"}')
            service.start()
            assert not heard(receiver, "resolved")

            configure(delay="0h")
            service.reload()
            wait_until(lambda: heard(receiver, "resolved") == both_ways)
            assert heard(receiver, "firing") == both_ways
            assert alertmanager.alerts() == []
            [(_, recovered)] = prometheus.query('rocwatch_roc_auc{channel="app"}')
            assert recovered > 0.9
