"""A web server on loopback, and a private CA for it."""

from __future__ import annotations

import hashlib
import http.server
import socketserver
import ssl
import threading
from pathlib import Path
from typing import Any

from tests.support import PATIENCE, output, tool, write


class Reply:
    """`cut` hangs up half-way and `stall` waits there. With `ranges`, a Range header is obeyed."""

    def __init__(
        self,
        body: bytes = b"",
        status: int = 200,
        cut: bool = False,
        ranges: bool = False,
        stall: threading.Event | None = None,
        **headers: str,
    ) -> None:
        self.body, self.status, self.cut, self.headers = body, status, cut, headers
        self.ranges, self.stall = ranges, stall

    def part(self, wanted: str) -> Reply:
        first, last = wanted.partition("=")[2].split("-")
        start, size = int(first), len(self.body)
        if start >= size:
            return Reply(status=416, **{"Content-Range": f"bytes */{size}"})
        body = self.body[start : int(last or size) + 1]
        span = f"bytes {start}-{start + len(body) - 1}/{size}"
        return Reply(body, 206, self.cut, stall=self.stall, **{"Content-Range": span})


_OPENSSL_CONF = """
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[server]
subjectAltName = IP:127.0.0.1
authorityKeyIdentifier = keyid
[other]
subjectAltName = IP:127.0.0.9
"""


def certify(folder: Path) -> Path:
    """Fill it with a private CA (ca.pem) and what that signed for loopback (server.pem, server.key)."""
    openssl = tool("openssl")
    write(folder / "conf", _OPENSSL_CONF)
    new_key = "req -config conf -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    for command in (
        f"{new_key} -x509 -extensions ca -subj /CN=fxstack-test-ca -keyout ca.key -out ca.pem",
        f"{new_key} -subj /CN=loopback -keyout server.key -out request",
        "x509 -req -in request -CA ca.pem -CAkey ca.key -set_serial 2 -extfile conf -extensions server "
        "-out server.pem",
        "x509 -req -in request -CA ca.pem -CAkey ca.key -set_serial 3 -extfile conf -extensions other "
        "-out other.pem",
    ):
        output(openssl, *command.split(), cwd=folder)
    return folder


class Server:
    """Serves `routes` on loopback. A list of replies is used up in order, and its last one repeats."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.routes: dict[str, bytes | list[Reply]] = {}
        self.requests: list[tuple[str, Any]] = []
        self.peers: list[str] = []  # the address that each request came from
        owner = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                owner.requests.append((self.path, self.headers))
                owner.peers.append(self.client_address[0])
                route = owner.routes.get(self.path, [Reply(status=404)])
                replies = [Reply(route)] if isinstance(route, bytes) else route
                reply = replies.pop(0) if len(replies) > 1 else replies[0]
                if reply.ranges and self.headers["Range"]:
                    reply = reply.part(self.headers["Range"])
                self.send_response(reply.status)
                self.send_header("Content-Type", "text/html")
                self.send_header("Content-Length", str(len(reply.body)))
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command == "GET":
                    half = reply.cut or reply.stall
                    self.wfile.write(reply.body[: len(reply.body) // 2] if half else reply.body)
                    if reply.stall:
                        reply.stall.wait(PATIENCE)

            def do_HEAD(self) -> None:
                self.do_GET()

            def log_message(self, *_: object) -> None:
                pass

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_address[1]}"

    def __enter__(self) -> Server:
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def url_as(self, login: str) -> str:
        return self.url.replace("://", f"://{login}@")

    def publish(self, *files: Path) -> None:
        """Add files to a PEP 503 index at /simple."""
        for file in files:
            content, page = file.read_bytes(), f"/simple/{file.name.split('-')[0].replace('_', '-')}/"
            self.routes[f"/files/{file.name}"] = content
            target = f"../../files/{file.name}#sha256={hashlib.sha256(content).hexdigest()}"
            self.routes[page] = self.routes.get(page, b"") + f'<a href="{target}">{file.name}</a>\n'.encode()
