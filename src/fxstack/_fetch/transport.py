"""One request, made by curl. Redirects are followed here, since each address has its own proxy and login."""

from __future__ import annotations

import base64
import contextlib
import email
import itertools
import os
import re
import shutil
import string
import subprocess
import tempfile
import urllib.request
from email.message import Message
from pathlib import Path
from typing import Callable, Iterator, NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from fxstack._core import proxy as proxies
from fxstack._core.errors import FxstackError
from fxstack._core.process import search_path
from fxstack._fetch.routes import Routes
from fxstack._fetch.trust import CA_VARIABLES, Trust

_HANDSHAKE_SECONDS = 20.0  # with an https:// proxy: some plain ones wait in silence for the end of a request
_MOST_REDIRECTS = 10
_BLOCK = 1 << 20
_ALWAYS = ("--disable", "--silent", "--show-error", "--no-buffer", "--globoff")  # the first ignores ~/.curlrc


class Access(NamedTuple):
    """How a request and its redirects are made."""

    routes: Routes
    trust: Trust
    login_for: Callable[[str], tuple[str, str] | None]  # asked again for each address
    client_cert: str = ""


class Response(NamedTuple):
    url: str  # after redirects
    status: int
    headers: Message
    blocks: Iterator[bytes]


class RequestError(OSError):
    """It has the HTTP status of the server or the proxy, or else curl's exit status."""

    def __init__(self, text: str, status: int = 0, headers: Message | None = None, curl: int = 0) -> None:
        super().__init__(text)
        self.status, self.headers, self.curl = status, headers or Message(), curl


def server_of(url: str) -> tuple[str, str]:
    scheme, address = urlsplit(url.lower())[:2]
    return scheme, re.sub(":443$" if scheme == "https" else ":80$", "", address.rpartition("@")[2])


@contextlib.contextmanager
def request(
    url: str, access: Access, patience: float, byte_range: str = "", head: bool = False
) -> Iterator[Response]:
    """`patience` is the seconds that a server may be silent."""
    if url.startswith("file:"):
        with urllib.request.urlopen(url) as file:  # noqa: S310
            yield Response(url, 200, file.headers, iter(lambda: file.read(_BLOCK), b""))
        return
    for _ in range(_MOST_REDIRECTS):
        with _curl(url, access, patience, byte_range, head) as response:
            if response.status >= 400:
                raise RequestError(f"HTTP Error {response.status}", response.status, response.headers)
            if response.status < 300 or not response.headers["Location"]:
                yield response
                return
        url = urljoin(url, quote(response.headers["Location"], safe=string.punctuation))  # some have spaces
    raise RequestError(f"more than {_MOST_REDIRECTS} redirects")


@contextlib.contextmanager
def _curl(url: str, access: Access, patience: float, byte_range: str, head: bool) -> Iterator[Response]:
    program = shutil.which("curl", path=search_path())
    if not program:
        raise FxstackError("Downloads need curl on this host. Install the OS's package.")
    ours = {*proxies.VARIABLES, *map(str.lower, CA_VARIABLES)}
    environment = {name: value for name, value in os.environ.items() if name.lower() not in ours}
    with tempfile.TemporaryDirectory(prefix="fxstack-curl-") as name:
        folder, pipe = Path(name), subprocess.PIPE
        settings = _settings(url, access, patience, byte_range, folder)
        # The passwords go on standard input, as other users can read a command line.
        command = [program, *_ALWAYS, "--config", "-"]
        command += ["--head", "--output", os.devnull] if head else []
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, bufsize=0
        ) as curl:
            try:
                blocks = _body(curl, settings, folder / "headers")
                first = next(blocks, b"")  # by now curl has written the headers
                yield Response(url, *_last_headers(folder / "headers"), itertools.chain([first], blocks))
            finally:
                curl.kill()


def _settings(url: str, access: Access, patience: float, byte_range: str, folder: Path) -> str:
    proxy, login, pem = access.routes.to(url), access.login_for(url), access.trust.bundle()
    (folder / "ca.pem").write_text(pem, encoding="utf-8")
    authorization = base64.b64encode(":".join(login).encode()).decode() if login else ""
    options = [
        ("url", url),
        ("proto", "=http,https,ftp"),
        ("dump-header", f"{folder}/headers"),
        ("connect-timeout", str(_HANDSHAKE_SECONDS if proxy and proxy.uses_tls else patience)),
        ("speed-limit", "1"),
        ("speed-time", f"{patience:.0f}"),
        ("header", byte_range and f"Range: bytes={byte_range}"),
        ("header", authorization and f"Authorization: Basic {authorization}"),
        ("proxy", proxy.with_port().url_with_login if proxy else ""),
        ("cacert", pem and f"{folder}/ca.pem"),
        ("proxy-cacert", f"{folder}/ca.pem" if pem and proxy and proxy.uses_tls else ""),
        ("cert", access.client_cert.replace(":", "\\:")),  # else curl reads a passphrase there
    ]
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    return "".join(f'{name} = "{value.translate(escapes)}"\n' for name, value in options if value)


def _body(curl: subprocess.Popen[bytes], settings: str, headers: Path) -> Iterator[bytes]:
    assert curl.stdin and curl.stdout and curl.stderr  # noqa: S101 (for mypy)
    with curl.stdin:
        curl.stdin.write(settings.encode())
    while block := curl.stdout.read(_BLOCK):
        yield block
    if curl.wait():
        said = curl.stderr.read().decode(errors="replace").strip().partition("\n")[0]
        status, answer = _last_headers(headers)
        if status >= 400:  # a server's own refusal is no failure to curl
            raise RequestError(f"Tunnel connection failed: {status}", status, answer)
        raise RequestError(said or f"curl ended with status {curl.returncode}", curl=curl.returncode)


def _last_headers(file: Path) -> tuple[int, Message]:
    """A proxy's answer to CONNECT comes before the server's. FTP has none."""
    text = file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
    answers = re.findall(r"(?m)^HTTP/\S+ (\d{3}).*\n((?:.+\n)*)", text)
    return (int(answers[-1][0]), email.message_from_string(answers[-1][1])) if answers else (200, Message())
