"""A config touches only its own monitors and receivers."""

import json
import shutil
from unittest.mock import patch

import pytest

from tests.promises.looks import drift_alerts, resolutions, told
from tests.receiver import MockReceiver
from tests.servers import wait_until
from tests.site import recent_monday, rocwatch


def run_file(site, name, *monitors, **settings):
    path = site.folder / name
    path.write_text(json.dumps(site.config | {"monitors": monitors} | settings))
    return rocwatch("run", "-c", path, "--as-of", site.as_of())


def on_host(name):
    return patch("socket.gethostname", return_value=name)


@pytest.fixture
def pair(site):
    """Two monitors that are firing."""
    site.config["monitors"].append(site.monitor | {"name": "churn"})
    site.add_weeks(4)
    site.add_week(0.55)
    return site


def test_second_config_neither_resolves_nor_sends_the_firsts_alerts(firing):
    alerts = drift_alerts(firing)
    with MockReceiver() as hook:
        receivers = [{"name": "oncall", "type": "webhook", "url": hook.url}]
        outcome = run_file(
            firing, "new.yaml", firing.monitor | {"name": "new"}, receivers=receivers
        )
    assert outcome.code == 0
    assert {each["labels"]["monitor"] for body in hook.bodies for each in body["alerts"]} == {"new"}
    assert drift_alerts(firing) == alerts
    assert len(firing.pages()) == 1


def test_copy_may_run_a_monitor_but_not_edit_or_remove_one(pair):
    pair.run()
    assert run_file(pair, "copy.yaml", pair.monitor).code == 0
    refused = run_file(pair, "copy.yaml", pair.monitor | {"bounds": {"roc_auc": "off"}})
    assert refused.code == 2
    assert "rocwatch.yaml" in refused.err
    for command in ("rebaseline", "recompute"):
        assert rocwatch(command, "-c", pair.folder / "copy.yaml").code == 2
    assert rocwatch("backtest", "-c", pair.folder / "copy.yaml", "--as-of", pair.as_of()).code == 0
    assert not resolutions(pair)


def test_monitor_moves_once_its_owner_has_removed_it(pair):
    pair.run()
    moved = pair.config["monitors"].pop() | {"slice_by": []}
    assert run_file(pair, "new.yaml", moved).code == 2
    pair.run()
    assert run_file(pair, "new.yaml", moved).code == 0
    assert json.loads(rocwatch("alerts", "-c", pair.folder / "new.yaml", "--format", "json").out)


def test_config_that_is_split_in_two_resolves_nothing(pair):
    pair.run()
    (pair.folder / "rocwatch.yaml").unlink()
    for monitor in pair.config["monitors"]:
        edited = monitor | {"measures": {"calibration": True}}
        assert run_file(pair, f"{monitor['name']}.yaml", edited).code == 0
    assert not resolutions(pair)
    assert len(pair.pages()) == 2


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_moved_folder_carries_on_with_its_baseline_file(site, store, request):
    if store == "postgres":
        site.config["store"] = request.getfixturevalue("postgres_url")
    site.folder = site.folder / "before"
    site.folder.mkdir()
    (site.folder / "validation.csv").write_text(
        "score,label\n" + "0.1,0\n0.3,1\n0.4,0\n0.8,1\n0.9,1\n" * 200
    )
    site.monitor |= {"baseline": {"file": "validation.csv"}, "slice_by": []}
    site.add_week(0.55)
    site.run()
    alerts = drift_alerts(site)
    site.folder = shutil.move(site.folder, site.folder.with_name("after"))
    site.run(days=1)
    assert alerts and drift_alerts(site) == alerts
    assert len(site.pages()) == 1


def test_same_path_on_two_hosts_is_two_configs(pair, postgres_url):
    pair.config["store"] = postgres_url
    for monitor in pair.config["monitors"] * 2:
        with on_host(monitor["name"]):
            assert run_file(pair, "deployed.yaml", monitor).code == 0
    assert not resolutions(pair)


def test_new_container_is_the_same_config_if_it_shares_a_monitor(pair, postgres_url):
    pair.config["store"] = postgres_url
    with on_host("old-pod"):
        pair.run()
    with on_host("new-pod"):
        assert run_file(pair, "rocwatch.yaml", pair.monitor | {"slice_by": []}).code == 0
    assert ("roc_auc", "monitor removed") in resolutions(pair)
    assert told(pair, "resolved")


def test_config_on_another_host_is_not_taken_for_gone(pair, postgres_url):
    pair.config["store"] = postgres_url
    with on_host("production"):
        pair.run()
    (pair.folder / "rocwatch.yaml").unlink()
    with on_host("laptop"):
        assert run_file(pair, "trial.yaml", pair.monitor).code == 0
        assert run_file(pair, "trial.yaml", pair.monitor | {"bounds": {"roc_auc": "off"}}).code == 2
    assert not resolutions(pair)


def test_two_daemons_with_their_own_monitors_both_lead(site):
    site.start = recent_monday(5)
    site.add_weeks(4)
    site.add_week(0.55)
    with site.serving() as first:
        site.config["monitors"] = [site.monitor | {"name": "churn"}]
        with site.serving():
            wait_until(lambda: len(site.pages()) == 2)
            # The file has dropped the monitor, but its daemon has not been told.
            first.path.write_text(json.dumps(site.config))
            assert rocwatch("run", "-c", first.path).code == 0
    site.config["monitors"].append(site.monitor)
    assert {each["monitor"] for each in site.json("alerts")} == {"fraud", "churn"}
    assert not resolutions(site)
