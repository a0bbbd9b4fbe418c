"""The rule by which a written name finds its column, in a table, a frame or a file."""

import re
import unicodedata
from collections.abc import Sequence

from monitor.errors import InputError
from monitor.source.values import listed


def matches(name: str, names: Sequence[str]) -> list[int]:
    """The positions of the closest names: exact, else in another case, else spaced otherwise."""
    for simplify in (str, str.casefold, _plain):
        wanted = simplify(name)
        if found := [position for position, real in enumerate(names) if simplify(real) == wanted]:
            return found
    return []


def find_column(name: str, key: str, names: Sequence[str]) -> str:
    """The one column that the setting `key` names."""
    found = matches(name, names)
    if len(found) == 1:
        return names[found[0]]
    fault = "more than one column is" if found else "no column is"
    raise InputError(f"{key}: {fault} named {name!r}. The columns are {listed(names, 60)}.")


def _plain(name: str) -> str:
    """The same text for `Sales Channel`, ` sales_channel` and `SalesChannel`."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
