"""Reads the URL of a source or of the store. No error quotes it."""

import re

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from monitor import redact
from monitor.errors import InputError

_ADVICE = "Write it as postgresql://user:password@host/database, with an @ in a password as %40."
_AFTER_PASSWORD = re.compile(r"[\w+]+://[^:/]*:[^@]*@(.*)", re.DOTALL)
_PARAMETER = re.compile(r"[?&][\w.-]+=[^&]*")
# SQLAlchemy reads all before such an @ as the user and password.
_AT_IN_PARAMETER = re.compile(
    r"[\w+]+://(?:[^:/?]*\?[^:/=]*=[^:/]*|[^:/]*:\d+/[^?@]*\?[^@=]*=[^@]*)@"
)


def parse_url(url: str, key: str) -> URL:
    """`key` is what a message calls it."""
    url = url.strip()
    redact.remember_database_url(url)
    # An unescaped @ leaves the rest of the password in the host, which is looked up and shown.
    if (rest := _AFTER_PASSWORD.match(url)) and "@" in _PARAMETER.sub("", rest[1]):
        raise InputError(f"{key} has more than one @. {_ADVICE}")
    if _AT_IN_PARAMETER.match(url):
        raise InputError(
            f"{key} has an @ after its ?. In a password, write @ as %40, / as %2F and ? as %3F."
        )
    # libpq stops reading at one, and would take its defaults for the rest, such as the port.
    if "%00" in url or "\0" in url:
        raise InputError(f"{key} holds a NUL character, which no database takes.")
    try:
        return make_url(url)
    except (ArgumentError, ValueError):
        raise InputError(f"{key} is not a database URL. {_ADVICE}") from None
