from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from monitor.config.data import Columns
from monitor.domain.days import LEVELS, Profile
from monitor.domain.sample import Column, Sample, spelt
from monitor.domain.slices import OVERALL, Slice
from monitor.domain.windows import Calendar
from monitor.measures.profiles import profile_day

DAY = Calendar().containing(datetime(2026, 3, 2, tzinfo=UTC))


def plain_profile(scores):
    known = sorted(scores[~np.isnan(scores)].tolist())
    counts = Counter(known)
    common = {spelt(value): rows for value, rows in counts.most_common(1) if rows > 1}
    quantiles = [known[int(level * len(known))] for level in LEVELS if known]
    return Profile(
        len(scores), len(scores) - len(known), common, len(counts), 0, len(known), quantiles
    )


@pytest.mark.parametrize("digits", [0, 2, 12])
def test_each_slice_has_the_profile_of_its_own_scores(digits):
    random, names = np.random.default_rng(digits), ["unscored", "constant", "same", "d", "rare"]
    codes = random.integers(-1, 4, 600).astype(np.int32)
    codes[:5] = 4
    scores = np.where(random.random(600) < 0.1, np.nan, random.random(600).round(digits))
    scores[codes == 0], scores[(codes == 1) | (codes == 2)] = np.nan, 0.5
    key = Column(np.full(600, np.nan), codes, names)
    sample = Sample(scores, np.ones(600), np.zeros(600, int), {"c": key})

    day = profile_day(DAY, sample, Columns(time="t", score="s"), ["c"])

    assert day.scores == {OVERALL: plain_profile(scores)} | {
        Slice([("c", name)]): plain_profile(scores[codes == code])
        for code, name in enumerate([None, *names[:-1]], -1)
    }
    assert day.slice_rows[Slice([("c", "rare")])] == 5
