"""Which windows a monitor is judged against."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from monitor.config.judging import BaselineRule
from monitor.domain.alerts import AlertKey
from monitor.domain.revisions import MeasureSettings
from monitor.domain.slices import OVERALL, Slice


@dataclass(frozen=True)
class Baseline:
    """One version of a monitor's baseline. Its values are its windows' current revisions."""

    version: int
    reason: str
    """What started this version."""
    rule: BaselineRule
    """The rule in force: the config's, or that of a later `rebaseline`."""
    configured: BaselineRule
    """The config's rule when this version began. Once the config differs, the config holds."""
    since: datetime
    """The start of the first window that may join."""
    size: int
    """The number of windows that each slice learns from."""
    members: dict[Slice, tuple[datetime, ...]] = field(default_factory=dict)
    """Each slice's windows, oldest first. A slice that appears later gets its own."""
    file_revision: int | None = None
    """Where the store keeps the results of `rule.file`."""
    applies_from: datetime | None = None
    """Windows that start before this keep the version that they had. None: it judges them all."""
    accepted: frozenset[AlertKey] = frozenset()
    """The alerts that a person ended by starting it. Earlier windows do not open them again."""
    floors: dict[Slice, float] = field(default_factory=dict)
    """The ROC-AUC that earlier model versions reached, which this one may not lower."""
    file_settings: MeasureSettings = field(default_factory=dict)
    """Those that the file's results were measured with."""
    file_tried: MeasureSettings = field(default_factory=dict)
    """Those that the file was last read with. They differ if it had gone or changed by then."""

    def in_order(self, columns: Sequence[str]) -> "Baseline":
        return replace(
            self,
            members={slice.in_order(columns): each for slice, each in self.members.items()},
            accepted=frozenset((slice.in_order(columns), name) for slice, name in self.accepted),
            floors={slice.in_order(columns): each for slice, each in self.floors.items()},
        )

    def taking_over(self, newest: datetime | None) -> "Baseline":
        """From an earlier version. A file has all it needs, so it judges the newest window too."""
        at_once = min(self.since, newest or self.since)
        return replace(self, applies_from=at_once if self.rule.file else self.since)

    @property
    def windows(self) -> tuple[datetime, ...]:
        return self.windows_of(OVERALL)

    def windows_of(self, slice: Slice) -> tuple[datetime, ...]:
        """A rolling baseline also remembers a few older windows, which are not in force."""
        return self.members.get(slice, ())[-self.size :]


def baseline_for(versions: Sequence[Baseline], start: datetime) -> Baseline:
    """Of the versions, oldest first, the one that judges the window with this start."""
    applying = (each for each in reversed(versions) if (each.applies_from or start) <= start)
    return next(applying, versions[0])
