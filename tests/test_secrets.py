"""Awkward secrets in every place that takes one reach no place that text goes."""

import base64
import html
import itertools
import json
import random
import re
import string
import threading
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy as sa

from monitor import redact
from monitor.config.expansion import expand
from monitor.errors import InputError
from monitor.server.logs import configure_logging
from monitor.source.sql import SqlSource
from monitor.source.urls import parse_url
from tests.receiver import MockReceiver, Reply
from tests.servers import Postgres, free_port, wait_until
from tests.site import Site, rocwatch

ASCII = ["\\", "'", '"', "@", ":", "/", "?", "#", "%", "%41", "&", "+", " ", "<", "${x}", "=", ";"]
ANY = [*ASCII, "€", "é", "ß", "😀", "\n", "\t"]
SPELLINGS = [
    str,
    repr,
    ascii,
    json.dumps,
    quote,
    html.escape,
    str.lower,
    lambda text: repr(text.encode()),
    lambda text: repr(json.dumps(text)),
    lambda text: text[:-4],
    lambda text: text[3:],
]


@pytest.fixture(autouse=True)
def only_what_the_test_sets(monkeypatch):
    monkeypatch.setattr(redact, "_secrets", frozenset())
    for scheme in ("http", "https", "no"):
        monkeypatch.delenv(f"{scheme}_proxy", raising=False)
        monkeypatch.delenv(f"{scheme}_proxy".upper(), raising=False)


@pytest.fixture(scope="module")
def guarded():
    """PostgreSQL that asks everyone but its owner for a password."""
    with Postgres() as server:
        rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        (server.folder / "data/pg_hba.conf").write_text(rules)
        server.restart()
        yield server


class Secrets:
    """Each is random words joined by awkward characters, so a leak is a word in any spelling."""

    def __init__(self, seed, monkeypatch):
        self.random, self._monkeypatch = random.Random(seed), monkeypatch
        self.values, self._traces, self._numbers = [], [], itertools.count()

    def new(self, joints=ANY):
        words = [self.word() for _ in range(3)]
        value = "".join(word + self.random.choice(joints) for word in words[:2]) + words[2]
        self.values.append(value)
        for start in range(3):
            self._traces.append(base64.b64encode(value.encode()[start:]).decode()[:12])
        return value

    def reference(self, value):
        name = f"SECRET_{next(self._numbers)}"
        self._monkeypatch.setenv(name, value)
        return f"${{{name}}}"

    def quoted(self, text):
        return self.random.choice(SPELLINGS)(text)

    def found_in(self, places):
        return {
            (place, text[max(at - 60, 0) : at + 30])
            for place, text in places.items()
            for folded in [text.lower()]
            for trace in self._traces
            if (at := folded.find(trace.lower())) >= 0
        }

    def word(self):
        word = "7".join("".join(self.random.choices(string.ascii_letters, k=4)) for _ in range(2))
        self._traces.append(word)
        return word


def sources(secrets, postgres_port, mariadb_port):
    closed = f"127.0.0.1:{free_port()}"
    for scheme, port in (("postgresql", postgres_port), ("mysql", mariadb_port)):
        yield f"{scheme}://u:{secrets.reference(secrets.new())}@127.0.0.1:{port}/d"
        yield f"{scheme}://u@127.0.0.1:{port}/d?password={secrets.reference(secrets.new())}"
        yield f"{scheme}://u:{secrets.reference(secrets.new())}@{closed}/d"
        yield f"{scheme}://u:{secrets.reference(secrets.new())}@{closed}/d?connect_timeout=x"
        yield f"{scheme}://u@{closed}/d?api_key={quote(secrets.new(), safe='')}"
        yield secrets.reference(
            f"{scheme}://u:x@{closed}/{secrets.new([':', '@', '€'])}@{closed}/d"
        )
        yield secrets.reference(f"{scheme}://u:{secrets.word()}/d")
    yield f"nosuch://u:{secrets.reference(secrets.new())}@{closed}/d"


