"""Keeps the config's secrets out of all text that leaves the process.

Text that a library or a server wrote goes through `scrub`, which also finds parts of a secret.
rocwatch's own sentences go through `scrub_own`, which leaves names that only resemble one.
"""

import html
import json
import re
import threading
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from typing import NamedTuple
from urllib.parse import quote, quote_plus, unquote, unquote_plus, urlsplit

MASK = "***"
# Masking anything shorter would garble messages, and so reveal the secret by its gaps.
_SHORTEST = 4
_SHORTEST_PART = 6
# For the same reason, a part stays if any message might hold it: a short word, or a number.
_ORDINARY = re.compile(r"[\W_]?(?:[A-Za-z]?[a-z]{0,11}|[0-9]{1,6})[\W_]?")
_PASSWORD = re.compile(r"^([\w+]+://[^:/]*:)(.*)@", re.DOTALL)
_SECRET_VALUE = re.compile(
    r"([?&;][\w.-]{0,40}(?:pass|pwd|secret|token|key|sig|credentials|odbc_connect)[\w.-]{0,40}=)([^&]*)",
    re.I,
)
# What follows an & and is no option can only be the rest of a secret, and so is all before it.
_UP_TO_LAST_STRAY = re.compile(r".*&(?![\w.-]+=[^&])[^&]*", re.DOTALL)
# Python's codecs quote the character at fault, and say where in the secret it is.
_CODEC_DETAIL = re.compile(r"(?<=codec can't (?:en|de)code ).{1,30} in position [\d-]+")


class _Secret(NamedTuple):
    text: str
    whole: bool = True
    """Whether to look for all of it, in any text."""
    parts: bool = True
    """Whether to look for any part of it, in what others wrote."""


_secrets: frozenset[_Secret] = frozenset()
_remembering = threading.Lock()


def remember(secret: str) -> None:
    """Mask this text, however it is spelt, in everything that is scrubbed from now on."""
    _add(_Secret(secret))
    # A server that turns down `Bearer TOKEN` quotes only the token.
    if credentials := re.fullmatch(r"([A-Za-z]+) +(\S+)", secret):
        _add(_Secret(credentials[2], whole=not _ORDINARY.fullmatch(credentials[2])))
        if credentials[1].lower() == "basic":
            with suppress(ValueError):
                _add(_Secret(b64decode(credentials[2]).decode().partition(":")[2]))


def database_secrets(url: str) -> list[str]:
    """The password and the secret parameters of a database URL."""
    return [url[start:end] for start, end in _secret_spans(url) if start < end]


def masked_database_url(url: str) -> str:
    """The URL as it may be shown, however short its secrets are."""
    return _masked(url, _secret_spans(url))


def _secret_spans(url: str) -> Iterator[tuple[int, int]]:
    parameters = [match.span(2) for match in _SECRET_VALUE.finditer(url)]
    yield from parameters
    if parameters and (stray := _UP_TO_LAST_STRAY.match(url, parameters[0][0])):
        yield stray.span()
    if password := _PASSWORD.search(url):
        yield password.span(2)


def remember_database_url(url: str) -> None:
    """Mask the password and secret parameters. The host and database stay, to name a cause."""
    _remember_credentials(url)
    # An unescaped & ends a secret parameter early, and drivers quote the rest as an unknown option.
    if first := _SECRET_VALUE.search(url):
        for name in re.findall(r"&([^&=]+)", url[first.end() :]):
            _add(_Secret(name, whole=False))
            # libpq quotes a name only as far as its first space.
            for quoted in (name, *unquote_plus(name).split()):
                _add(_Secret(f'"{quoted}"', parts=False))
                _add(_Secret(f"'{quoted}'", parts=False))


def remember_http_url(url: str) -> None:
    """Mask the whole URL and its parts: a webhook's path is its password."""
    parts = urlsplit(url)
    _add(_Secret(url, parts=False))
    # A short path, such as /alerts, may be a common word.
    _add(_Secret(parts.path, whole=len(parts.path) >= 16))
    # A user name with no password is a token.
    for secret in (parts.query, parts.password or parts.username):
        remember(secret or "")
    _remember_credentials(url)


