"""A fault in a config: where it is, and how to mend it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

KeyPath = tuple[str | int, ...]
UNNAMED = "[key]"
"""A step in pydantic's location of an error that a fault's path leaves out."""


@dataclass(frozen=True)
class Fault:
    path: KeyPath
    message: str

    def __str__(self) -> str:
        steps = (f"[{key}]" if isinstance(key, int) else f".{shown(key)}" for key in self.path)
        return f"{''.join(steps).removeprefix('.') or 'the config'}: {self.message}"


def shown(key: str) -> str:
    """The key, if it looks like one. A missing space or quote can turn a URL into a key."""
    return key if re.fullmatch(r"[\w .-]{1,60}(:[\d.]{1,12})?", key) else "<key>"


def nearest(word: str, valid: Iterable[str]) -> str | None:
    """The valid word that this one is most likely a slip for."""
    by_lower_case = {name.lower(): name for name in valid}
    matches = get_close_matches(word[:100].lower(), by_lower_case, n=1, cutoff=0.7)
    return by_lower_case[matches[0]] if matches else None


def choices(word: str, valid: Iterable[str]) -> str:
    """What to write in place of a wrong word. The word is not repeated: it may be a secret."""
    names = list(valid)
    guess = nearest(word, names)
    return (f"did you mean {guess}? " if guess else "") + f"Choose from: {', '.join(names)}"
