from __future__ import annotations

import os
import shutil
import socket
import ssl
from pathlib import Path
from typing import Any, Iterator
from urllib.parse import urlsplit

import pytest

pytest.register_assert_rewrite("tests.support")

from fxstack._core.artifacts import Store  # noqa: E402
from fxstack._core.prefix import Prefix  # noqa: E402
from fxstack._fetch import download, transport  # noqa: E402
from tests.support import ARCH, REPO, proxies, script  # noqa: E402
from tests.support.web import Server, certify  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def _isolation(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Keeps tests from the user's settings, the system's services and the network."""
    folder = tmp_path_factory.mktemp("isolation")
    script(folder / "bin/systemctl", "exit 3")
    script(folder / "bin/apt-get", "echo 'no apt in tests' >&2; exit 100")
    script(folder / "bin/sync", "exit 0")  # the real one waits for every other writer on the disk
    (folder / "home").mkdir()
    lookup, settings = socket.getaddrinfo, transport._settings

    def loopback_only(host: str, *rest: Any, **options: Any) -> Any:
        assert host == "127.0.0.1", f"a test looked up {host}"
        return lookup(host, *rest, **options)

    def settings_for_loopback(url: str, access: transport.Access, *rest: Any) -> str:
        proxy = access.routes.to(url)
        assert urlsplit(proxy.url if proxy else url).hostname in ("127.0.0.1", None), (
            f"a test asked curl for {url}"
        )
        return settings(url, access, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transport, "_settings", settings_for_loopback)
        for name in list(os.environ):
            if name.startswith(("PIP_", "UV_", "XDG_", "SUDO_")) or name.lower().endswith("_proxy"):
                patch.delenv(name)
        patch.setenv("HOME", str(folder / "home"))
        patch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        patch.setenv("PIP_INDEX_URL", (folder / "no-index").as_uri())
        patch.setattr(socket, "getaddrinfo", loopback_only)
        patch.setattr(download, "_PAUSES", (0,) * len(download._PAUSES))
        yield


@pytest.fixture
def programs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A folder at the front of PATH."""
    monkeypatch.setenv("PATH", str(tmp_path / "programs"), prepend=os.pathsep)
    return tmp_path / "programs"


@pytest.fixture
def server() -> Iterator[Server]:
    with Server() as running:
        yield running


@pytest.fixture
def store(tmp_path: Path) -> Store:
    return Store(tmp_path / "store")


@pytest.fixture
def prefix(tmp_path: Path) -> Prefix:
    return Prefix(tmp_path / "site apps" / "fx stack", ARCH)


@pytest.fixture
def stack_folder(tmp_path: Path) -> Path:
    """A site's copy of the shipped stack."""
    return Path(shutil.copytree(REPO / "stacks/tf2.20", tmp_path / "mine"))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return certify(tmp_path_factory.mktemp("tls"))


@pytest.fixture
def secure(certificates: Path) -> Iterator[Server]:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "server.pem", certificates / "server.key")
    with Server(tls) as running:
        yield running


@pytest.fixture(scope="session")
def squid(certificates: Path) -> Iterator[proxies.Squid]:
    with proxies.squid(certificates) as running:
        yield running


@pytest.fixture
def whole_stack(stack_folder: Path) -> Path:
    """With its own copy of the shared patches and kernels, to edit."""
    shutil.copytree(REPO / "stacks/shared", stack_folder / "shared")
    return stack_folder
