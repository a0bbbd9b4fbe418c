"""Prometheus gauges, built from the store."""

from monitor.exporter.operations import Health
from monitor.exporter.scrape import Exporter

__all__ = ["Exporter", "Health"]
