"""The servers that only the marked tests need."""

import os
import signal
import socket
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.servers import MariaDB, Server, require


class MySQL(MariaDB):
    """Install it with `micromamba create -y -p .tools/mysql -c conda-forge 'mysql-server=8.*'`."""

    start_seconds = 180

    def _prepare(self):
        self._program = require(Path(__file__).parents[1].absolute() / ".tools/mysql/bin/mysqld")
        self._options = [
            "--no-defaults",
            *(["--user=root"] if os.geteuid() == 0 else []),
            f"--datadir={self.folder / 'data'}",
            f"--tmpdir={self.folder}",
            "--innodb-flush-log-at-trx-commit=0",
            "--innodb-doublewrite=OFF",
            "--skip-log-bin",
        ]
        self._run([self._program, *self._options, "--initialize-insecure"])

    def _commands(self):
        return [[self._program, *self._options, *self._listening(), "--mysqlx=OFF"]]


class ClickHouse(Server):
    """The real engine behind tests/clickhouse_front.py, on a host whose zone is not UTC."""

    stop_signal = signal.SIGKILL

    def url(self, database="default"):
        return f"clickhouse://default@127.0.0.1:{self.port}/{database}"

    def _prepare(self):
        if not find_spec("chdb"):
            require("chdb")
        self._process_options = {"env": os.environ | {"TZ": "Asia/Kolkata"}}

    def _commands(self):
        return [
            [sys.executable, "-P", Path(__file__).with_name("clickhouse_front.py"), str(self.port)]
        ]

    def _connect(self):
        from clickhouse_connect import dbapi

        # The driver logs a warning each time that it finds the port still closed.
        socket.create_connection(("127.0.0.1", self.port)).close()
        return dbapi.connect(host="127.0.0.1", port=self.port)
