"""What urllib lacks: a proxy and a login chosen for each address, and a proxy that speaks TLS."""

from __future__ import annotations

import base64
import functools
import http.client
import io
import re
import socket
import ssl
import urllib.request
from typing import Any, Callable, NamedTuple
from urllib.parse import urlsplit
from urllib.request import Request

from fxstack._proxy import Proxy
from fxstack._routes import Routes

NO_TLS = "the proxy does not answer in TLS"
_HANDSHAKE_SECONDS = 10  # some plain proxies wait in silence for the end of a request


def server_of(url: str) -> tuple[str, str]:
    scheme, address = urlsplit(url.lower())[:2]
    return scheme, re.sub(":443$" if scheme == "https" else ":80$", "", address.rpartition("@")[2])


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Access(NamedTuple):
    """How a request and its redirects are made."""

    routes: Routes
    tls: ssl.SSLContext
    login_for: Callable[[str], tuple[str, str] | None]  # asked again for each address


def opener(access: Access) -> urllib.request.OpenerDirector:
    no_environment = urllib.request.ProxyHandler({})
    return urllib.request.build_opener(no_environment, _Web(access), _Redirects())


class _Redirects(urllib.request.HTTPRedirectHandler):
    """Older Pythons know no 308, and turn a redirected HEAD into a GET."""

    http_error_308 = urllib.request.HTTPRedirectHandler.http_error_302

    def redirect_request(
        self, req: Request, fp: Any, code: int, msg: str, headers: Any, newurl: str
    ) -> Request:
        return Request(newurl, headers=req.headers, method=req.get_method())  # noqa: S310


class _Web(urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
    handler_order = 400  # before the handler for FTP

    def __init__(self, access: Access) -> None:
        super().__init__(context=access.tls)
        self._routes, self._tls, self._login_for = access

    def http_open(self, req: Request) -> http.client.HTTPResponse:
        self._sign(req)
        return self._forward(req) or super().http_open(req)

    def https_open(self, req: Request) -> http.client.HTTPResponse:
        self._sign(req)
        proxy = self._routes.to(req.full_url)
        if not proxy:
            return super().https_open(req)
        return self.do_open(functools.partial(_Tunnel, proxy, self._tls), req)

    def ftp_open(self, req: Request) -> http.client.HTTPResponse | None:
        return self._forward(req)

    def _sign(self, req: Request) -> None:
        login = self._login_for(req.full_url)
        if login:
            req.add_unredirected_header("Authorization", _basic(*login))

    def _forward(self, req: Request) -> http.client.HTTPResponse | None:
        proxy = self._routes.to(req.full_url)
        if not proxy:
            return None
        req.add_unredirected_header("Host", req.host)
        if proxy.user:
            req.add_unredirected_header("Proxy-Authorization", _basic(proxy.user, proxy.password))
        req.host, req.selector = urlsplit(proxy.url).netloc, req.full_url.partition("#")[0]
        return self.do_open(functools.partial(_ToProxy, proxy, self._tls), req)


class _ToProxy(http.client.HTTPConnection):
    def __init__(self, proxy: Proxy, tls: ssl.SSLContext, host: str, **options: Any) -> None:
        super().__init__(host, **options)
        self._proxy, self._tls = proxy, tls

    def connect(self) -> None:
        """An https:// proxy gets nothing, and so no password, until its certificate is checked."""
        self.sock = socket.create_connection(self._proxy.address, self.timeout)
        if not self._proxy.uses_tls:
            return
        self.sock.settimeout(_HANDSHAKE_SECONDS)
        try:
            self.sock = self._tls.wrap_socket(self.sock, server_hostname=self._proxy.address[0])
        except ssl.SSLCertVerificationError:
            raise
        except OSError as error:
            raise ConnectionError(f"{NO_TLS} ({error})") from None
        self.sock.settimeout(self.timeout)


class _Tunnel(_ToProxy):
    """HTTPS through a proxy's CONNECT."""

    default_port = 443

    def connect(self) -> None:
        super().connect()
        proxy = self._proxy
        host = f"[{self.host}]" if ":" in self.host else self.host.encode("idna").decode()
        lines = [f"CONNECT {host}:{self.port} HTTP/1.1", f"Host: {host}:{self.port}"]
        lines += [f"Proxy-Authorization: {_basic(proxy.user, proxy.password)}"] if proxy.user else []
        self.sock.sendall("\r\n".join([*lines, "", ""]).encode())
        with http.client.HTTPResponse(self.sock, method="CONNECT") as answer:
            answer.begin()
            if answer.status // 100 != 2:
                raise OSError(f"Tunnel connection failed: {answer.status} {answer.reason}")
        if proxy.uses_tls:
            self.sock = _NestedSocket(self.sock, self._tls, self.host)
        else:
            self.sock = self._tls.wrap_socket(self.sock, server_hostname=self.host)


class _NestedSocket:
    """TLS inside TLS, which wrap_socket cannot do. It has what http.client asks of a socket."""

    def __init__(self, outer: socket.socket, tls: ssl.SSLContext, host: str) -> None:
        self._outer, self._received, self._to_send = outer, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._inner = tls.wrap_bio(self._received, self._to_send, server_hostname=host)
        self._pump(self._inner.do_handshake)

    def sendall(self, data: bytes) -> None:
        self._pump(self._inner.write, data)

    def recv_into(self, buffer: Any) -> int:
        try:
            return int(self._pump(self._inner.read, len(buffer), buffer))
        except (ssl.SSLEOFError, ssl.SSLZeroReturnError):  # as ssl's own sockets do
            return 0

    def makefile(self, _: str) -> io.BufferedReader:
        return io.BufferedReader(_Reader(self.recv_into, self._outer.makefile("rb", buffering=0)))

    def close(self) -> None:
        self._outer.close()

    def _pump(self, action: Callable[..., Any], *arguments: object) -> Any:
        while True:
            try:
                result = action(*arguments)
            except ssl.SSLWantReadError:
                self._flush()
                data = self._outer.recv(1 << 16)
                if data:
                    self._received.write(data)
                else:
                    self._received.write_eof()
            else:
                self._flush()
                return result

    def _flush(self) -> None:
        if self._to_send.pending:
            self._outer.sendall(self._to_send.read())


class _Reader(io.RawIOBase):
    """`hold` keeps the outer socket open, as urllib closes that before the body is read."""

    def __init__(self, receive: Callable[[Any], int], hold: io.RawIOBase) -> None:
        self._receive, self._hold = receive, hold

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._receive(buffer)

    def close(self) -> None:
        self._hold.close()
        super().close()
