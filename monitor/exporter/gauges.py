"""Samples, and their text in Prometheus's format.

Prometheus's client library spells each sample's labels afresh, which would be most of a scrape's
cost. Here a slice's labels are spelt once, for all of its samples.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

Labels = str
"""As they stand between a series' braces."""


class Gauge(NamedTuple):
    name: str
    """Without the prefix. A name that ends in `_total` is a counter."""
    help: str

    def heading(self, openmetrics: bool = False) -> str:
        kind = "counter" if self.name.endswith("_total") else "gauge"
        help = _escaped(self.help) if openmetrics else _on_one_line(self.help)
        return f"# HELP rocwatch_{self.name} {help}\n# TYPE rocwatch_{self.name} {kind}\n"


Sample = tuple[Gauge, Labels, float | None]
"""A value of None is undefined, and gets no series."""

Lines = dict[Gauge, bytes]
"""Some of each gauge's series, as text."""


@lru_cache(maxsize=4_096)
def label(name: str, value: str) -> str:
    """The name must be a valid one. The value may be any text."""
    return f'{name}="{_escaped(value)}"'


def spelt(labels: Mapping[str, str]) -> list[str]:
    return [label(name, value) for name, value in labels.items()]


def joined(*labels: str) -> Labels:
    """Each comes from `label`."""
    return ",".join(sorted(labels))


def lines_of(samples: Iterable[Sample]) -> Lines:
    lines: dict[Gauge, list[str]] = defaultdict(list)
    for gauge, labels, value in samples:
        if value is not None:
            lines[gauge].append(
                f"{{{labels}}} {float(value)!r}" if labels else f" {float(value)!r}"
            )
    return {
        gauge: (name + f"\n{name}".join(own) + "\n").encode()
        for gauge, own in lines.items()
        for name in [f"rocwatch_{gauge.name}"]
    }


def exposition(parts: Iterable[Lines]) -> Iterator[bytes]:
    """The format wants all of a gauge's series together, under one heading."""
    families: dict[Gauge, list[bytes]] = defaultdict(list)
    for part in parts:
        for gauge, text in part.items():
            families[gauge].append(text)
    for gauge, texts in families.items():
        yield gauge.heading().encode()
        yield from texts


def _on_one_line(text: str) -> str:
    return text.replace("\\", r"\\").replace("\n", r"\n")


def _escaped(text: str) -> str:
    return _on_one_line(text).replace('"', r"\"")
