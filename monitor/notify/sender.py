"""The one place that does HTTP. No URL, header or key leaves it in a log or an error."""

import json
import logging
import ssl
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException, responses
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from monitor.config.receivers import Receiver
from monitor.redact import MASK, scrub
from monitor.threads import in_background

# urllib3 logs each request's path, and a webhook's path is its password.
logging.getLogger("urllib3").setLevel(logging.CRITICAL + 1)

_PASSING_STATUSES = (408, 425, 429)
# A gateway answers with these while the receiver behind it is being deployed or mended.
_MENDABLE_STATUSES = (401, 403, 404)
_LONGEST_RETRY_AFTER_SECONDS = 3_600
_STRAGGLER_SECONDS = 2.0


@dataclass(frozen=True)
class Failure:
    reason: str
    permanent: bool = False
    """The receiver refused this request, so repeating it unchanged will not help."""
    retry_after_seconds: float | None = None
    """When to try again, where the answer gives a reason to choose."""


@dataclass(frozen=True, repr=False)
class Request:
    url: str
    body: bytes
    headers: Mapping[str, str]
    explains_refusals: bool = False
    """The server says why in a few words. Others may echo the request, secrets and all."""


def encode(body: Any) -> bytes:
    return json.dumps(body, separators=(",", ":"), allow_nan=False).encode()


def post(receiver: Receiver, requests: Sequence[Request]) -> list[Failure | None]:
    """Send them side by side. For each, None if it was accepted.

    It ends within the receiver's timeout, and soon after the first is accepted.
    """
    timeout = receiver.timeout.total_seconds()
    deadline = time.monotonic() + timeout
    # Socket timeouts bound neither a name lookup nor a dripping answer, so threads are used.
    outcomes = [in_background("request", partial(_attempt, receiver, each)) for each in requests]
    pending = set(outcomes)
    while pending and (left := deadline - time.monotonic()) > 0:
        done, pending = wait(pending, left, FIRST_COMPLETED)
        if any(outcome.result() is None for outcome in done):
            deadline = min(deadline, time.monotonic() + _STRAGGLER_SECONDS)
    return [Failure("no answer in time") if each in pending else each.result() for each in outcomes]


def _attempt(receiver: Receiver, request: Request) -> Failure | None:
    try:
        return _exchange(receiver, request)
    except Exception as error:
        # Whatever it is, its text may quote the URL, so it must not reach a traceback.
        return Failure(_network_cause(error))


def _exchange(receiver: Receiver, request: Request) -> Failure | None:
    url = urllib3.util.parse_url(request.url)
    headers = urllib3.HTTPHeaderDict({"Content-Type": "application/json", "User-Agent": "rocwatch"})
    headers.update(_credentials(url, "basic_auth"))
    headers.update({name: value.get_secret_value() for name, value in receiver.headers.items()})
    headers.update(request.headers)
    with _pool(url) as pool:
        response = pool.request(
            "POST",
            url._replace(auth=None, fragment=None).url,
            body=request.body,
            headers=headers,
            timeout=receiver.timeout.total_seconds(),
            retries=False,
            redirect=False,
            preload_content=False,
        )
        with response:
            return None if 200 <= response.status < 300 else _failure(request, response)


def _pool(url: urllib3.util.Url) -> urllib3.PoolManager:
    address = getproxies().get(url.scheme or "")
    if not address or proxy_bypass(url.netloc or ""):
        return urllib3.PoolManager()
    proxy = urllib3.util.parse_url(address if "://" in address else f"http://{address}")
    return urllib3.ProxyManager(proxy.url, proxy_headers=_credentials(proxy, "proxy_basic_auth"))


def _credentials(url: urllib3.util.Url, kind: str) -> dict[str, str]:
    if not url.auth:
        return {}
    user, _, password = url.auth.partition(":")
    # urllib3 writes the header's text as Latin-1, so this passes the URL's bytes on as they are.
    pair: dict[str, Any] = {kind: unquote(f"{user}:{password}", "latin-1")}
    return urllib3.make_headers(**pair)


def _failure(request: Request, response: urllib3.BaseHTTPResponse) -> Failure:
    status = response.status
    reason = f"HTTP {status} {responses.get(status, '')}".rstrip()
    if 300 <= status < 400:
        reason += "; redirects are not followed, so give the final URL"
    elif request.explains_refusals and (explanation := _explanation(request, response)):
        reason += f": {explanation}"
    if status in _MENDABLE_STATUSES:
        return Failure(reason, permanent=True, retry_after_seconds=_LONGEST_RETRY_AFTER_SECONDS)
    if status < 500 and status not in _PASSING_STATUSES:
        return Failure(reason, permanent=True)
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        if seconds := urllib3.Retry().get_retry_after(response):
            return Failure(reason, retry_after_seconds=min(seconds, _LONGEST_RETRY_AFTER_SECONDS))
    return Failure(reason)


def _explanation(request: Request, response: urllib3.BaseHTTPResponse) -> str:
    try:
        text = scrub(response.read(4_096).decode(errors="replace"))
    except urllib3.exceptions.HTTPError:
        return ""
    if len(path := urlsplit(request.url).path) > 1:
        text = text.replace(path, MASK)
    return " ".join("".join(char if char.isprintable() else " " for char in text).split())[:200]


def _network_cause(error: BaseException) -> str:
    """The deepest cause, in the system's own words, which name no host."""
    through_proxy = isinstance(error, urllib3.exceptions.ProxyError)
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    if isinstance(error, TimeoutError):
        cause = "no answer in time"
    elif isinstance(error, ssl.SSLCertVerificationError):
        # A mismatch goes on to quote the host.
        cause = f"the certificate is not trusted: {error.verify_message.partition(',')[0]}"
    elif isinstance(error, HTTPException):
        cause = "the connection gave no valid answer"
    elif isinstance(error, OSError) and error.strerror:
        cause = error.strerror
    else:
        cause = f"the request failed ({type(error).__name__})"
    return f"through the proxy: {cause}" if through_proxy else cause
