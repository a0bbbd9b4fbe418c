"""One module for each database. A subclass of `Dialect` in this folder is found by its schemes."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import Connection, Engine

from monitor.source.sql.dialects.base import Dialect

_LENIENT = "rocwatch_lenient"


def dialect_named(scheme: str) -> type[Dialect]:
    return _by_scheme().get(scheme, Dialect)


def dialect_of(database: Engine | Connection) -> Dialect:
    lenient = database.get_execution_options().get(_LENIENT, False)
    return dialect_named(database.dialect.name)(lenient)


def leniently(engine: Engine) -> Engine:
    """The same database, with a dialect that is `lenient`."""
    return engine.execution_options(**{_LENIENT: True})


@cache
def _by_scheme() -> dict[str, type[Dialect]]:
    modules = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]
    return {
        scheme: member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type) and issubclass(member, Dialect)
        for scheme in member.schemes
    }
