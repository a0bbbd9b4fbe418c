"""The three small languages: durations, matchers and references."""

import random
from datetime import timedelta

import pytest
from sqlalchemy import make_url

from monitor import limits
from monitor.config.expansion import expand
from monitor.config.matchers import parse_matchers
from monitor.config.values import parse_duration
from monitor.domain.slices import spell
from monitor.errors import InputError

ROUNDS = 2_000


def scrambles(pieces):
    chance = random.Random(1)
    return ["".join(chance.choices(pieces, k=chance.randrange(7))) for _ in range(ROUNDS)]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0h", 0), ("86400s", 86_400), ("1.5H", 5_400), ("1d 12h", 129_600), ("2 weeks", 1_209_600)],
)
def test_durations_are_read(text, seconds):
    assert parse_duration(text).total_seconds() == seconds


@pytest.mark.parametrize("text", ["", "6", "-1h", "1M", "1 month", "5ms", "1 2h", "1,5h", "9999w"])
def test_unclear_durations_are_refused(text):
    with pytest.raises(ValueError, match="duration"):
        parse_duration(text)


def test_a_duration_is_the_sum_of_its_parts():
    chance = random.Random(2)
    for _ in range(ROUNDS):
        units = chance.sample(
            ["weeks", "days", "hours", "minutes", "seconds"], chance.randint(1, 5)
        )
        parts = {unit: chance.randrange(1_000) for unit in units}
        text = "".join(chance.choice([f"{n}{u[0]}", f"{n} {u} "]) for u, n in parts.items())
        assert parse_duration(text) == timedelta(**parts)


def test_any_text_is_a_duration_in_range_or_is_refused():
    for text in scrambles([*"019.wdhmsM -e\u0663\u017f\n", "9999999999", "days"]):
        try:
            assert timedelta(0) <= parse_duration(text) <= timedelta(limits.DURATION_DAYS)
        except ValueError as error:
            assert "duration" in str(error)


def test_a_matcher_key_ends_at_the_first_equals_sign():
    texts = ["metric=roc_auc", "Sales Channel=a=b", "segment=(null)", "tier=(empty)"]
    expected = {"metric": "roc_auc", "Sales Channel": "a=b", "segment": None, "tier": ""}
    assert parse_matchers(texts) == expected


@pytest.mark.parametrize("texts", [["chat"], ["=a"], ["a="], ["a!=b"], ["a = b"], ["a=1", "a=2"]])
def test_unclear_matchers_are_refused(texts):
    with pytest.raises(InputError):
        parse_matchers(texts)


def test_any_slice_value_can_be_matched_by_its_spelling():
    for value in scrambles([*"()=!~ a\n\"'", "null", "empty", "(null)"]):
        assert parse_matchers([f"key={spell(value)}"]) == {"key": value}


def test_any_text_is_one_matcher_or_is_refused():
    for text in scrambles([*"()==!~ a\n\0", "(null)"]):
        try:
            assert list(parse_matchers([text])) == [text.split("=")[0]]
        except InputError as error:
            assert repr(text) in str(error)


def test_references_are_replaced_once(tmp_path, monkeypatch):
    monkeypatch.setenv("OUTER", "${INNER}: #x")
    (tmp_path / "key").write_bytes(b"k\r\n")
    assert expand("${OUTER}|${file:key}|$${A}|$$ $1", tmp_path) == "${INNER}: #x|k|${A}|$$ $1"


def test_every_unreadable_reference_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"NOT_SET_ONE is not set; cannot read .*absent"):
        expand("${NOT_SET_ONE}${file:absent}", tmp_path)


def test_a_password_with_special_characters_stays_the_password(tmp_path, monkeypatch):
    monkeypatch.setenv("PASSWORD", "p@ss/w:rd?#")
    url = make_url(expand("postgresql://u:${PASSWORD}@db/d", tmp_path))
    assert (url.password, url.host) == ("p@ss/w:rd?#", "db")


def test_any_text_can_be_escaped_and_none_is_left_half_expanded(tmp_path, monkeypatch):
    monkeypatch.setenv("A", "value")
    for text in scrambles([*"${}A:- \0", "${", "${A}", "${file:"]):
        assert expand(text.replace("${", "$${"), tmp_path) == text
        try:
            assert expand(text, tmp_path).count("${") == text.count("$${")
        except ValueError:
            assert "${" in text
