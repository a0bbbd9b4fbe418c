"""A module for each type of receiver, named as the config names the type.

Each holds a subclass of `Notifier`, which it gives as `NOTIFIER`.
"""

from importlib import import_module

from monitor.config.model import Config
from monitor.config.receivers import Receiver
from monitor.notify.notifier import Notifier


def notifier_for(config: Config, receiver: Receiver) -> Notifier:
    notifier: type[Notifier] = import_module(f"{__name__}.{receiver.type}").NOTIFIER
    return notifier(config, receiver)