def scrub(text: str) -> str:
    """What a library or a server wrote, with every secret and every part of one masked."""
    text = _CODEC_DETAIL.sub("a character", text)
    folded = _fold(text)
    wholes = _occurrences(folded, map(_fold, _wholes(_secrets)))
    return _masked(text, [*wholes, *_parts_in(text, folded)])


def scrub_own(text: str) -> str:
    """What rocwatch wrote, with every whole secret masked."""
    return _masked(text, _occurrences(text, _wholes(_secrets)))


def _remember_credentials(url: str) -> None:
    for secret in database_secrets(url):
        # An unescaped @ ends a secret early, and drivers then quote the rest as a host name.
        for piece in {secret, *secret.split("@")}:
            remember(piece)


def _add(secret: _Secret) -> None:
    global _secrets
    with _remembering:
        _secrets |= {secret}


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


_ESCAPES: tuple[Callable[[str], str], ...] = (
    str,
    lambda text: repr(text)[1:-1],
    lambda text: repr(f'{text}"')[1:-2],
    lambda text: ascii(text)[1:-1],
    lambda text: repr(_utf8(text))[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1].replace("/", r"\/"),
    lambda text: quote(_utf8(text), safe=""),
    lambda text: quote_plus(_utf8(text)),
    html.escape,
    lambda text: text.replace("'", "''"),
    lambda text: _utf8(text).decode("latin-1"),
    lambda text: " ".join(text.split()),
)


@cache
def _spellings(secret: str) -> set[str]:
    spellings = {secret, unquote(secret), unquote_plus(secret)}
    spellings = {text for text in spellings if len(text) >= _SHORTEST}
    encoded = {code for text in spellings for code in _encodings(_utf8(text))}
    # Twice, as when an exception's repr quotes a reply that is JSON.
    for _ in range(2):
        spellings = {escape(text) for text in spellings for escape in _ESCAPES}
    return {text for text in spellings | encoded if len(text) >= _SHORTEST}


def _encodings(secret: bytes) -> Iterator[str]:
    yield secret.hex()
    # Base64 works in threes, so what comes before the secret decides how it reads.
    for start in range(3):
        end = len(secret) - (len(secret) - start) % 3
        yield b64encode(secret[start:end]).decode()


@lru_cache(1)
def _wholes(secrets: frozenset[_Secret]) -> set[str]:
    return {text for each in secrets if each.whole for text in _spellings(each.text)}


@lru_cache(1)
def _parts(secrets: frozenset[_Secret]) -> set[str]:
    spellings = {_fold(text) for each in secrets if each.parts for text in _spellings(each.text)}
    return {part for text in spellings for _, part in _windows(text)}


def _fold(text: str) -> str:
    """In lower case, as a host name is quoted, and of the same length."""
    return text.replace("İ", "i").replace("Σ", "σ").lower()  # noqa: RUF001


def _windows(text: str) -> Iterator[tuple[int, str]]:
    return ((at, text[at : at + _SHORTEST_PART]) for at in range(len(text) - _SHORTEST_PART + 1))


def _occurrences(text: str, wanted: Iterable[str]) -> Iterator[tuple[int, int]]:
    for each in wanted:
        at = -1
        while (at := text.find(each, at + 1)) >= 0:
            yield at, at + len(each)


def _parts_in(text: str, folded: str) -> Iterator[tuple[int, int]]:
    known = _parts(_secrets)
    found = ((at, at + len(part)) for at, part in _windows(folded) if part in known)
    return (span for span in _joined(found) if not _ORDINARY.fullmatch(text, *span))


def _joined(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _masked(text: str, spans: Iterable[tuple[int, int]]) -> str:
    edges = [0, *(edge for span in _joined(spans) for edge in span), len(text)]
    return MASK.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