def receivers(secrets, port):
    for kind in ("webhook", "slack", "teams", "pagerduty", "alertmanager"):
        for address in (f"http://127.0.0.1:{port}", f"https://127.0.0.1:{port}", None):
            scheme, host = (address or f"http://127.0.0.1:{free_port()}").split("//")
            path, query = (quote(secrets.new(), safe="") for _ in range(2))
            password = secrets.reference(secrets.new())
            receiver = {"type": kind, "url": f"{scheme}//u:{password}@{host}/{path}?sig={query}"}
            receiver["headers"] = {"X-Auth": f"Bearer {secrets.reference(secrets.new(ASCII))}"}
            if kind == "pagerduty":
                receiver["routing_key"] = secrets.reference(secrets.new())
            if kind == "webhook":
                receiver["secret"] = f"whsec_{secrets.new(['+a/b', 'a/+b'])}A"
            yield receiver | {"name": f"r{len(secrets.values)}", "timeout": "2s"}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_no_secret_leaves(site, guarded, mariadb, monkeypatch, seed):
    secrets, places = Secrets(seed, monkeypatch), {}

    def tell_tales(request):
        if request.path.startswith("http"):
            return Reply(407, request.headers["Proxy-Authorization"])
        basic, token = (request.headers.get(name, " ") for name in ("Authorization", "X-Auth"))
        known = [request.path, basic, base64.b64decode(basic.split(" ")[1]).decode(), token[7:]]
        if isinstance(request.json, dict):
            known.append(request.json.get("routing_key", ""))
        secrets.random.shuffle(known)
        return Reply(secrets.random.choice([400, 401, 500]), " ".join(map(secrets.quoted, known)))

    def note(name, *arguments):
        outcome = rocwatch(*arguments, "-c", site.write_config())
        places[f"{name} {len(places)}"] = outcome.out + outcome.err
        return outcome

    def crash(*_):
        raise ValueError(" ".join(map(secrets.quoted, known)), known)

    site.add_weeks(2, rows=100)
    site.config["monitors"] += [
        site.monitor | {"name": f"m{index}", "source": {"url": url, "table": "p"}}
        for index, url in enumerate(sources(secrets, guarded.port, mariadb.port))
    ]
    token = secrets.new(["-", "+", "/"])
    with MockReceiver(default=tell_tales) as gossip:
        site.config["receivers"] += [
            each | {"match": {"monitor": "fraud"}} for each in receivers(secrets, gossip.port)
        ]
        site.config["token"] = secrets.reference(token)
        site.config["heartbeat_url"] = f"{gossip.url}/{quote(secrets.new(), safe='')}"
        known = list(secrets.values)
        with monkeypatch.context() as patch:
            patch.setattr(SqlSource, "read", crash)
            assert "Traceback" in note("crash", "check").err
            assert "Traceback" in note("crash", "run", "--log-format", "json").err
        for command in ("check", "alerts --format json", "notify test", "notify retry"):
            note(command, *command.split())
        assert "HTTP" in note("list", "notify", "list", "--all").out
        assert "***" in places[next(reversed(places))]
        note("report", "report", "-m", "m0", "--output", site.folder / "report.html")
        with monkeypatch.context() as patch:
            proxy = f"http://u:{quote(secrets.new(), safe='')}@127.0.0.1:{gossip.port}"
            patch.setenv("http_proxy", proxy)
            assert "407" in note("proxy", "notify", "test").out

        site.sql("DROP TABLE predictions")
        ids = [each["id"] for each in site.json("alerts")]
        assert len(ids) >= len(site.config["monitors"])
        with site.serving("--log-level", "debug") as daemon:
            wait_until(lambda: "heartbeat" in daemon.log)
            paths = ["/", "/alerts", "/metrics", "/readyz", "/api/v1/alerts", "/api/v1/monitors"]
            for path in [
                *paths,
                "/monitor?name=fraud",
                *(f"/alerts/{id}" for id in secrets.random.sample(ids, 5)),
            ]:
                page = daemon.get(path, headers={"Authorization": f"Bearer {token}"})
                assert page.status == 200, path
                places[path] = page.data.decode()
        places["log"] = daemon.log

    places["webhook"] = json.dumps(site.receiver.bodies)
    places["store"] = str([path.read_bytes() for path in site.folder.glob("rocwatch.db*")])
    for url in sources(secrets, guarded.port, mariadb.port):
        site.config["store"] = url
        assert note("store", "alerts").code
        outcome = rocwatch("init", url, "-o", site.folder / "new.yaml")
        places[f"init {len(places)}"] = outcome.out + outcome.err

    assert "source_down" in places["webhook"]
    assert secrets.found_in(places) == set()


