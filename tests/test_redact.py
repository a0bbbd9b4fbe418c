import html
import json
import re
from urllib.parse import quote

import pytest

from monitor import redact
from monitor.errors import InputError, describe


@pytest.fixture(autouse=True)
def forget_secrets(monkeypatch):
    monkeypatch.setattr(redact, "_secrets", frozenset())


def test_a_password_is_masked_plain_and_encoded_and_the_host_stays():
    redact.remember_database_url("postgresql://reader:p%40ss%2Fword@db/warehouse")
    assert redact.scrub("p@ss/word p%40ss%2Fword at db/warehouse") == "*** *** at db/warehouse"


def test_the_tail_of_a_password_with_an_unescaped_at_sign_is_masked():
    redact.remember_database_url("postgresql://reader:head@tail99@db/warehouse")
    assert redact.scrub("cannot resolve tail99@db") == "cannot resolve ***@db"


def test_only_secret_parameters_are_masked():
    redact.remember_database_url("postgresql://db/w?password=hunter2&sslmode=require")
    assert redact.scrub("hunter2 require") == "*** require"


def test_a_webhook_is_masked_whole_and_by_its_path():
    url = "https://hooks.example.com/services/T000/B000/XXXX"
    redact.remember_http_url(url)
    assert redact.scrub(f"{url} POST /services/T000/B000/XXXX") == "*** POST ***"


def test_a_secret_that_holds_another_is_masked_whole():
    redact.remember("abcd")
    redact.remember("abcd-efgh")
    assert redact.scrub("abcd-efgh") == "***"


def test_common_short_text_is_not_garbled():
    redact.remember("a")
    redact.remember_http_url("http://localhost/alerts")
    assert redact.scrub("a page at /alerts") == "a page at /alerts"


def test_a_url_can_be_shown_however_short_its_secrets_are():
    url = "trino://me:a@b@db:8080/hive?access_token=t&source=x"
    assert (
        redact.masked_database_url(url) == "trino://me:***@db:8080/hive?access_token=***&source=x"
    )


@pytest.mark.parametrize(
    "spell",
    [repr, ascii, json.dumps, quote, html.escape, str.upper, lambda text: repr(json.dumps(text))],
)
def test_a_secret_is_masked_however_it_is_escaped(spell):
    secret = "ab\\c€'d\"<e"
    redact.remember(secret)
    assert redact.scrub(spell(secret)).strip("'\"") == "***"


def test_a_part_is_masked_in_what_others_wrote_unless_it_is_a_plain_word():
    redact.remember("predictions-9f8e7d6c5b4a")
    assert redact.scrub("no table predictions; token 9f8e7d6...") == (
        "no table predictions; token ***..."
    )


def test_a_name_that_is_only_part_of_a_secret_stays_in_our_own_sentences():
    redact.remember_http_url("https://hooks.example.com/teams/fraud_model/9f8e7d6c")
    assert str(InputError("fraud_model has no rows")) == "fraud_model has no rows"


def test_an_exception_is_described_without_its_arguments_or_the_character_at_fault():
    with pytest.raises(UnicodeError) as raised:
        "never remembered €".encode("latin-1")
    assert describe(raised.value) == (
        "UnicodeEncodeError: 'latin-1' codec can't encode a character: ordinal not in range(256)"
    )


def test_the_tail_of_a_password_with_an_unescaped_ampersand_is_masked():
    redact.remember_database_url("postgresql://db/w?password=hunter&tail=end&sslmode=require")
    assert redact.scrub('invalid connection option "tail"') == "invalid connection option ***"
    assert redact.scrub("unexpected keyword argument 'tail'") == "unexpected keyword argument ***"
    assert redact.scrub('invalid sslmode value: "require"') == 'invalid sslmode value: "require"'


@pytest.mark.parametrize("space", ["+", "%20", " "])
def test_so_is_a_word_of_that_tail(space):
    redact.remember_database_url(f"postgresql://db/w?password=hunter&long{space}tail=end")
    assert redact.scrub('missing "=" after "long" in') == 'missing "=" after *** in'


@pytest.mark.parametrize("start", ["db/w", "db:5432/w", "me@db:5432/w", "me:pw@db/w", "db"])
@pytest.mark.parametrize("joint", ["&", "&&", "&=", "&a=b&", "&a b=", "@", "&@", "#", ";"])
def test_no_piece_of_a_secret_parameter_is_shown(start, joint):
    url = f"postgresql://{start}?password=Zq7a{joint}Wx8b&sslmode=require"
    redact.remember_database_url(url)

    assert not re.search("Zq7a|Wx8b", redact.masked_database_url(url) + redact.scrub_own(url))


def test_the_piece_that_a_driver_takes_for_something_else_is_masked():
    redact.remember_database_url("trino://db:8080?password=Zq7a@Wx8b")
    redact.remember_database_url("clickhouse://db/w?password=Zq7a&Vy9cUz0d=1")
    assert redact.scrub("no host Wx8b; no setting Vy9cUz0d") == "no host ***; no setting ***"
