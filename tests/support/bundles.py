"""A small stack behind a loopback index, and ways to tamper with its bundles."""

from __future__ import annotations

import dataclasses
import hashlib
import io
import json
import os
import tarfile
from pathlib import Path
from typing import Any, Callable

import pytest

from fxstack._bundle import controller, create
from fxstack._bundle.request import Request
from fxstack._core.artifacts import Store
from fxstack._core.files import Json, sha256_of, write_record
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._fetch.pip_settings import PipSettings
from fxstack._node.bundle.bundle_archive import Entry, check_value, preamble
from fxstack._stacks import dataset_catalog, locks, stacks
from tests.support import artifact_of, wheel, write
from tests.support.web import Server

TAG = "cp311-cp311-manylinux_2_28_{}"
STACK = """
format: 1
platforms: [x86_64, aarch64]
glibc: "2.28"
gcc_minimum: 11
python:
  version: "3.11"
  source: {{version: 3.11.9, url: "{url}/Python-3.11.9.tar.xz", sha256: "{sha256}"}}
packages: [tensorflow, six]
build_packages: [uv]
horovod: {{version: 0.28.1, patches: [fix.patch]}}
"""


class Outside:
    """The connected side."""

    def __init__(self, folder: Path, server: Server, patch: pytest.MonkeyPatch) -> None:
        self.folder, self.server, self.said = folder, server, []
        self.cache = Store(folder / "cache")
        source = server.routes["/Python-3.11.9.tar.xz"] = b"python's source"
        write(folder / "mine/fix.patch", "a patch")
        text = STACK.format(url=server.url, sha256=artifact_of("", source).sha256)
        self.stack = stacks.find(str(write(folder / "mine/stack.yml", text)))
        for arch in stacks.ARCHITECTURES:
            self.lock(arch, wheel(folder / "wheels", "tensorflow", tag=TAG.format(arch)))
        tool = wheel(folder / "wheels", "ansible-core")
        server.publish(tool)
        wheels = {tool.name: {"name": "ansible-core", "version": "1.0", "sha256": sha256_of(tool)}}
        write_record(folder / "controller-lock.json", {"pythons": {}, "wheels": wheels})
        # Real pip takes a second to answer, and test_index.py asks it.
        patch.setattr("fxstack._fetch.index.ask_pip", lambda: PipSettings(os.environ["PIP_INDEX_URL"]))
        patch.setattr(controller, "LOCK_FILE", folder / "controller-lock.json")
        images = write(folder / "sets/images", b"pixels" * 100)
        files = [artifact_of("images", images.read_bytes())]
        real = dataset_catalog.declared()["fashion-mnist"]
        small = dataclasses.replace(real, files=files, size=600)
        patch.setattr(dataset_catalog, "declared", lambda: {small.name: small})

    def lock(self, arch: str, tensorflow: Path) -> None:
        wheels = self.folder / "wheels"
        files = {
            tensorflow: "run",
            wheel(wheels, "six"): "run",
            wheel(wheels, "uv"): "build",
            write(wheels / "horovod-0.28.1.tar.gz", "an sdist"): "source",
        }
        self.server.routes.pop("/simple/tensorflow/", None)
        self.server.publish(*files, *wheels.glob("tensorflow-*"))
        packages = [locks.Package(f.name.split("-")[0], "1.0", f.name, sha256_of(f), files[f]) for f in files]
        locks.write(self.stack, arch, locks.Lock(packages))

    def request(self, **options: Any) -> Request:
        downloader = Downloader()
        usual = {"arch": "aarch64", "cache": self.cache, "data_source": str(self.folder / "sets")}
        index = Index(downloader, self.server.url + "/simple")
        return Request(
            self.stack, downloader=downloader, index=index, say=self.said.append, **{**usual, **options}
        )

    def create(self, name: str = "b.tar", since: Path | None = None, key: str = "", **options: Any) -> Path:
        path = self.folder / "out" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.result = create.bundle(self.request(**options), path, since, key)
        return path


def members(path: Path) -> dict[str, bytes]:
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def pack(path: Path, contents: dict[str, bytes], *more: tarfile.TarInfo) -> None:
    with path.open("wb") as file:
        file.write(preamble(len(contents["start.sh"])))
        with tarfile.open(fileobj=file, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for name, content in contents.items():
                header = tarfile.TarInfo(name)
                header.size = len(content)
                archive.addfile(header, io.BytesIO(content))
            for header in more:
                archive.addfile(header)


def rewrite(path: Path, change: Callable[[Json, dict[str, bytes]], object], check: bool = True) -> None:
    """`change` edits the manifest and the files by path. The rest is then made to match."""
    contents = members(path)
    manifest = json.loads(contents["manifest.json"])
    listed = manifest.pop("files")
    files = {name: contents.get(name) or contents[f"artifacts/{e['sha256']}"] for name, e in listed.items()}
    old_check = manifest.pop("check")
    change(manifest, files)
    entries = {name: Entry(hashlib.sha256(data).hexdigest(), len(data)) for name, data in files.items()}
    manifest["check"] = check_value(manifest, entries) if check else old_check
    manifest["files"] = {name: entry._asdict() for name, entry in entries.items()}
    start = files.pop("start.sh")
    kept = {name: data for name, data in contents.items() if name == "manifest.json.sig"}
    artifacts = {f"artifacts/{entries[name].sha256}": data for name, data in files.items()}
    pack(path, {"start.sh": start, "manifest.json": json.dumps(manifest).encode(), **kept, **artifacts})


def flip(path: Path, offset: int) -> None:
    with path.open("r+b") as file:
        file.seek(offset)
        byte = file.read(1)[0]
        file.seek(offset)
        file.write(bytes([byte ^ 1]))


@pytest.fixture
def outside(tmp_path: Path, server: Server, monkeypatch: pytest.MonkeyPatch) -> Outside:
    return Outside(tmp_path / "out side", server, monkeypatch)
