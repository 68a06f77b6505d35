"""Which download faults may pass, how long to wait for that, and what to say when they last."""

from __future__ import annotations

import contextlib
import email.utils
import errno
import http.client
import re
import socket
import ssl
import time
import urllib.error
import zlib
from typing import Sequence

from fxstack._proxy import WRITE_HTTP
from fxstack._transport import NO_TLS

FAULTS = (OSError, EOFError, zlib.error, http.client.HTTPException)
CHECK_NETWORK = (
    "Check the address and the controller's network, or set fxstack_proxy (outside a playbook, "
    "https_proxy and http_proxy)."
)
LONGEST_WAIT = 60.0  # seconds, whatever Retry-After asks for
_UNANSWERED_RETRIES = 2  # a wrong address or a closed firewall should be reported soon
_PASSING = (
    ConnectionError,
    TimeoutError,
    socket.timeout,  # no TimeoutError before Python 3.10
    EOFError,
    ssl.SSLEOFError,
    ssl.SSLZeroReturnError,
    http.client.IncompleteRead,
)
_ROUTE_LOST = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTUNREACH, socket.EAI_AGAIN)


class Backoff:
    """The waits of one download."""

    def __init__(self, pauses: Sequence[float]) -> None:
        self._pauses, self._used, self._answered = pauses, 0, False

    def answered(self) -> None:
        self._answered = True

    def advanced(self) -> None:
        """More of the file has come than ever before, so earlier faults no longer count."""
        self._used = 0

    def wait_after(self, error: Exception) -> bool:
        """Whether to try again."""
        self._answered |= isinstance(error, urllib.error.HTTPError)
        pauses = self._pauses if self._answered else self._pauses[:_UNANSWERED_RETRIES]
        if self._used >= len(pauses) or not may_pass(error):
            return False
        time.sleep(max(pauses[self._used], min(_retry_after(error), LONGEST_WAIT)))
        self._used += 1
        return True


def may_pass(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        return error.code in (408, 429) or (error.code >= 500 and error.code != 501)
    cause = error.reason if isinstance(error, urllib.error.URLError) else error
    return (
        isinstance(cause, _PASSING)
        or getattr(cause, "errno", None) in _ROUTE_LOST
        or bool(re.search("Tunnel connection failed: 50[234]|UNEXPECTED_EOF", str(cause)))
    )


def _retry_after(error: Exception) -> float:
    value = error.headers.get("Retry-After", "").strip() if isinstance(error, urllib.error.HTTPError) else ""
    if value.isdecimal():
        return float(value)
    with contextlib.suppress(ValueError, OverflowError):
        date = email.utils.parsedate_tz(value)
        if date:
            return email.utils.mktime_tz(date) - time.time()
    return 0


def fix(cause: str, url: str) -> str:
    """What to do about a fault of ours or of git's."""
    if NO_TLS in cause:
        return WRITE_HTTP
    if "HTTP Error 401" in cause:
        return (
            "The server wants a login, and got none or a wrong one. Give it in the address, as "
            "USER:PASSWORD@HOST, or for a package index in ~/.netrc."
        )
    if re.search("could not read (Username|Password)|Authentication failed", cause):
        return "The server wants a login, and got none or a wrong one. Give it to git's credential helper."
    if re.search("(?i)CERTIFICATE_REQUIRED|certificate.required", cause):
        return "The server wants a client certificate. For a package index, set pip's client-cert."
    if re.search(r"Proxy Authentication|(connection failed:|Error|response|code|error:) 407", cause):
        return "Check the user and password in fxstack_proxy (outside a playbook, in https_proxy)."
    if re.search("Tunnel connection failed: 40", cause):
        return (
            "Check the user and password in fxstack_proxy (outside a playbook, in https_proxy), "
            "and that the proxy allows this host and port."
        )
    if re.search("CERTIFICATE_VERIFY_FAILED|certificate (verification|problem)", cause):
        return (
            "If a proxy or the server uses a private CA, set fxstack_proxy.ca_file (outside a playbook, "
            "SSL_CERT_FILE)."
        )
    if "No space left" in cause or "quota" in cause:
        return "Free space on the controller, or move its cache (fxstack_cache_dir in a playbook)."
    return "Replace that file." if url.startswith("file:") else CHECK_NETWORK
