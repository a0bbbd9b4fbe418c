"""Which of a baseline's windows count toward its level."""

import numpy as np
import pytest

from monitor.drift.stats.baseline import baseline_statistics
from monitor.drift.stats.noise import Noise
from monitor.drift.stats.samples import Samples
from monitor.drift.stats.transforms import transform_of


def levels(metric, values, sizes):
    values = np.broadcast_to(values, sizes.shape)
    samples = Samples(values, values * (1 - values) / sizes, sizes, np.zeros(sizes.shape), sizes)
    steady = Noise(1.0, np.zeros(len(sizes)), np.zeros(len(sizes)))
    with np.errstate(all="ignore"):
        return baseline_statistics(transform_of(metric), samples, steady).value[:, 0]


@pytest.mark.parametrize("metric", ["roc_auc", "pr_auc"])
def test_a_small_slices_perfect_windows_make_no_incident_of_an_ordinary_one(metric):
    values, sizes = [1, 1, 1, 0.8], np.random.default_rng(0).uniform(1, 4, (500, 4))

    assert levels(metric, values, sizes) == pytest.approx(sizes @ values / sizes.sum(axis=1))


def test_a_window_far_from_others_that_agree_is_left_out():
    level = levels("roc_auc", [0.999, 0.999, 0.999, 0.6], np.full((1, 4), 200.0))

    assert level == pytest.approx([0.999])
