import os
from datetime import datetime, timedelta

import pytest

from monitor.notify import attempts
from monitor.notify.receivers import alertmanager
from monitor.store.database import Store
from monitor.store.leases import Leases
from tests.notify.desk import Desk
from tests.receiver import MockReceiver


@pytest.fixture(autouse=True)
def direct_and_quick(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(attempts, "_QUICK_PAUSES_SECONDS", (0, 0))


@pytest.fixture
def hook():
    with MockReceiver() as receiver:
        yield receiver


@pytest.fixture
def desk(request, tmp_path, hook):
    """With one webhook receiver, on SQLite unless parametrised with `postgres`."""
    on_postgres = getattr(request, "param", None) == "postgres"
    url = request.getfixturevalue("postgres_url") if on_postgres else f"sqlite:///{tmp_path}/s.db"
    with Store(url) as store, Leases(store) as leases:
        desk = Desk(tmp_path, url, leases)
        desk.configure({"url": hook.url})
        yield desk


@pytest.fixture
def advance(monkeypatch):
    """Moves delivery's clock on."""

    class Clock(datetime):
        ahead = timedelta()

        @classmethod
        def now(cls, tz):
            return datetime.now(tz) + cls.ahead

    def move(**duration):
        Clock.ahead += timedelta(**duration)

    for module in (attempts, alertmanager):
        monkeypatch.setattr(module, "datetime", Clock)
    return move
