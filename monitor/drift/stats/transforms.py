"""For each figure: the scale on which moves are alike in every slice, and the moves that matter."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from monitor.domain.batch import Floats
from monitor.domain.metrics import METRICS, family

Map = Callable[[Floats], Floats]


def _angle(share: Floats) -> Floats:
    return np.arcsin(np.sqrt(np.minimum(np.maximum(share, 0), 1)))


@dataclass(frozen=True)
class Transform:
    forward: Map
    back: Map
    slope: Map
    """The derivative of `forward`."""
    tolerated: Callable[[Floats, int], Floats]
    """From a baseline and a side (-1 or 1), the furthest value that does not matter yet."""
    collapsed: Callable[[Floats, int], Floats] = lambda base, side: np.full_like(
        base, side * np.inf
    )
    """The value that a learnt bound never lies beyond, however much the baseline varies."""
    share: bool = True
    dispersion: float = 1.0
    """The variance to expect of a share, as a multiple of the binomial's, before any is seen."""
    decay: float = np.inf
    """A move that fires once it has lasted, however much the figure varies."""
    persistence: float = 0.5
    """The autocorrelation that is assumed of the variation. A few windows cannot estimate it."""

    def shape(self, value: Floats) -> Floats:
        """How the sampling variance depends on the value."""
        return value * (1 - value) if self.share else np.ones_like(value)


_PLAIN = Transform(
    forward=lambda value: value,
    back=lambda value: value,
    slope=np.ones_like,
    tolerated=lambda base, side: base + side * 0.2 * abs(base),
    share=False,
)
_SHARE = Transform(
    forward=_angle,
    back=lambda angle: np.sin(np.clip(angle, 0, np.pi / 2)) ** 2,
    slope=lambda share: 0.5 / np.sqrt(share * (1 - share)),
    tolerated=lambda base, side: base + side * 0.2 * np.minimum(base, 1 - base),
)
_POSITIVE = replace(_PLAIN, forward=np.log, back=np.exp, slope=lambda value: 1 / value)
_SPECIAL = {
    # It scales with prevalence, so slices vary by like factors and not by like amounts.
    "log_loss": _POSITIVE,
    "roc_auc": replace(
        _SHARE,
        tolerated=lambda base, side: base + side * 0.02,
        # Two-thirds of the margin over chance. A baseline near chance has no margin to lose.
        collapsed=lambda base, side: base + side * np.maximum((base - 0.5) * 2 / 3, 0.1),
        dispersion=1 / 3,
        decay=0.06,
        # Its sudden drops must be found soon, and its t already allows for runs of poor windows.
        persistence=0.0,
    ),
    "pr_auc": replace(_SHARE, tolerated=_PLAIN.tolerated),
    "prevalence": Transform(
        forward=special.logit,
        back=special.expit,
        slope=lambda share: 1 / (share * (1 - share)),
        tolerated=lambda base, side: special.expit(special.logit(base) + side * np.log(1.3)),
        collapsed=lambda base, side: special.expit(special.logit(base) + side * np.log(100)),
    ),
}


def transform_of(metric: str) -> Transform:
    return _SPECIAL.get(metric) or (_SHARE if METRICS[family(metric)].share else _PLAIN)


def sigmas(
    transform: Transform,
    value: Floats,
    null: Floats,
    trials: Floats,
    side: int,
    least: Floats | float,
) -> Floats:
    """How many standard errors the value lies beyond `null` on that side.

    `trials` is the sample size divided by the dispersion. A share must pass two tests: the
    arcsine test allows for the long tail of an AUC, and the exact binomial for small counts. The
    second is slow, so it is left out where the first gives no more than the `least` that matters.
    """
    if not transform.share:
        return side * (value - null) * np.sqrt(trials)
    if side < 0:
        value, null = 1 - value, 1 - null
    found: Floats = 2 * (_angle(value) - _angle(null)) * np.sqrt(trials)
    if (matters := found > least).any():
        value, null, trials = (
            np.broadcast_to(each, found.shape)[matters] for each in (value, null, trials)
        )
        hits = np.clip(value, 0, 1) * trials
        exact = -special.ndtri(special.betainc(hits, trials - hits + 1, null))
        found[matters] = np.minimum(exact, found[matters])
    return found
