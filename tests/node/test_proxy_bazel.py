"""Real bazel, through a real Squid with an odd password, to a site with a private CA."""

from __future__ import annotations

from pathlib import Path

import pytest

from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy
from fxstack._node.system import proxy_files
from tests.support import output, tool, write
from tests.support.plays import with_proxy
from tests.support.proxies import OUTGOING, PASSWORDS, Squid
from tests.support.web import Server

pytestmark = pytest.mark.slow

RULE = """
def _fetch(context):
    context.download(context.attr.url, "a")
    context.file("BUILD", "exports_files(['a'])")
site = repository_rule(_fetch, attrs = {"url": attr.string()})
"""


def test_bazels_jvm_gets_the_proxy_its_password_and_the_ca(
    prefix: Prefix, tmp_path: Path, secure: Server, certificates: Path, squid: Squid
) -> None:
    secure.routes["/a"] = b"fetched"
    setting = {
        "url": f"http://{squid.plain}",
        "user": "odd",
        "password": PASSWORDS["odd"],
        "no_proxy": ["direct.invalid"],
    }
    proxy = Proxy.from_setting({**setting, "ca_file": str(certificates / "ca.pem")})
    proxy_files.configure(prefix, wrapper=with_proxy(prefix), proxy=proxy._asdict(), check=False)
    write(tmp_path / "code/site.bzl", RULE)
    write(tmp_path / "code/BUILD", "")
    write(tmp_path / "code/WORKSPACE", f'load("//:site.bzl", "site")\nsite(name="s", url="{secure.url}/a")\n')

    bazel = [tool("bazel"), "--batch", f"--output_user_root={tmp_path}/root", f"--output_base={tmp_path}/out"]
    output(prefix.state / "proxy/with-proxy", *bazel, "query", "@s//:a", cwd=tmp_path / "code")
    assert (tmp_path / "out/external/s/a").read_bytes() == b"fetched"
    assert secure.peers == [OUTGOING]
