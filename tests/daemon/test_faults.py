from contextlib import ExitStack

import pytest

from benchmarks.faults import compare, contents, enter_stage, make_site
from monitor.errors import StoreUnavailable
from monitor.pipeline import run
from tests.servers import Postgres
from tests.site import rocwatch


@pytest.mark.slow
def test_kills_restarts_and_receiver_errors_leave_the_store_of_an_undisturbed_run():
    counts, _, calm, stormy = compare(kills=8, rounds=0, seed=3)

    assert counts["kills with work left"]
    assert len(calm["notifications"]) == 2
    assert stormy == calm


@pytest.mark.slow
def test_hangs_stalls_and_refusals_leave_that_store_too_and_no_thread_or_connection():
    counts, (before, after), calm, stormy = compare(kills=4, rounds=1, seed=3, longest_seconds=4)

    # Two come from the stage of kills, of which one may be only a slow answer.
    assert counts["failed requests"] >= 3
    assert stormy == calm
    assert after.is_within(before)


@pytest.mark.slow
def test_a_pass_that_stops_after_every_commit_ends_as_an_undisturbed_one(monkeypatch):
    stages, commit = 12, run.commit

    def commit_and_stop(*arguments):
        commit(*arguments)
        raise StoreUnavailable("stopped")

    with ExitStack() as stack:
        server = stack.enter_context(Postgres())
        calm, stopped = make_site(stack, server, stages), make_site(stack, server, stages)
        for stage in range(1, stages + 1):
            enter_stage(calm, stage, stages)
            calm.command("run")
            enter_stage(stopped, stage, stages)
            with monkeypatch.context() as patched:
                patched.setattr(run, "commit", commit_and_stop)
                assert any(
                    not rocwatch("run", "-c", stopped.write_config()).code for _ in range(20)
                )

        expected, found = contents(calm), contents(stopped)

    assert expected["drift alerts"]
    assert found["drift alerts"] == expected["drift alerts"]
    assert found["results"] == expected["results"]
