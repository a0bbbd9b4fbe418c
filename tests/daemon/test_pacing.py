"""Many passes at once leave room for scrapes, and for each other."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from monitor.server import pacing
from monitor.server.pacing import Pacer
from tests.servers import wait_until
from tests.site import recent_monday


def source(probe=lambda: None):
    return SimpleNamespace(probe=probe, cancel=lambda: None)


def test_only_a_few_passes_work_at_once_and_none_waits_for_another_to_end():
    pacer, working, crowds, order, ready = Pacer(), set(), [], [], threading.Barrier(10)

    def work(name):
        ready.wait()
        with pacer.paced(source()) as own:
            for _ in range(10):
                own.probe()
                working.add(name)
                time.sleep(0.005)
                crowds.append(len(working))
                order.append(name)
                working.remove(name)

    with ThreadPoolExecutor(10) as pool:
        list(pool.map(work, range(10)))

    assert max(crowds) == pacing.TOGETHER
    assert set(order[:50]) == set(range(10))


@pytest.mark.parametrize("hangs_in", ["_SOURCE_SECONDS", "_WORK_SECONDS"])
def test_passes_that_hang_make_way(monkeypatch, hangs_in):
    monkeypatch.setattr(pacing, hangs_in, 0.02)
    pacer, hung, ended, count = Pacer(), [], threading.Event(), 2 * pacing.TOGETHER + 1

    def hang():
        hung.append(1)
        ended.wait()

    def work():
        with pacer.paced(source(hang)) as own:
            own.probe() if hangs_in == "_SOURCE_SECONDS" else hang()

    with ThreadPoolExecutor(count) as pool:
        for _ in range(count):
            pool.submit(work)
        try:
            wait_until(lambda: len(hung) == count, 5)
        finally:
            ended.set()


def test_a_quick_source_does_not_wait_for_every_slow_one_and_starves_none(monkeypatch):
    monkeypatch.setattr(pacing, "_SOURCE_SECONDS", 0.03)
    pacer, calls, ended, count = Pacer(), [], threading.Event(), 30

    def work(name):
        with pacer.paced(source(lambda: calls.append(name) or ended.wait(0.06))) as own:
            while not ended.is_set():
                own.probe()

    with ThreadPoolExecutor(count) as pool:
        for name in range(count):
            pool.submit(work, name)
        try:
            wait_until(lambda: len(set(calls)) == count, 5)
            with pacer.paced(source()) as quick:
                calls.clear()
                for _ in range(10):
                    quick.probe()
                assert len(calls) < 2 * count
                wait_until(lambda: quick.probe() or len(set(calls)) == count, 10)
        finally:
            ended.set()


@pytest.mark.slow
def test_a_scrape_is_prompt_and_complete_while_a_hundred_monitors_fill(site, postgres_url):
    site.start = recent_monday(5)
    site.add_weeks(5, rows=1_000, channels=[f"c{number}" for number in range(15)])
    site.config |= {"store": postgres_url, "monitors": []}
    for number in range(100):
        # With a database each, nothing else makes them take turns.
        path = shutil.copy(site.folder / "source.db", site.folder / f"{number}.db")
        own = {"url": f"sqlite:///{path}", "table": "predictions"}
        site.config["monitors"].append(site.monitor | {"name": f"m{number}", "source": own})
    filled = []

    def is_filled():
        time.sleep(1)
        started = time.monotonic()
        text = daemon.get("/metrics").data
        assert time.monotonic() - started < 5
        assert b"\nrocwatch_store_up 1.0" in text
        assert b"\nrocwatch_store_errors_total 0.0" in text
        assert text.count(b"\nrocwatch_open_alerts{") == 100
        filled.append(text.count(b"\nrocwatch_window_end_timestamp_seconds{"))
        return text.count(b"\nrocwatch_last_success_timestamp_seconds{") == 100

    with site.serving() as daemon:
        wait_until(is_filled, 300)

    assert filled == sorted(filled)
    assert filled[0] < filled[-1] == 100
    assert daemon.log.count("evaluated the week") == 500
