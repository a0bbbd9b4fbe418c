"""What earlier windows tell the measures of this one."""

from dataclasses import dataclass

from monitor.domain.curves import Curve


@dataclass(frozen=True)
class Reference:
    """One slice's past. A measure that needs a missing part is undefined."""

    baseline: Curve | None = None
    """The baseline's pooled curve, for score drift and estimates."""
    recent: Curve | None = None
    """The pooled curve of the few windows before this one, on which advice is chosen."""
    advised: float | None = None
    """The previous window's `advised_threshold`."""
