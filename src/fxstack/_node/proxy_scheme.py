"""Whether a proxy that is written https:// speaks TLS. Many sites write that for a plain one."""

import contextlib
import re
import socket
import ssl
from typing import Optional, Tuple

from fxstack._proxy import Proxy

_PATIENCE = 5  # seconds


def as_spoken(proxy: Proxy) -> Proxy:
    """`proxy` with its true scheme, and with its port, as tools differ on the default."""
    if not proxy.url:
        return proxy
    host, port = proxy.address
    scheme = "https" if proxy.uses_tls and not _is_plain(proxy.address) else "http"
    return proxy._replace(url="{}://{}:{}".format(scheme, f"[{host}]" if ":" in host else host, port))


def _is_plain(address: Tuple[str, int]) -> bool:
    """Only an answer in plain text counts: not silence, a TLS alert or a bad certificate."""
    answer = _ask(address, _client_hello(address[0]) + b"\r\n\r\n")  # a plain proxy waits for an empty line
    if answer != b"":
        return bool(answer and answer.startswith((b"HTTP/", b"<")))
    # It hung up. Some TLS servers answer plain text too, but only with 400.
    answer = _ask(address, b"OPTIONS * HTTP/1.0\r\nMax-Forwards: 0\r\n\r\n")
    return bool(answer and re.match(rb"HTTP/1\.\d (?!400)\d{3}", answer))


def _client_hello(host: str) -> bytes:
    sent = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(ssl.MemoryBIO(), sent, False, host).do_handshake()
    return sent.read()


def _ask(address: Tuple[str, int], question: bytes) -> Optional[bytes]:
    """The start of the answer. Empty if the proxy hangs up, None if it is silent or out of reach."""
    try:
        with socket.create_connection(address, _PATIENCE) as connection:
            connection.sendall(question)
            return connection.recv(64)
    except (ConnectionResetError, BrokenPipeError):
        return b""
    except OSError:
        return None
