"""The systemd unit's commands, without systemd."""

import json
import re
import shlex
from pathlib import Path

from tests.deploy.service import SCRIPTS, Service, monitor_of, shell, write_weeks
from tests.servers import wait_until

UNIT = (Path(__file__).parents[2] / "deploy/systemd/rocwatch.service").read_text()
SETTINGS = dict(re.findall(r"^(\w+)=(.*)", UNIT, re.MULTILINE))


class Unit(Service):
    def reload(self):
        shell(SETTINGS["ExecReload"], self.folder, MAINPID=str(self._processes[0].pid))

    def _commands(self):
        command = SETTINGS["ExecStart"].replace("/opt/rocwatch/bin", str(SCRIPTS))
        return [shlex.split(command.replace("/etc/rocwatch", str(self._config.parent)))]


def test_the_units_commands_start_rocwatch_and_reload_its_config(tmp_path):
    source, path = f"sqlite:///{tmp_path}/predictions.db", tmp_path / "rocwatch.yaml"
    write_weeks(source, [False])
    unit = Unit(path)
    config = {"listen": f"127.0.0.1:{unit.port}", "monitors": [monitor_of(source)]}
    path.write_text(json.dumps(config))

    with unit:
        assert unit.get("/metrics").status == 200
        path.write_text(json.dumps(config | {"token": "a-token-from-now-on"}))
        unit.reload()

        wait_until(lambda: unit.get("/metrics").status == 401)
