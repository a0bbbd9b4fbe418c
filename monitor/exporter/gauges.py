"""Samples, and their grouping into Prometheus families."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

LabelSet = dict[str, str]


class Gauge(NamedTuple):
    name: str
    """Without the prefix. A name that ends in `_total` is a counter."""
    help: str

    def family(self) -> Metric:
        """An empty family of this name."""
        stem = self.name.removesuffix("_total")
        return Metric(f"rocwatch_{stem}", self.help, "gauge" if stem == self.name else "counter")


Sample = tuple[Gauge, LabelSet, float | None]
"""A value of None is undefined, and gets no series."""


class Families(Collector):
    """A collector of samples that have already been read."""

    def __init__(self, samples: Iterable[Sample] = ()) -> None:
        self._families: dict[Gauge, Metric] = {}
        for gauge, labels, value in samples:
            if value is not None:
                self.add(gauge, labels, value)

    def add(self, gauge: Gauge, labels: LabelSet, value: float, at: float | None = None) -> None:
        if gauge not in self._families:
            self._families[gauge] = gauge.family()
        self._families[gauge].add_sample(f"rocwatch_{gauge.name}", labels, value, at)

    def collect(self) -> Iterator[Metric]:
        return iter(self._families.values())
