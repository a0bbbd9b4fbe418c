import io
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import sqlalchemy as sa

from monitor import redact
from monitor.cli.init import init
from monitor.config.load import load_config
from monitor.errors import InputError, RocwatchError
from monitor.source.opening import open_source

URL = "sqlite:///p.db"
ROWS = range(200)
START = datetime.fromisoformat("2026-01-05")
TIMES = [START + timedelta(hours=n) for n in ROWS]
SCORES = [n / 200 for n in ROWS]
LABELS = [int(n % 20 == 0) for n in ROWS]
BARE = {"ts": TIMES, "score": SCORES, "label": LABELS}
FULL = {
    "id": list(ROWS),
    "updated_at": TIMES,
    "created_at": TIMES,
    "amount": [n * 3.5 for n in ROWS],
    "fraud_score": SCORES,
    "outcome": ["fraud" if label else "ok" for label in LABELS],
    "model_version": ["v1"] * 200,
    "segment": ["smb", "enterprise"] * 100,
    "Sales Channel": ["web", "app", "chat", "web"] * 50,
}
TYPES = {int: sa.Integer, float: sa.Double, str: sa.String(50), datetime: sa.DateTime}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(redact, "_secrets", frozenset())


def execute(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        for statement in statements:
            connection.execute(sa.text(statement) if isinstance(statement, str) else statement)


def create(name, columns, url=URL, schema=None):
    fields = [sa.Column(key, TYPES[type(values[0])], key=f"c{index}")
              for index, (key, values) in enumerate(columns.items())]  # fmt: skip
    table = sa.Table(name, sa.MetaData(), *fields, schema=schema)
    rows = list(zip(*columns.values(), strict=True))
    execute(url, sa.schema.CreateTable(table), table.insert().values(rows))


def written(path="rocwatch.yaml"):
    return load_config(Path(path)).monitors[0]


@pytest.mark.parametrize("database", [None, "postgres_url", "mariadb_url"])
def test_the_table_and_its_columns_are_found_with_no_flags(database, request):
    url = request.getfixturevalue(database) if database else URL
    create("customers", {"id": list(ROWS), "created_at": TIMES, "is_active": LABELS}, url)
    create("payments", FULL, url)
    create("payments_backup", FULL, url)

    init(url)

    monitor = written()
    assert (monitor.name, monitor.source.table) == ("payments", "payments")
    assert monitor.columns.model_dump(exclude_defaults=True) == {
        "time": "created_at",
        "score": "fraud_score",
        "label": "outcome",
        "id": "id",
        "version": "model_version",
        "features": ("amount",),
    }
    assert monitor.slice_by == ("segment", "Sales Channel")
    assert monitor.labels.positive == ("fraud",)


def test_a_reader_with_a_password_finds_its_table_and_the_password_stays_out(
    postgres_url, capsys, monkeypatch
):
    execute(postgres_url, "CREATE SCHEMA ml", "CREATE ROLE init_reader LOGIN")
    create("predictions", BARE, postgres_url)
    create("daily", BARE, postgres_url, "ml")
    execute(postgres_url, "GRANT USAGE ON SCHEMA ml TO init_reader")
    execute(postgres_url, "GRANT SELECT ON ml.daily TO init_reader")
    url = postgres_url.replace("postgres@", "init_reader:x9z@")

    init(url)

    printed = capsys.readouterr().out
    assert "x9z" not in Path("rocwatch.yaml").read_text() + printed
    assert f"export PREDICTIONS_URL='{url.replace('x9z', '***')}'" in printed
    monkeypatch.setenv("PREDICTIONS_URL", url)
    assert written().source.table == "ml.daily"


def test_a_url_given_as_a_reference_is_written_as_one(monkeypatch):
    create("t", BARE)
    monkeypatch.setenv("WAREHOUSE", URL)
    init("${WAREHOUSE}")
    assert 'url: "${WAREHOUSE}"' in Path("rocwatch.yaml").read_text()


def test_a_real_choice_with_no_terminal_names_the_flag_and_writes_nothing():
    create("t", {"ts": TIMES, "score_a": SCORES, "score_b": SCORES, "label": LABELS})
    with pytest.raises(InputError, match="Pass --score with one of: 'score_a', 'score_b'"):
        init(URL)
    assert not Path("rocwatch.yaml").exists()


def test_a_terminal_is_asked_only_about_the_real_choice(monkeypatch, capsys):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    create("t", {"ts": TIMES, "score_a": SCORES, "score_b": SCORES, "label": LABELS})
    monkeypatch.setattr(sys, "stdin", Terminal("7\n2\n"))
    init(URL)
    assert written().columns.score == "score_b"
    assert capsys.readouterr().err.count("Which") == 1


def test_flags_win_over_guesses():
    create("a", FULL)
    create("b", FULL)
    init(URL, "b", "UPDATED_AT", "amount", "segment", ["smb"], [""], "mine")
    monitor = written()
    assert (monitor.name, monitor.source.table, monitor.slice_by) == ("mine", "b", ())
    assert (monitor.columns.time, monitor.columns.score) == ("updated_at", "amount")
    assert (monitor.columns.label, monitor.labels.positive) == ("segment", ("smb",))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"table": "nope"}, "--table: cannot find 'nope'. There are 't'"),
        ({"score": "nope"}, "--score: no column is named 'nope'"),
        ({"positive": ["frod"]}, "--positive: 'outcome' holds only 'fraud', 'ok'"),
        ({"slice_by": ["outcome"]}, "not the label"),
        ({"output": Path("no/such/folder.yaml")}, "Cannot write"),
    ],
)
def test_a_wrong_flag_is_named(flags, expected):
    create("t", FULL)
    with pytest.raises(InputError, match=expected):
        init(URL, **flags)


