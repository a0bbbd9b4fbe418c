"""Which of a monitor's overrides apply to some rows. Bounds and thresholds share this rule."""

from collections.abc import Sequence

from monitor.config.judging import Override
from monitor.domain.slices import Slice


def overrides_for(overrides: Sequence[Override], rows: Slice, overall: bool) -> list[Override]:
    """In rising precedence: the most specific wins, then the last. `{}` is overall alone."""
    matching = (each for each in overrides if (rows.within(each.slice) if each.slice else overall))
    return sorted(matching, key=lambda each: len(each.slice))
