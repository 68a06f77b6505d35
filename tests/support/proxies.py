"""Real proxies on loopback. They connect onwards from OUTGOING, so a server sees who came through one."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator, NamedTuple

import pytest

from tests.support import output, tool, wait_for, write

OUTGOING = "127.0.0.2"
PASSWORDS = {
    "odd": "p#a@s:s w%rd/?",
    "hex": "100%41",
    "edges": " in spaces ",
    "quoted": '"$arch; #\\"',
    "kanji": "合言葉",
}
_SQUID = """
http_port 127.0.0.1:{plain}
https_port 127.0.0.1:{tls} tls-cert={folder}/server.pem tls-key={folder}/server.key
auth_param basic program {helper} {folder}/users
auth_param basic children 1
acl here dstdomain -n 127.0.0.1
acl known proxy_auth REQUIRED
http_access deny !here
http_access allow known
http_access deny all
tcp_outgoing_address {outgoing}
cache deny all
cache_mem 0
access_log none
cache_log {folder}/log
pid_filename none
netdb_filename none
pinger_enable off
dns_nameservers 127.0.0.1
visible_hostname squid.invalid
max_filedescriptors 256
"""


class Squid(NamedTuple):
    plain: str  # HOST:PORT
    tls: str


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


@contextlib.contextmanager
def _running(command: list, log: Path, ready: str) -> Iterator[None]:
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: process.poll() is not None or ready in log.read_text())
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.kill()


@contextlib.contextmanager
def squid(certificates: Path) -> Iterator[Squid]:
    """With the users of PASSWORDS, which tinyproxy's settings cannot hold."""
    program = shutil.which("squid", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("needs squid")
    helper = next(Path("/usr").glob("lib*/squid/basic_ncsa_auth"))
    plain, tls = _free_ports(2)
    with tempfile.TemporaryDirectory() as name:  # not under pytest's: root's squid becomes another user
        folder = Path(name)
        hashes = {user: output(tool("openssl"), "passwd", "-apr1", text) for user, text in PASSWORDS.items()}
        write(folder / "users", "".join(f"{user}:{hashed}\n" for user, hashed in hashes.items()))
        for file in ("server.pem", "server.key"):
            shutil.copyfile(certificates / file, folder / file)
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)
        write(folder / "log").chmod(0o666)
        conf = _SQUID.format(plain=plain, tls=tls, folder=folder, helper=helper, outgoing=OUTGOING)
        command = [program, "-N", "-n", f"fxstack{plain}", "-f", write(folder / "conf", conf)]
        try:
            with _running(command, folder / "log", "Accepting HTTPS"):
                yield Squid(f"127.0.0.1:{plain}", f"127.0.0.1:{tls}")
        finally:
            for segment in Path("/dev/shm").glob(f"fxstack{plain}-*"):
                segment.unlink()


@contextlib.contextmanager
def tinyproxy(folder: Path) -> Iterator[str]:
    """Its HOST:PORT. The login is me:s3cret."""
    (port,), log = _free_ports(1), write(folder / "tinyproxy.log")
    lines = [f"Port {port}", "Listen 127.0.0.1", f"Bind {OUTGOING}", "MaxClients 5", "BasicAuth me s3cret"]
    conf = write(folder / "tinyproxy.conf", "\n".join([*lines, f'LogFile "{log}"', ""]))
    with _running([tool("tinyproxy"), "-d", "-c", conf], log, "Accepting connections"):
        yield f"127.0.0.1:{port}"
