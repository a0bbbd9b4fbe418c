"""The manual's commands for Kubernetes, put to a real API server."""

import json
import shutil
from pathlib import Path

import pytest

from tests.deploy.kubernetes import CHART, EVERY_VALUE, KUSTOMIZATION, MONITORS, ApiServer, by_kind

pytestmark = pytest.mark.kubernetes

KINDS = "deployment,service,poddisruptionbudget,configmap,servicemonitor,prometheusrule"
STRICT = "--validate=strict", "--warnings-as-errors"


@pytest.fixture(scope="module")
def server():
    with ApiServer() as server:
        crds = Path(__file__).with_name("crds.yaml")
        server.client.kubectl("apply", "-f", crds)
        server.client.kubectl("wait", "--for=condition=Established", "-f", crds)
        yield server


@pytest.fixture
def client(server, request):
    """In a new namespace, which warns of a pod that is short of the strictest security standard."""
    client, name = server.client, f"test-{abs(hash(request.node.name))}"
    client.kubectl("create", "namespace", name)
    client.kubectl("label", "namespace", name, "pod-security.kubernetes.io/warn=restricted")
    client.kubectl("config", "set-context", "--current", f"--namespace={name}")
    return client


def stored(client):
    items = json.loads(client.kubectl("get", KINDS, "--output=json"))["items"]
    return {item["kind"]: item for item in items}


def config_of_the_pods(client):
    volumes = stored(client)["Deployment"]["spec"]["template"]["spec"]["volumes"]
    [name] = [each["configMap"]["name"] for each in volumes if each["name"] == "config"]
    return by_kind(client.kubectl("get", "configmap", name, "-oyaml"))["ConfigMap"]["data"]


def test_the_chart_with_every_value_set_is_accepted_without_a_warning(client):
    client.kubectl("apply", *STRICT, "-f-", input=client.helm("template", CHART, **EVERY_VALUE))

    assert {kind.lower() for kind in stored(client)} == set(KINDS.split(","))


def test_a_release_installs_rolls_its_pods_for_a_new_config_and_uninstalls(client):
    upgrade = "upgrade", "--install", "rocwatch", CHART
    client.helm(*upgrade, config=MONITORS)
    first = stored(client)["Deployment"]["spec"]["template"]

    client.helm(*upgrade, **EVERY_VALUE)
    client.helm(*upgrade, config=MONITORS)
    assert stored(client)["Deployment"]["spec"]["template"] == first

    client.helm(*upgrade, config=MONITORS.replace("complaints", "fraud"))
    assert stored(client)["Deployment"]["spec"]["template"] != first
    assert "name: fraud" in config_of_the_pods(client)["rocwatch.yaml"]

    client.run("helm", "uninstall", "rocwatch")
    assert stored(client) == {}


def test_the_kustomization_applies_and_rolls_its_pods_for_a_new_config(client, tmp_path):
    folder = shutil.copytree(KUSTOMIZATION, tmp_path / "kubernetes")
    client.kubectl("apply", *STRICT, "-k", folder)
    first = stored(client)["Deployment"]["spec"]["template"]

    config = folder / "rocwatch.yaml"
    config.write_text(config.read_text().replace("complaints", "fraud"))
    client.kubectl("apply", *STRICT, "-k", folder)

    assert stored(client)["Deployment"]["spec"]["template"] != first
    assert config_of_the_pods(client) == {"rocwatch.yaml": config.read_text()}
