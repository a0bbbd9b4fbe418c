"""Which windows stand for normal."""

from dataclasses import dataclass, field
from datetime import datetime

from monitor.config.judging import BaselineRule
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

    @property
    def windows(self) -> tuple[datetime, ...]:
        return self.windows_of(OVERALL)

    def windows_of(self, slice: Slice) -> tuple[datetime, ...]:
        """A rolling baseline also remembers a few older windows, which are not in force."""
        return self.members.get(slice, ())[-self.size :]
