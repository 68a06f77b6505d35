"""Real bazel, through a real tinyproxy with a password, to a site with a private CA."""

from __future__ import annotations

import socket
import subprocess
from pathlib import Path
from typing import Iterator

import pytest
from support import Server, output, tool, wait_for, write

from fxstack._node import proxy_files
from fxstack._node.prefix import Prefix
from fxstack._proxy import Proxy

RULE = """
def _fetch(context):
    context.download(context.attr.url, "a")
    context.file("BUILD", "exports_files(['a'])")
site = repository_rule(_fetch, attrs = {"url": attr.string()})
"""


@pytest.fixture
def tinyproxy(tmp_path: Path, secure: Server) -> Iterator[str]:
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    settings = [f"Port {port}", "Listen 127.0.0.1", "MaxClients 5", "BasicAuth me s3cret"]
    settings += [f"ConnectPort {secure.url.rpartition(':')[2]}", f'LogFile "{tmp_path}/proxy.log"']
    write(tmp_path / "proxy.conf", "\n".join(settings) + "\n")
    log = tmp_path / "proxy.log"
    with subprocess.Popen([tool("tinyproxy"), "-d", "-c", tmp_path / "proxy.conf"]) as process:
        try:
            wait_for(lambda: log.exists() and "Accepting connections" in log.read_text())
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def test_bazels_jvm_gets_the_proxy_its_password_and_the_ca(
    prefix: Prefix, tmp_path: Path, secure: Server, certificates: Path, tinyproxy: str
) -> None:
    secure.routes["/a"] = b"fetched"
    setting = {"url": tinyproxy, "user": "me", "password": "s3cret", "no_proxy": ["direct.invalid"]}
    proxy = Proxy.from_setting({**setting, "ca_file": str(certificates / "ca.pem")})
    proxy_files.configure(prefix, proxy._asdict(), check=False)
    write(tmp_path / "code/site.bzl", RULE)
    write(tmp_path / "code/BUILD", "")
    write(tmp_path / "code/WORKSPACE", f'load("//:site.bzl", "site")\nsite(name="s", url="{secure.url}/a")\n')

    bazel = [tool("bazel"), "--batch", f"--output_user_root={tmp_path}/root", f"--output_base={tmp_path}/out"]
    output(prefix.state / "proxy/with-proxy", *bazel, "query", "@s//:a", cwd=tmp_path / "code")
    assert (tmp_path / "out/external/s/a").read_bytes() == b"fetched"
    assert "Established connection" in (tmp_path / "proxy.log").read_text()
