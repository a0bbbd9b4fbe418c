"""Times a job in a process of its own, so that its memory is its own too."""

import os
import platform
import re
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

ROCWATCH = Path(sys.executable).with_name("rocwatch")


class Timed(NamedTuple):
    seconds: float
    megabytes: float = 0
    answer: Any = None


def in_process(job, repeats, prepare=None):
    """The median time after a first, untimed call, which pays for imports and warms the caches."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_repeat, job, repeats, prepare).result()


def _repeat(job, repeats, prepare):
    times, peak = [], None
    for _ in range(repeats + 1):
        if prepare:
            prepare()
        started = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - started)
        peak = peak or peak_megabytes()
    return Timed(median(times[1:]), peak, answer)


def peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def whole_process(command, repeats, prepare=None):
    times = []
    for _ in range(repeats):
        if prepare:
            prepare()
        started = time.perf_counter()
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        times.append(time.perf_counter() - started)
    return Timed(median(times))


@contextmanager
def database_servers():
    """Gives a function that starts each kind of server when it is first asked for."""
    from tests.engines import ClickHouse, MySQL
    from tests.servers import MariaDB, Postgres

    kinds = {
        "postgresql": lambda: Postgres(shared_buffers="2GB", max_wal_size="8GB", timezone="UTC"),
        "mariadb": MariaDB,
        "mysql": MySQL,
        "clickhouse": ClickHouse,
    }
    with ExitStack() as stack:
        yield cache(lambda engine: stack.enter_context(kinds[engine]()))


def print_machine():
    processor = dict(
        re.findall(r"(model name|cpu family)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    )
    name = f"{processor['model name']}, family {processor['cpu family']}"
    print(f"{name}; {os.cpu_count()} cores; Python {platform.python_version()}")
