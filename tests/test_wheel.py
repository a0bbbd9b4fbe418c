"""The wheel builds from what reaches the image, and works with nothing from the checkout."""

import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import urllib3
from docker.utils.build import exclude_paths

ROOT = Path(__file__).parents[1]


def copy_for_image(checkout, image):
    """Follows .dockerignore and the Dockerfile's COPY lines. Returns the folder that pip builds."""
    dockerfile = (ROOT / "deploy/Dockerfile").read_text()
    lines = (ROOT / ".dockerignore").read_text().splitlines()
    context = exclude_paths(str(checkout), [line for line in lines if not line.startswith("#")])
    for source, target in re.findall(r"^COPY (?!--from)(\S+) /(\S+)$", dockerfile, re.MULTILINE):
        for path in map(Path, context):
            if path.is_relative_to(source) and (checkout / path).is_file():
                copy = image / target / path.relative_to(source)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(checkout / path, copy)
    return image / re.search(r'pip install .*"/(\w+)', dockerfile)[1]


def test_no_local_config_secret_or_store_reaches_the_image(tmp_path):
    local = ("rocwatch.yaml", "rocwatch.db", ".env", "token", "deploy/kubernetes/store-url")
    for name in (*local, "pyproject.toml"):
        path = tmp_path / "checkout" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    copied = copy_for_image(tmp_path / "checkout", tmp_path / "image")

    assert [path.name for path in copied.rglob("*")] == ["pyproject.toml"]


@pytest.mark.slow
def test_demo_from_a_wheel_pages_for_the_small_channel_and_serves_its_pages(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=copy_for_image(ROOT, tmp_path / "image"),
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    # Without the site module, the editable install's path to the checkout is not followed.
    path = os.pathsep.join([str(tmp_path / "installed"), sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", "-m", "monitor", "demo"]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        text=True,
    ) as demo:
        try:
            printed = ""
            while not (address := re.search(r"Open (http://[^/]+)(\S+)", printed)):
                printed += (line := demo.stdout.readline())
                assert line, printed
            for page in (address[2], "/runbook"):
                assert urllib3.request("GET", address[1] + page).status == 200
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
    assert re.search(r"FIRING\] message_length is NULL .*, all in app_version=5.2.0", printed)
    assert "The labels confirm an earlier alert" in printed
    assert "[FIRING] ROC-AUC in channel=chat fell" in printed
    assert re.search(r" overall .* ok\n", printed)
