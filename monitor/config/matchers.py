"""`key=value` matchers, as typed on a command line."""

from collections.abc import Sequence

from monitor.domain.slices import unspell
from monitor.errors import InputError


def parse_matchers(texts: Sequence[str]) -> dict[str, str | None]:
    """Each key with its value. A key ends at the first `=`; `(null)` and `(empty)` are read."""
    matchers: dict[str, str | None] = {}
    for text in texts:
        key, equals, spelt = text.partition("=")
        if not (key and equals):
            raise InputError(f"{text!r} is not a matcher. Write key=value, such as channel=chat.")
        if key.endswith("!") or key != key.strip():
            raise InputError(f"{text!r}: a matcher is key=value, with no ! or space beside the =.")
        if not spelt:
            raise InputError(f"{text!r} has no value. Write {key}=(empty) or {key}=(null).")
        if matchers.setdefault(key, unspell(spelt)) != unspell(spelt):
            raise InputError(f"{key} is given two values, so nothing could match. Keep one.")
    return matchers
