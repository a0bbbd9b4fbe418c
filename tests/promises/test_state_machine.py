"""The four promises, under any order of events.

The quick run is the same each time. For a long one, set ROCWATCH_LONG_RUN to a number of
histories, and pass `--hypothesis-seed` to repeat it.
"""

import json
import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from monitor.domain.slices import OVERALL
from monitor.store.alerts import find_alerts
from monitor.store.database import Store
from monitor.store.monitors import load_generation, load_generations
from monitor.store.results import load_results
from monitor.store.verdicts import load_verdicts
from monitor.store.windows import list_windows
from tests.promises.looks import crashing, purge
from tests.site import WEEK, Site, rocwatch
from tests.store.lived_in import BAD, GOOD, add_week

HISTORIES = int(os.environ.get("ROCWATCH_LONG_RUN", 0))
SETTINGS = settings(
    max_examples=HISTORIES or 3,
    stateful_step_count=40 if HISTORIES else 20,
    derandomize=not HISTORIES,
    database=None,
    deadline=None,
    # A step takes too long to shrink a history; the one that failed is printed whole.
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
TALLY = Counter()
"""What the run did and saw, which `pytest -s` prints."""

ROWS, GOOD_ROC_AUC = 400, 0.875
THEN = st.sampled_from(["run", "run", "run", "wait"]) | st.integers(1, 12)
"""What follows an event: a run, nothing yet, or a run that crashes at this commit."""
EDITS = {
    "perfect score": {"columns": {"time": "created_at", "score": "truth", "label": "label"}},
    "query": {"source": {"query": "SELECT * FROM predictions"}},
    "measures": {"measures": {"top_k": [20], "calibration": True, "score_drift": True}},
    "slices": {"slice_by": ["segment", "channel"]},
    "alerting": {"alerting": {"false_alarm_rate": 0.001}},
    "loose bound": {"bounds": {"roc_auc": {"min": 0.1}}},
    "baseline": {"baseline": {"first": 3}},
}
ENDS_ALERTS = {"loose bound": "bound changed", "baseline": "rebaselined"}


@dataclass
class Week:
    is_bad: bool = False
    has_labels: bool = True


class Installation(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        folder = Path(self.stack.enter_context(TemporaryDirectory()))
        self.site = self.stack.enter_context(Site(folder))
        self.store = self.stack.enter_context(Store(f"sqlite:///{folder}/rocwatch.db"))
        self.weeks, self.day, self.purged, self.edits = [], 0, 0, set()
        self.steps, self.baseline = 0, range(4)
        """The baseline's weeks, which are always good."""
        self.read = 0
        """How many weeks there were at the last run that succeeded."""
        self.scores_tried = set()
        """Whether the score was the perfect one, at that run and those since."""
        self.excuses = set()
        """The resolutions that a person has given cause for since then."""
        self.is_down = self.is_removed = self.is_refused = False
        self.is_owned, self.is_replayable, self.is_silenced = True, True, False
        self.ended, self.stored = set(), {}
        for _ in self.baseline:
            self.add(Week())
        self.replayed = 0
        TALLY["histories"] += 1

    @initialize(starts_well=st.booleans())
    def first_start(self, starts_well):
        self.add(Week(is_bad=not starts_well))
        self.then("run")

    def teardown(self):
        self.stack.close()

    # What happens to the source

    @rule(weeks=st.lists(st.builds(Week, st.booleans()), min_size=1, max_size=3), then=THEN)
    def weeks_pass(self, weeks, then):
        for week in weeks:
            self.add(week)
        self.then(then)

    @rule(has_labels=st.booleans(), then=THEN)
    def model_drifts(self, has_labels, then):
        self.add(Week(True, has_labels))
        self.then(then)

    @precondition(lambda self: self.day < 6 and self.pending())
    @rule(then=THEN)
    def late_labels_arrive(self, then):
        for number in self.pending():
            self.site.sql("UPDATE predictions SET label = truth WHERE {week}", number)
            self.weeks[number].has_labels = True
        self.day += 1
        self.then(then)

    @precondition(lambda self: self.day < 6)
    @rule(kept=st.integers(1, 5), then=THEN)
    def source_purges(self, kept, then):
        self.purged = max(self.purged, self.read - kept)
        purge(self.site, self.purged)
        self.is_replayable &= not self.purged
        self.day += 1
        self.then(then)

    @rule(then=THEN)
    def source_goes_down_for_a_while(self, then):
        self.site.sql("ALTER TABLE predictions RENAME TO away")
        self.is_down = True
        self.then("run")
        self.site.sql("ALTER TABLE away RENAME TO predictions")
        self.is_down = False
        self.then(then)

    # What people do

    @rule(name=st.sampled_from(sorted(EDITS)), then=THEN)
    def config_is_edited(self, name, then):
        self.edits ^= {name}
        self.excuses.add(ENDS_ALERTS.get(name))
        self.is_replayable &= name == "measures"
        self.then(then)

    @precondition(lambda self: self.is_refused and len(self.scores_tried) == 1)
    @rule(then=THEN)
    def refused_query_is_kept(self, then):
        self.then("run")
        if self.is_refused and len(self.scores_tried) == 1 and "--keep" in self.last.err:
            self.site.command("rebaseline", "--keep")
            TALLY["kept edits"] += 1
            self.then(then)

    @rule(then=THEN)
    def rebaseline(self, then):
        self.then("run")
        if self.is_refused:
            return
        self.excuses.add("rebaselined")
        if isinstance(then, int):
            with crashing(at=then):
                self.site.command("rebaseline")
        self.site.command("rebaseline")
        self.baseline = range(len(self.weeks) + 1, len(self.weeks) + 5)
        self.is_replayable = False
        self.then(then)

    @rule(then=THEN)
    def silence_starts_or_ends(self, then):
        if self.is_silenced:
            self.site.command("silence", "--end", self.site.json("silence")[0]["id"])
        else:
            self.site.command("silence", "metric=roc_auc", "--for", "1d", "--reason", "known")
        self.is_silenced = not self.is_silenced
        self.then(then)

    @rule(weeks=st.lists(st.builds(Week, st.booleans()), max_size=1), first=THEN, then=THEN)
    def monitor_is_removed_and_put_back(self, weeks, first, then):
        self.is_removed, self.is_owned = True, False
        self.excuses.add("monitor removed")
        self.then(first)
        for week in weeks:
            self.add(week)
        self.is_removed = False
        self.then(then)

    @precondition(lambda self: self.is_owned)
    @rule(name=st.sampled_from(["fraud", "trial"]))
    def second_config_runs(self, name):
        monitor = self.bystander(name) | {"bounds": {"roc_auc": "off", "pr_auc": "off"}}
        path = self.site.folder / "second.yaml"
        path.write_text(json.dumps({"monitors": [monitor]}))
        outcome = rocwatch("run", "-c", path, "--as-of", self.now())
        assert outcome.code == (2 if name == "fraud" else 0), outcome.err
        self.then("wait")

    @precondition(lambda self: self.is_replayable and self.replayed < len(self.weeks))
    @rule()
    def backtest_ends_where_the_runs_did(self):
        self.then("run")
        replayed = self.site.json("backtest", "--as-of", self.now())[-1]["firing"]
        assert drift_of(replayed) == drift_of(self.site.json("alerts"))
        self.replayed = len(self.weeks)
        TALLY["backtests"] += 1

    # The promises

    def resolved_means_recovered_or_ended_by_a_person(self, alerts):
        for alert in alerts:
            if not (alert.is_drift and alert.resolution) or alert.id in self.ended:
                continue
            self.ended.add(alert.id)
            TALLY[alert.resolution] += 1
            later = self.weeks[(alert.window_start - self.site.start) // WEEK + 1 :]
            if alert.resolution == "recovered":
                is_perfect = True in self.scores_tried
                assert any(w.has_labels and (is_perfect or not w.is_bad) for w in later), alert
            elif alert.resolution == "slice gone":
                assert later and "segment" in alert.slice.columns, alert
            else:
                assert alert.resolution in self.excuses, alert

    def what_is_found_is_sent(self, firing):
        told = set()
        for body in self.site.receiver.bodies:
            for each in body["alerts"]:
                if each["labels"]["monitor"] == "fraud":
                    (told.add if each["status"] == "firing" else told.discard)(each["fingerprint"])
        assert told <= {alert.fingerprint for alert in firing}
        for alert in firing:
            is_held_back = alert.quiet or (self.is_silenced and alert.is_drift)
            assert is_held_back or alert.fingerprint in told, alert

    def drift_is_found(self, db, firing):
        revisions = list_windows(db, load_generation(db, "fraud").id)
        labelled = [load_results(db, each.id, [OVERALL])[OVERALL].labelled for each in revisions]
        numbers = [(each.window.start - self.site.start) // WEEK for each in revisions]
        stored = dict(zip(numbers, labelled, strict=True))
        for number in range(self.purged, len(self.weeks)):
            assert stored[number] == ROWS * self.weeks[number].has_labels
        newest = max((number for number, rows in stored.items() if rows), default=0)
        if newest < self.baseline.stop or "loose bound" in self.edits:
            return
        verdict = load_verdicts(db, revisions[numbers.index(newest)].id)[OVERALL]["roc_auc"]
        is_perfect = "perfect score" in self.edits
        assert verdict.baseline == pytest.approx(1 if is_perfect else GOOD_ROC_AUC, abs=0.01)
        if self.weeks[newest].is_bad and not is_perfect:
            assert (OVERALL, "roc_auc") in {alert.key for alert in firing}
            TALLY["drifts found"] += 1

    def history_is_never_replaced_by_less(self, db):
        now = {
            (generation.id, each.window.start): load_results(db, each.id, [OVERALL])[OVERALL]
            for generation in load_generations(db, "fraud")
            for each in list_windows(db, generation.id)
        }
        for key, before in self.stored.items():
            assert now[key].rows >= before.rows and now[key].labelled >= before.labelled
            assert before.value("roc_auc") in (None, now[key].value("roc_auc"))
        self.stored = now

    # Running

    def then(self, step):
        TALLY["steps"] += 1
        self.steps += 1
        monitor = self.bystander("other") if self.is_removed else self.monitor()
        self.site.config["monitors"] = [monitor]
        self.scores_tried.add("perfect score" in self.edits)
        command = "run", "-c", self.site.write_config(), "--as-of", self.now()
        if step == "run":
            self.last = rocwatch(*command)
        elif step != "wait":
            with crashing(at=step) as commits:
                rocwatch(*command)
            TALLY["crashes"] += len(commits) >= step
        with self.store.read() as db:
            alerts = find_alerts(db, ["fraud"])
            self.resolved_means_recovered_or_ended_by_a_person(alerts)
            self.history_is_never_replaced_by_less(db)
            if step == "run":
                self.after_a_whole_run(db, [alert for alert in alerts if not alert.resolution])

    def after_a_whole_run(self, db, firing):
        self.what_is_found_is_sent(firing)
        if self.is_removed:
            assert not firing
            return
        self.is_owned = True
        self.is_refused = bool(self.purged) and "baseline's rows" in self.last.err
        TALLY["refusals"] += self.is_refused
        is_blind = self.is_down or self.is_refused
        assert bool(self.last.code) == is_blind, self.last.err
        assert any(alert.metric == "source_down" for alert in firing) == is_blind
        if not is_blind:
            self.drift_is_found(db, firing)
            self.read, self.excuses = len(self.weeks), set()
            self.scores_tried = {"perfect score" in self.edits}

    def monitor(self):
        monitor = dict(self.site.monitor)
        for name in self.edits:
            monitor |= EDITS[name]
        return monitor | {"source": monitor["source"] | {"url": self.site.monitor["source"]["url"]}}

    def bystander(self, name):
        return self.site.monitor | {"name": name, "slice_by": [], "window": {"history": 1}}

    def now(self):
        return self.site.as_of(self.day + self.steps / 1_000)

    def add(self, week):
        week = Week() if len(self.weeks) in self.baseline else week
        add_week(self.site, BAD if week.is_bad else GOOD)
        if not week.has_labels:
            self.site.sql("UPDATE predictions SET label = NULL WHERE {week}")
        self.weeks.append(week)
        self.day = 0
        self.is_replayable &= week.has_labels

    def pending(self):
        """The weeks that may still get their labels."""
        recent = range(max(len(self.weeks) - 3, self.purged), len(self.weeks))
        return [number for number in recent if not self.weeks[number].has_labels]


def drift_of(alerts):
    """Less `daily_rows`, which waits for late rows: only a live run can see how late they come."""
    return {(str(a["slice"]), a["metric"]) for a in alerts if a["metric"] != "daily_rows"}


def test_promises_hold_under_any_order_of_events():
    run_state_machine_as_test(Installation, settings=SETTINGS)
    print(dict(TALLY))


def test_promises_hold_when_each_event_meets_an_open_alert():
    """A few random histories may miss these."""
    site = Installation()
    with site.stack:
        site.first_start(starts_well=False)
        site.monitor_is_removed_and_put_back([], "run", "run")
        site.backtest_ends_where_the_runs_did()
        for name in ("perfect score", "perfect score", "measures"):
            site.config_is_edited(name, 4)
            site.then("run")
        site.second_config_runs("fraud")
        site.source_purges(kept=1, then="run")
        site.config_is_edited("query", "run")
        assert site.is_refused
        site.refused_query_is_kept("run")
        site.rebaseline(2)
        site.model_drifts(has_labels=True, then="run")


KINDS_OF_WEEK = [{}, {"roc_auc": 0.55}, {"chat": 0.55}, {"rows": 0}, {"channels": ["web"]}]


@settings(SETTINGS, max_examples=HISTORIES // 10 or 2)
@given(st.lists(st.sampled_from(KINDS_OF_WEEK), min_size=6, max_size=10), st.integers(0, 10))
@pytest.mark.slow
def test_backtest_has_the_alerts_of_a_weekly_run_in_every_week(kinds, rollout):
    with TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.monitor["columns"]["version"] = "version"
        weekly = []
        for number, kind in enumerate([{}] * 3 + kinds):
            site.add_week(**{"rows": 1_000, "version": f"v{int(number > rollout)}"} | kind)
            site.run()
            weekly.append(drift_of(site.json("alerts")))
        replayed = site.json("backtest", "--as-of", site.as_of())
    assert [drift_of(each["firing"]) for each in replayed] == weekly
