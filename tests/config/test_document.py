import random
import subprocess
import sys
from pathlib import Path

import pytest

from monitor import limits
from monitor.config.load import load_config
from monitor.errors import InputError


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("public: true\npublic: false", "line 2: public is already set on line 1"),
        ("retention:\n\tsnapshots: 1d", "a tab"),
        ("retention: {snapshots: ${KEEP}}", '"${VAR}"'),
        ("public: true\n---", "one YAML document"),
        ("retention: &r [*r]", "no anchor has this name"),
        ("retention: {<<: 1}", "<< takes a mapping"),
        ("[a]: 1", "a key must be text"),
        ("public:\xa0true\ntoken: t", "Line 1 has a no-break space"),
        ("# a\xa0comment\nretention:\n\xa0\xa0snapshots: 1d", "Line 3 has a no-break space"),
        ("retention: {snapshots: 3\u202fdays}", "Line 1 has a no-break space"),
    ],
)
def test_broken_yaml_is_refused_with_its_cause(refusal, written, expected):
    assert expected in refusal(top=written)


@pytest.mark.parametrize(
    "written",
    [
        "store: 'postgresql://u:hunter2@h/d",
        "store: postgresql://u:hunter2@h/d: x",
        'store: "postgresql://u:\\hunter2@h/d"',
        "store: mysql://u:hunter2@h/d",
        "store: [postgresql://u:hunter2@h/d]",
        "stor: postgresql://u:hunter2@h/d",
        "retention: {store:postgresql://u:hunter2@h/d}",
        "token: *hunter2",
        "token: !hunter2 x",
        "token: !hunter2!x y",
        "token: @hunter2",
        "token: ${hunter2!}",
        "token: hunter2\ntoken: hunter2",
        "public: hunter2",
        "heartbeat_url: http://[hunter2]/",
        "heartbeat_url: http://u:hunter2/x@h/",
        "receivers: [{name: r, url: 'http://h/', secret: a,hunter2}]",
        "receivers: [{name: r, type: 'http://h/hunter2'}]",
        "receivers: [{name: r, url: 'http://h/', headers: {Authorization Bearer hunter2}}]",
    ],
)
def test_no_refusal_quotes_a_secret(refusal, written):
    assert "hunter2" not in refusal(top=written)


def doubling(entry):
    levels = (f"x-{n}: &a{n} {entry.replace('@', f'*a{n - 1}')}\n" for n in range(1, 60))
    return "x-0: &a0 {k: v}\n" + "".join(levels)


OVERSIZED = {
    "bytes": "#" * (limits.CONFIG_BYTES + 1),
    "brackets": "monitors: " + "[" * 400_000,
    "dashes": "- " * 400_000,
    "aliases": doubling("[@, @]"),
    "merges": doubling("{<<: [@, @]}"),
    "deep-aliases": "x-0: &a0 v\n"
    + "".join(f"x-{n}: &a{n} {'[' * 18}*a{n - 1}{']' * 18}\n" for n in range(1, 65))
    + "token: *a64",
    "values": "monitors: [" + "1," * 400_000 + "]",
    "long-alias": f"x-a: &a {'x' * 500_000}\nmonitors: [{{slice_by: [{'*a,' * 5_000}]}}]",
    "references": "token: " + "${file:references.yaml}" * 30_000,
}
CAPPED = """
import pathlib, resource, sys
from monitor.config.load import load_config
from monitor.errors import InputError
resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for path in sys.argv[1:]:
    try:
        load_config(pathlib.Path(path))
    except InputError as error:
        print("limit of" in str(error), len(str(error)) < 20_000)
"""


def test_oversized_configs_are_refused_under_a_cap_on_memory_and_time(tmp_path):
    for name, text in OVERSIZED.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    command = [sys.executable, "-c", CAPPED, *(tmp_path / f"{name}.yaml" for name in OVERSIZED)]
    assert subprocess.check_output(command, text=True).splitlines() == ["True True"] * len(
        OVERSIZED
    )


def test_damaged_configs_load_or_are_refused_and_never_crash(tmp_path, rounds=60):
    chance = random.Random(5)
    original = (Path(__file__).parents[2] / "config/fraud.yaml").read_text()
    words = original.replace("${", "http://h/").replace("URL}", "").split(" ")
    places = [index for index, word in enumerate(words) if word]
    junk = ["", "~", "[]", "{}", "[[]]", "{a: b}", "on", "-1", "1e999", "*a", "<<:", "\n", "\0"]
    outcomes = set()
    for _ in range(rounds):
        damaged = words.copy()
        for place in chance.sample(places, 2):
            ending = "\n" if words[place].endswith("\n") else ""
            damaged[place] = chance.choice([*junk, words[chance.choice(places)]]) + ending
        (tmp_path / "c.yaml").write_text(" ".join(damaged))
        try:
            load_config(tmp_path / "c.yaml")
            outcomes.add("loaded")
        except InputError as error:
            assert "has 0 faults" not in str(error)
            outcomes.add("refused")
    assert outcomes == {"loaded", "refused"}
