"""Faults that are shown to the user as a message, never as a traceback."""

from monitor.redact import scrub, scrub_own


class RocwatchError(Exception):
    """The work failed. The message names the cause and holds no secret."""

    exit_code = 1

    def __str__(self) -> str:
        return scrub_own(super().__str__())


class InputError(RocwatchError):
    """The usage, config or data is wrong, so trying again will not help until it is mended."""

    exit_code = 2


class SourceUnavailable(RocwatchError):
    """The source database could not be reached, or did not answer in time."""


class StoreUnavailable(RocwatchError):
    """The store could not be read or written."""


class LeaseLost(RocwatchError):
    """Another process took over the work, so this one may not commit."""


class EditRefused(InputError):
    """Following an edit of the config would lose the baseline."""


class NotOwned(InputError):
    """In this store, the monitor belongs to another config."""


def describe(error: BaseException) -> str:
    """Any exception as text that may be shown, stored or sent.

    It never uses `repr`, which lists arguments that the message leaves out.
    """
    if isinstance(error, RocwatchError):
        return str(error)
    return scrub(str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}")