def test_an_exception_that_ends_a_thread_is_scrubbed(monkeypatch, capsys):
    monkeypatch.setattr(threading, "excepthook", threading.__excepthook__)
    redact.remember("hunter2\\tail")
    configure_logging()
    thread = threading.Thread(target=int, args=["hunter2\\tail"])
    thread.start()
    thread.join()

    assert re.search(r"ValueError: .*'\*\*\*'", capsys.readouterr().err)


@pytest.mark.parametrize("place", ["u:{}@h/d", "${{file:user}}:{}@h/d", "u@h/d?password={}&a=b"])
@pytest.mark.parametrize(
    ("given", "meant"),
    [("a%41", "a%41"), ("%ff", "%ff"), ("5%&+%40", "5%&+%40"), ("p%40s%25", "p@s%")],
)
def test_a_password_is_encoded_unless_it_is_already(tmp_path, monkeypatch, place, given, meant):
    monkeypatch.setenv("PASSWORD", given)
    (tmp_path / "user").write_text("u")
    url = sa.make_url(expand(f"postgresql://{place.format('${PASSWORD}')}", tmp_path))
    assert (url.password or url.query["password"]) == meant


@pytest.mark.parametrize("nul", ["%00", "\0"])
def test_a_nul_in_a_password_is_refused_before_it_cuts_the_address_short(nul):
    with pytest.raises(InputError, match=r"^store holds a NUL"):
        parse_url(f"postgresql://u:a{nul}b@h:1/d", "store")


@pytest.mark.parametrize("start", ["h:5432/d", "u@h:5432/d", "h", "u@h"])
def test_an_at_sign_in_a_parameter_is_refused_before_its_tail_is_taken_for_the_host(start):
    with pytest.raises(InputError, match=r"^store has an @ after its \?"):
        parse_url(f"postgresql://{start}?password=head@tail", "store")


@pytest.mark.parametrize("rest", ["u:p@h:1/d?password=a@b", "u@h/d?password=a@b", "u:1?a=b@h/d"])
def test_an_at_sign_that_misleads_nothing_is_taken(rest):
    assert parse_url(f"postgresql://{rest}", "store").host == "h"


PASSWORDS = ["".join(ANY), "é", " Sup3r\\S3cret€Tail "]


@pytest.mark.parametrize("password", PASSWORDS)
def test_any_postgresql_password_opens_the_source_and_the_store(
    tmp_path, guarded, monkeypatch, password
):
    url = guarded.new_database()
    user = sa.make_url(url).database
    with psycopg.connect(url, client_encoding="utf8") as db:
        db.execute(f"CREATE ROLE {user} SUPERUSER LOGIN PASSWORD {psycopg.sql.quote(password)}")
    monkeypatch.setenv("PASSWORD", password)
    with Site(tmp_path, url) as site:
        site.add_week(rows=100)
        site.config["store"] = url.replace("postgres@", f"{user}:${{PASSWORD}}@")
        site.monitor["source"]["url"] = site.config["store"]
        site.run()
        assert len(site.overall()) == 1


@pytest.mark.parametrize(
    ("password", "encoding"), [*((each, "utf-8") for each in PASSWORDS), ("é", "latin-1")]
)
def test_any_mariadb_password_opens_the_source(
    tmp_path, mariadb_url, monkeypatch, password, encoding
):
    user = sa.make_url(mariadb_url).database
    monkeypatch.setenv("PASSWORD", password)
    with Site(tmp_path, mariadb_url) as site:
        site.add_week(rows=100)
        with site.source.begin() as db:
            hashed = db.scalar(sa.text(f"SELECT PASSWORD(x'{password.encode(encoding).hex()}')"))
        for host in ("localhost", "127.0.0.1"):
            site.sql(f"GRANT SELECT ON *.* TO {user}@'{host}' IDENTIFIED BY PASSWORD '{hashed}'")
        site.monitor["source"]["url"] = mariadb_url.replace("root@", f"{user}:${{PASSWORD}}@")
        site.run()
        assert len(site.overall()) == 1
