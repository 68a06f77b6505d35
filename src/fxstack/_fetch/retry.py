"""Which download errors are transient, how long to wait after one, and what to say when they last.

curl's own --retry starts a file again, and on EL8 does not cover a dropped connection.
"""

from __future__ import annotations

import contextlib
import email.utils
import re
import time
from typing import Sequence

from fxstack._fetch.transport import RequestError

CHECK_NETWORK = (
    "Check the address and the controller's network, or set fxstack_proxy (outside a playbook, "
    "https_proxy and http_proxy)."
)
LONGEST_WAIT = 60.0  # seconds, whatever Retry-After asks for
_UNANSWERED_RETRIES = 2  # a wrong address or a closed firewall should be reported soon
PARTIAL_FILE, TLS_FAILED, TIMED_OUT = 18, 35, 28  # curl's exit statuses
# And those for no such host or proxy, no connection, an empty reply, a failed send or receive, and HTTP/2.
_TRANSIENT = (PARTIAL_FILE, TLS_FAILED, TIMED_OUT, 5, 6, 7, 52, 55, 56, 16, 92)


class Backoff:
    """The waits of one download."""

    def __init__(self, pauses: Sequence[float]) -> None:
        self._pauses, self._used, self._answered = pauses, 0, False

    def answered(self) -> None:
        self._answered = True

    def advanced(self) -> None:
        """More of the file has come than ever before, so earlier errors no longer count."""
        self._used = 0

    def wait_after(self, error: RequestError) -> bool:
        """Whether to try again."""
        self._answered |= bool(error.status)
        pauses = self._pauses if self._answered else self._pauses[:_UNANSWERED_RETRIES]
        if self._used >= len(pauses) or not is_transient(error):
            return False
        time.sleep(max(pauses[self._used], min(_retry_after(error), LONGEST_WAIT)))
        self._used += 1
        return True


def is_transient(error: RequestError) -> bool:
    return (
        error.curl in _TRANSIENT
        or error.status in (408, 429)
        or (error.status >= 500 and error.status != 501)
    )


def _retry_after(error: RequestError) -> float:
    value = error.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    with contextlib.suppress(ValueError, OverflowError):
        date = email.utils.parsedate_tz(value)
        if date:
            return email.utils.mktime_tz(date) - time.time()
    return 0


def fix(cause: str, url: str) -> str:
    """What to do about an error of curl's or of git's."""
    if "HTTP Error 401" in cause:
        return (
            "The server wants a login, and got none or a wrong one. Give it in the address, as "
            "USER:PASSWORD@HOST, or for a package index in ~/.netrc."
        )
    if re.search("could not read (Username|Password)|Authentication failed", cause):
        return "The server wants a login, and got none or a wrong one. Give it to git's credential helper."
    if re.search("certificate required", cause):
        return "The server wants a client certificate. For a package index, set pip's client-cert."
    if re.search(r"Proxy Authentication|(connection failed:|Error|response|code|error:) 407", cause):
        return "Check the user and password in fxstack_proxy (outside a playbook, in https_proxy)."
    if re.search("Tunnel connection failed: 40", cause):
        return (
            "Check the user and password in fxstack_proxy (outside a playbook, in https_proxy), "
            "and that the proxy allows this host and port."
        )
    if re.search("certificate (verification|problem|subject name)", cause):
        return (
            "If a proxy or the server uses a private CA, set fxstack_proxy.ca_file (outside a playbook, "
            "SSL_CERT_FILE)."
        )
    if "No space left" in cause or "quota" in cause:
        return "Free space on the controller, or move its cache (fxstack_cache_dir in a playbook)."
    return "Replace that file." if url.startswith("file:") else CHECK_NETWORK