def test_labels_that_exist_only_for_positives_make_null_negative():
    create("t", BARE | {"label": [label or None for label in LABELS]})
    init(URL)
    assert (written().labels.missing, written().labels.delay.days) == ("negative", 30)


def test_features_leave_out_what_is_personal_an_id_text_a_time_or_an_outcome(capsys):
    inputs = {
        "amount": [n * 37 % 101 * 1.5 for n in ROWS],
        "lead_time": [n % 30 for n in ROWS],
        "app_version": ["5.1.0.1", "5.2.0.1"] * 100,
        "previous_cancellations": [n % 7 for n in ROWS],
        "product_name": ["Red Shoes", "Blue Hat"] * 100,
        "email_domain": ["example.com", "example.org"] * 100,
        "has_phone": [n % 3 % 2 for n in ROWS],
        "price_index": [n % 11 / 3 for n in ROWS],
        "travel_class": ["first", "second", "second", "third"] * 50,
        "days_since_chargeback": [n % 13 for n in ROWS],
    }
    left_out = {
        "may be personal": {
            "firstName": ["Ann", "Bo"] * 100,
            "date_of_birth": ["1990-01-01"] * 200,
            "a": [f"user{n % 3}@example.com" for n in ROWS],
            "b": [f"192.0.2.{n % 3}" for n in ROWS],
            "c": [f"+44 20 7946 000{n % 3}" for n in ROWS],
            "d": ["4111 1111 1111 1111"] * 200,
            "e": [f"{n % 3 + 1} High Street" for n in ROWS],
            "f": [f"Ann Sm{chr(97 + n % 20)}{chr(97 + n % 3)}th" for n in ROWS],
            "lname": ["Lee", "Khan"] * 100,
            "created_by": ["alee", "bkhan"] * 100,
            "k": [f"SM{chr(65 + n % 20)}{chr(65 + n % 3)}TH, ANN" for n in ROWS],
            "l": [f"51.50{n % 3}, -0.12" for n in ROWS],
        },
        "ids": {
            "shop_id": [n % 9 for n in ROWS],
            "g": [f"x{n}" for n in ROWS],
            "h": list(ROWS),
            "userid": [n % 9 for n in ROWS],
            "m": [n * 37 % 200 for n in ROWS],
            "o": [7_700_900_000 + n % 9 for n in ROWS],
        },
        "free text": {"i": [f"it broke on day {n}" for n in ROWS], "q": ['{"a": 1}'] * 200},
        "times": {"updated_at": TIMES, "r": ["01/02/1990"] * 200},
        "may give the outcome away": {
            "chargeback_reason": ["a", "b", "c", "d"] * 50,
            "j": ["lost" if label else "won" for label in LABELS],
            "refund": [n * 1.5 + 1 if label else 0.0 for n, label in enumerate(LABELS)],
            "days_late": [n % 30 + 90 * label for n, label in enumerate(LABELS)],
        },
        "may be another score": {"old_score": SCORES},
    }
    others = {name: values for columns in left_out.values() for name, values in columns.items()}
    create("t", BARE | inputs | others)
    init(URL, slice_by=[""], label="label")
    assert written().columns.features == tuple(inputs)
    printed = capsys.readouterr().out.splitlines()
    for reason, columns in left_out.items():
        assert f"Left out of the features, {reason}: {', '.join(columns)}" in printed


