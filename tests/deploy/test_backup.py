"""The manual's own commands for backup and restore."""

from pathlib import Path

import pytest
import sqlalchemy as sa

from monitor.config.model import Config
from monitor.pipeline.scheduled import run_monitor
from monitor.store.alerts import find_alerts
from monitor.store.database import Store
from monitor.store.leases import Leases
from monitor.store.schema import metadata
from tests.deploy.service import monitor_of, shell, write_weeks
from tests.servers import require

MANUAL = (Path(__file__).parents[2] / "docs/deploying.md").read_text().splitlines()


def contents(store):
    with store.read() as db:
        return {
            name: db.execute(sa.select(table).order_by(*table.primary_key)).all()
            for name, table in metadata.tables.items()
        }


@pytest.mark.parametrize("kind", ["SQLite", "PostgreSQL"])
def test_a_restored_store_holds_the_same_and_goes_on_working(kind, tmp_path, request):
    source = f"sqlite:///{tmp_path}/predictions.db"
    weeks = write_weeks(source, app_is_broken=[False, False, True, False])
    config = Config(monitors=[monitor_of(source)])
    if kind == "SQLite":
        require("sqlite3")
        old, new = (f"sqlite:///{tmp_path / name}" for name in ("old.db", "new.db"))
    else:
        require("pg_dump")
        old, new = (request.getfixturevalue("postgres").new_database() for _ in range(2))

    def follow(step, url):
        command = MANUAL[MANUAL.index(f"# {step} {kind}") + 1]
        shell(command, tmp_path, STORE_URL=url, STORE_FILE=url.removeprefix("sqlite:///"))

    with Store(old) as store, Leases(store) as leases:
        run_monitor(config, config.monitors[0], leases, weeks[2].end)
        before = contents(store)
        follow("Back up", old)
    follow("Restore", new)

    with Store(new) as store, Leases(store) as leases:
        assert contents(store) == before
        run_monitor(config, config.monitors[0], leases, weeks[3].end)
        with store.read() as db:
            [alert] = find_alerts(db)
    assert (alert.id, alert.status) == (before["rocwatch_alerts"][0].id, "resolved")
