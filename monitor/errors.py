"""Faults that are shown to the user as a message, never as a traceback."""


class RocwatchError(Exception):
    """The work failed. The message names the cause and holds no secret."""

    exit_code = 1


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