def test_no_more_features_are_proposed_than_are_allowed(capsys):
    few = {name: values[:30] for name, values in BARE.items()}
    create("t", few | {f"x{n}": [2.5, 3.5, 4.5] * 10 for n in range(502)})
    init(URL)
    assert len(written().columns.features) == 500
    assert "over the limit of 500: x500, x501" in capsys.readouterr().out


def test_a_table_with_no_label_gets_a_monitor_without_one(capsys):
    create("customers", {"id": list(ROWS), "created_at": TIMES})
    create("t", {"ts": TIMES, "score": SCORES})
    init(URL)
    assert (written().columns.label, written().measures.score_drift) == ("", True)
    assert "join them in source.query" in capsys.readouterr().out


def test_a_broken_view_does_not_stop_the_search():
    create("t", BARE)
    execute(URL, "CREATE VIEW predictions AS SELECT * FROM gone")
    init(URL)
    assert written().source.table == "t"


@pytest.mark.parametrize(
    "odd", ["no", "null", "01", "a: b # c", "${HOME}", '"\\\n\u2028', "größe 🙂"]
)
def test_odd_names_come_back_from_the_file_unchanged(odd):
    create(odd, BARE | {odd: ["a", "b"] * 100})
    init(URL)
    assert (written().name, written().slice_by) == (odd, (odd,))
    assert written().source.table == odd or '"' in odd
    with open_source(written()) as source:
        assert source.first_time() == START.replace(tzinfo=UTC)


def test_a_config_in_another_folder_still_points_at_the_database(tmp_path):
    create("t", BARE)
    Path("etc").mkdir()
    init(URL, output=Path("etc/c.yaml"))
    assert written("etc/c.yaml").source.url.get_secret_value() == f"sqlite:///{tmp_path}/p.db"


def test_an_existing_file_is_never_overwritten():
    create("t", BARE)
    Path("rocwatch.yaml").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        init(URL)
    assert Path("rocwatch.yaml").read_text() == "mine"


def test_a_mistyped_path_creates_no_file():
    with pytest.raises(RocwatchError, match=r"typo\.db"):
        init("sqlite:///typo.db")
    assert not list(Path().iterdir())


def test_a_spreadsheets_times_and_scores_need_no_question():
    scores = ["-", *(f"{score:.1%}" for score in SCORES[1:])]
    times = [f"{time:%d.%m.%Y %H:%M}" for time in TIMES]
    rows = "".join(f"{t};{s};{y}\n" for t, s, y in zip(times, scores, LABELS, strict=True))
    Path("p.csv").write_text(f"Scores; January\n\nts;score;label\n{rows}")
    init("p.csv")
    assert (written().columns.time, written().columns.score) == ("ts", "score")


def test_positives_beside_only_a_word_for_no_value_need_a_question():
    create("p", BARE | {"label": ["1" if label else "NA" for label in LABELS]})
    with pytest.raises(InputError, match=r"only positives and 'NA'.*--missing"):
        init(URL)
    init(URL, missing="negative")
    assert written().labels.negative == ("NA",)


@pytest.mark.parametrize(
    "password", ["Zq7a&Wx8b", "&Wx8b", "Zq7a&Wx8b&Vy9c", "Zq7a&Wx8b=", "Zq7a&sslmode=disable&Wx8b"]
)
def test_the_tail_of_a_password_is_neither_shown_nor_written(postgres_url, capsys, password):
    create("predictions", BARE, postgres_url)

    init(f"{postgres_url}?password={password}")

    printed = capsys.readouterr().out
    assert "Wx8b" not in Path("rocwatch.yaml").read_text() + printed
    assert f"export PREDICTIONS_URL='{postgres_url}?password=***'" in printed
