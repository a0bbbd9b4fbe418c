"""Seeded properties of judging under the kinds of noise that real tables have."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.world import Model, Watcher, World
from monitor.domain.batch import NEGATIVE, POSITIVE, Group
from monitor.domain.slices import OVERALL, Slice
from monitor.drift.bursts import owed_to_a_burst
from monitor.drift.evidence import evidence
from monitor.drift.inputs import DriftInput

SMALL = World(segments=6, channels=2, rows=12_000, prevalence=0.05)
KEY = OVERALL, "roc_auc"


def watched(weeks, **settings):
    """The watcher after those weeks' groups, and the weeks that paged."""
    watcher = Watcher(**settings)
    return watcher, [n for n, each in enumerate(weeks) if watcher.see({n: watcher.measure(each)})]


@pytest.mark.parametrize("seed", range(5))
def test_lasting_decay_on_a_rough_baseline_is_one_alert_until_it_recovers(seed):
    model = Model(replace(SMALL, rough=True), seed)
    watcher, _ = watched(model.week(0.12 * (week >= 8)) for week in range(16))
    opened = watcher.open[KEY].id
    for week in range(16, 36):
        watcher.see({week: watcher.measure(model.week(0.12))})
        assert watcher.open[KEY].id == opened
        assert watcher.verdicts[OVERALL]["roc_auc"].state != "ok"
    for week in range(36, 48):
        watcher.see({week: watcher.measure(model.week(-0.03))})
    assert KEY not in watcher.open


def test_figure_that_stays_past_the_tolerance_is_not_ok_though_noise_could_explain_it():
    model = Model(replace(SMALL, rows=40_000), 0)
    drops = [0.04, -0.04] * 4 + [0.07, 0.0] * 4
    watcher, paged = watched(model.week(drop) for drop in drops)
    assert (paged, watcher.verdicts[OVERALL]["roc_auc"].state) == ([], "watch")


@pytest.mark.slow
def test_detectable_is_honest_on_rough_weeks():
    caught = 0
    for seed in range(20):
        model = Model(replace(SMALL, segments=1, rough=True), seed)
        watcher, _ = watched(model.week() for _ in range(12))
        drop = watcher.verdicts[OVERALL]["roc_auc"].detectable
        for week in range(12, 16):
            watcher.see({week: watcher.measure(model.week(drop))})
        caught += KEY in watcher.open
    assert caught >= 13


def test_ordinary_swings_in_prevalence_are_no_bursts_and_excuse_no_drop():
    model = Model(World(wobbly=True), 3)
    watcher, _ = watched(model.week() for _ in range(12))
    start = max(watcher.history.revisions)
    inputs = DriftInput(watcher.monitor, watcher.history, watcher.state.baselines[0], start, start)
    with np.errstate(all="ignore"):
        spans = evidence(inputs, "roc_auc", np.ones((len(inputs.slices), 1), bool)).spans
        assert not np.any(owed_to_a_burst(inputs, "roc_auc", spans, -1))


@pytest.mark.slow
def test_rings_seldom_page():
    models = (Model(replace(SMALL, rings=True), seed) for seed in range(8))
    paged = [watched(model.week() for _ in range(28))[1] for model in models]
    assert sum(week >= 8 for weeks in paged for week in weeks) <= 9


@pytest.mark.parametrize(("bursts", "pages"), [(1, False), (3, True)])
def test_one_burst_in_a_small_slice_is_no_incident_but_a_run_of_them_is(bursts, pages):
    model = Model(SMALL, 1)
    weeks = [model.week() for _ in range(16)]
    for groups in weeks[10 : 10 + bursts]:
        groups.append(Group(("s6", "c2"), POSITIVE, np.linspace(0.001, 0.0011, 40)))
    watcher = Watcher()
    paged = [watcher.see({n: watcher.measure(each)}) for n, each in enumerate(weeks)]
    assert any(alert.slice for alerts in paged for alert in alerts) == pages


def test_tiny_slices_empty_or_tied_week_is_no_news_but_a_second_one_is():
    model, sizes = Model(SMALL, 2), np.random.default_rng(0).integers(25, 120, 9)

    def week(scores):
        return [*model.week(), *([Group(("tiny", "c1"), NEGATIVE, scores)] if len(scores) else [])]

    usual = [week(np.linspace(0.01, 0.2, size)) for size in sizes]
    for odd in (np.empty(0), np.full(40, 0.1)):
        assert watched([*usual, week(odd), usual[0]])[1] == []
        assert watched([*usual, week(odd), week(odd)])[1] == [10]


@pytest.mark.parametrize(("scale", "foreseen"), [(1, True), (1_000, True), (1, False)])
def test_season_pages_only_if_the_scores_did_not_foresee_it(scale, foreseen):
    random = np.random.default_rng(3)

    def week(wet):
        chances = 1 / (1 + np.exp(-random.normal(-2 + wet, 1.5, 5_000)))
        labels = random.random(5_000) < chances
        scores = chances if foreseen else 1 / (1 + np.exp(wet) * (1 / chances - 1))
        parts = ((POSITIVE, labels), (NEGATIVE, ~labels))
        return [Group(("a", "b"), label, scale * scores[rows]) for label, rows in parts]

    watcher, _ = watched(week(0.9 * (number >= 8)) for number in range(16))
    assert ((OVERALL, "prevalence") in watcher.open) != foreseen


@pytest.mark.parametrize("seed", range(6))
def test_echoes_end_with_their_cause_and_never_page_after_it(seed):
    model = Model(replace(SMALL, rows=30_000), seed)
    watcher, paged = watched(model.week(0.25 * (8 <= week < 12), "c2") for week in range(13))
    assert (Slice([("channel", "c2")]), "roc_auc") not in watcher.open
    later = [watcher.see({week: watcher.measure(model.week())}) for week in range(13, 17)]
    assert 12 not in paged
    assert not any(later)


def test_echo_that_opens_while_its_cause_is_easing_pages_nobody():
    model = Model(World(segments=6, channels=3, rows=20_000, prevalence=0.02), 6)
    _, paged = watched(model.week(0.2 * (8 <= week < 11), "s1") for week in range(14))
    assert paged == [8]


def test_weighted_holdout_stays_within_the_budget():
    pages = 0
    for seed in range(6):
        model = Model(replace(SMALL, rows=30_000, prevalence=0.02), seed)

        def week(is_blocking, model=model):
            groups = []
            for group in model.week():
                flagged = (group.scores >= 0.1) & is_blocking
                kept = ~flagged | (model.random.random(len(flagged)) < 0.05)
                weights = np.where(flagged, 20.0, 1.0)[kept]
                groups.append(replace(group, scores=group.scores[kept], weights=weights))
            return groups

        pages += len(watched(week(number >= 8) for number in range(25))[1])
    # One is allowed on average in these 102 weeks.
    assert pages <= 3
