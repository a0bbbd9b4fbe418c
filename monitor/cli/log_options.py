"""The options that steer the logs."""

from enum import StrEnum
from typing import Annotated

import typer


class LogFormat(StrEnum):
    text = "text"
    json = "json"


class LogLevel(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"
    error = "error"


LogFormatOption = Annotated[
    LogFormat,
    typer.Option(envvar="ROCWATCH_LOG_FORMAT", case_sensitive=False, help="How to write logs."),
]


LogLevelOption = Annotated[
    LogLevel,
    typer.Option(envvar="ROCWATCH_LOG_LEVEL", case_sensitive=False, help="The least to log."),
]
