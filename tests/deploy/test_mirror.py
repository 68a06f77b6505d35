"""Whom the mirror's nginx serves. Its clients are addresses on loopback."""

from __future__ import annotations

import http.client
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path
from typing import Callable, Iterator

import pytest

from fxstack._node.system import mirror_clients, mirror_server
from tests.support import call, wait_for, write
from tests.support.plays import rendered

NODE, STRANGER = "127.0.0.2", "127.0.0.3"
PUBLIC = ("bundle-id", "simple/index.html", "rpms/a.rpm", "data/mnist/images", "data/mnist.sha256")
PRIVATE = ("data/scans/1.png", "data/scans.sha256", "data/mnist2/a", "manifest.json", "sbom.cdx.json")


def configuration(folder: str, port: int, clients: dict[str, str]) -> str:
    return rendered(
        "mirror/templates/nginx.conf.j2", folder=folder, port=port, clients=clients, public_datasets=["mnist"]
    )


@pytest.fixture
def status(tmp_path: Path) -> Iterator[Callable[[str, str], int]]:
    """What real nginx answers a client that asks for a path."""
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("needs nginx")
    for path in (*PUBLIC, *PRIVATE):
        write(tmp_path / "www/.bundles/tf-aarch64/0123" / path, path)
    (tmp_path / "www/tf-aarch64").symlink_to(".bundles/tf-aarch64/0123")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    conf = configuration(str(tmp_path / "www"), port, {"cn1": NODE})
    # As one process of this user, on loopback, with no file outside the test's folder.
    folders = "".join(
        f"{name}_temp_path {tmp_path};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    conf = re.sub(r"(?m)^(pid|error_log|worker_\w+) .*", "", conf).replace("listen ", "listen 127.0.0.1:")
    conf = f"master_process off; pid {tmp_path}/pid; error_log stderr;" + conf.replace(
        "http {", "http {" + folders
    )

    def ask(client: str, path: str) -> int:
        connection = http.client.HTTPConnection("127.0.0.1", port, source_address=(client, 0))
        try:
            connection.request("GET", path)
            return connection.getresponse().status
        finally:
            connection.close()

    with subprocess.Popen([nginx, "-c", write(tmp_path / "nginx.conf", conf)]) as server:
        try:
            wait_for(lambda: server.poll() is not None or mirror_server._answers(port))
            yield ask
        finally:
            server.kill()


def test_the_sites_own_data_and_its_names_go_only_to_the_inventorys_hosts(status) -> None:
    paths = (*PUBLIC, *PRIVATE, "data/", "data/scans/")
    assert {status(NODE, f"/tf-aarch64/{path}") for path in paths} == {200}
    assert {path: status(STRANGER, f"/tf-aarch64/{path}") for path in paths} == {
        path: 200 if path in PUBLIC else 403 for path in paths
    }


@pytest.mark.parametrize(
    "path",
    [
        "/tf-aarch64//data/scans/1.png",
        "/tf-aarch64/%64ata/scans/1.png",
        "/tf-aarch64/data/mnist/../scans/1.png",
        "/.bundles/tf-aarch64/0123/data/scans/1.png",
    ],
)
def test_another_spelling_of_the_path_is_refused_too(status, path: str) -> None:
    assert status(STRANGER, path) in (403, 404)


def test_a_host_outside_the_run_keeps_its_address_and_one_outside_the_inventory_loses_it(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    before = {"asked": "10.0.0.1", "limited out": "10.0.0.2", "dropped": "10.0.0.3"}
    conf = write(tmp_path / "conf", configuration("/srv", 8008, before))
    monkeypatch.setattr(mirror_server, "_CONF_FILE", conf)
    monkeypatch.setattr(mirror_server, "resolve", {"new": "10.0.0.4", "asked": "10.0.0.9"}.get)
    clients = mirror_server.inspect(None, {"asked": "10.0.1.1", "limited out": "", "new": "", "unknown": ""})[
        1
    ]
    assert clients == {"asked": "10.0.1.1", "limited out": "10.0.0.2", "new": "10.0.0.4"}


def test_a_node_gives_the_address_that_its_requests_come_from(prefix) -> None:
    assert call(prefix, mirror_clients.own_address, url="http://127.0.0.1:8008") == "127.0.0.1"
