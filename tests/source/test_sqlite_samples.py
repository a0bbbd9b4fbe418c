"""SQLite draws a sample, and estimates a period's rows, by rowid."""

import math
from random import Random

import numpy as np
import pytest

from monitor.source.sql import sampled
from tests.source.tables import TUESDAY, WEEK


def test_a_period_whose_rows_are_scattered_is_drawn_at_the_first_try(lite, monkeypatch):
    monkeypatch.setattr("monitor.source.sql.dialects.sqlite._SHORTEST_STEP", 2)
    lite.create(at=("local", Random(0).choices([TUESDAY, "2026-02-01 12:00:00"], k=9_000)))
    lite.execute("CREATE INDEX by_time ON predictions (at)")
    tries, draw = [], sampled.draw
    monkeypatch.setattr(sampled, "draw", lambda *given: tries.append(given) or draw(*given))
    with lite.source() as source:
        sample = source.sample(WEEK, 400, 0)
    assert len(tries) == 1
    assert len(sample) == pytest.approx(400, rel=0.2)


@pytest.mark.parametrize(("first", "stride"), [(1, 1), (-10_000, 1), (2**61, 2**22), (7, 987)])
def test_a_sample_is_even_whatever_the_rowids(lite, first, stride):
    lite.execute(
        "CREATE TABLE predictions (id INTEGER PRIMARY KEY, at, score, label)",
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 19999) "
        f"INSERT INTO predictions SELECT {first} + i * {stride}, '2026-01-06', i, 0 FROM n",
    )
    with lite.source() as source:
        drawn, again = (source.sample(WEEK, 4_000, 20_000).scores.astype(int) for _ in range(2))
    assert drawn.tolist() == again.tolist()
    for classes in (drawn // 2_000, *(drawn % period for period in (2, 7, 10, 16, 89))):
        counts = np.bincount(classes)
        expected = 4_000 / len(counts)
        assert np.abs(counts - expected).max() < 4 * math.sqrt(expected)
