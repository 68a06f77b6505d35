"""What a bundle is asked to hold, and what each part answers."""

from __future__ import annotations

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.files import Json, sha256_of
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._stacks import dataset_catalog
from fxstack._stacks.stacks import Stack


@dataclass(frozen=True)
class Request:
    stack: Stack
    arch: str
    cache: Store
    downloader: Downloader
    index: Index
    say: Callable[[str], None]
    redraw: Callable[[str], None] | None = None  # replaces the last line of a terminal
    provider: str = "wheel"
    only: Sequence[str] = ()
    dry_run: bool = False  # fetch no more than it takes to know the sizes
    built: bool = False
    datasets: Sequence[str] = dataset_catalog.DEFAULT
    data_folders: Sequence[str] = ()
    data_source: str = ""
    rpm_repositories: Sequence[str] = ()
    rpm_keys: Sequence[str] = ()
    rpm_names: Sequence[str] = ()
    os_release: str = ""
    spack_site: str = "gcc"
    spack_variants: str = ""
    spack_python: str = "os"
    spack_archives: Json = field(default_factory=dict)


class Component(NamedTuple):
    """An entry of the SBOM."""

    name: str
    version: str = ""
    purl: str = ""
    kind: str = "library"  # a CycloneDX component type


class Item(NamedTuple):
    """A file of the bundle. Its bytes are `content`, or in `file`, or else at one of `urls`."""

    path: str
    sha256: str
    size: int | None = None
    content: bytes | None = None
    file: str = ""
    urls: Callable[[], Sequence[str]] = tuple  # asked only if the cache lacks it
    component: Component | None = None
    name: str = ""  # in the cache and in messages, if the path does not end with it

    @property
    def artifact(self) -> Artifact:
        return Artifact(self.name or self.path.rpartition("/")[2], self.sha256)


def made(path: str, content: bytes, component: Component | None = None) -> Item:
    return Item(path, hashlib.sha256(content).hexdigest(), len(content), content, component=component)


def local(path: str, file: Path, component: Component | None = None) -> Item:
    return Item(path, sha256_of(file), os.path.getsize(file), file=str(file), component=component)


def from_index(request: Request, folder: str, project: str, version: str, artifact: Artifact) -> Item:
    return Item(
        f"{folder}/{artifact.file}",
        artifact.sha256,
        urls=lambda: [request.index.find(project, artifact.file).url],
        component=Component(project, version, f"pkg:pypi/{project}@{version.replace('+', '%2B')}"),
    )


class Part(NamedTuple):
    items: list[Item]
    record: Json  # goes into the manifest, under the part's name; no URL or path of this host
