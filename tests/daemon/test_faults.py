import pytest

from benchmarks.faults import compare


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
