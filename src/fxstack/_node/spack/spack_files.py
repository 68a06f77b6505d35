"""PREFIX/ARCH/spack, and the plain file work in it, which a login node can do for any architecture."""

import os
import zipfile
from pathlib import Path
from typing import ContextManager, Dict, List

from fxstack._core.artifacts import Artifact
from fxstack._core.files import Json, delete, holds, write_atomically, write_record
from fxstack._core.prefix import Prefix
from fxstack._node.build import builds

# Every store's path is padded to one length, so binaries move between prefixes without growing.
PADDED_LENGTH = 128
LONGEST_PREFIX = PADDED_LENGTH - len("/aarch64/spack/store/")
ON_CONTROLLER = "spack-host"  # in its cache: the Spack that it runs to make a bundle


class Layout:
    def __init__(self, prefix: Prefix, key: str) -> None:
        self.store = prefix.spack / "store"
        self.cache = prefix.spack / "cache"  # the signed binaries
        self.sources = prefix.spack / "sources"  # links to artifacts, named as in a Spack mirror
        self.tools = prefix.spack / "tools"
        self.state = prefix.spack / "state"  # Spack's and bazel's own caches
        self.secret_key = prefix.spack / "signing-key"
        self.build = prefix.spack / "builds" / key  # the recipes and the stack, as in a clone
        self.description = self.build / "build.json"


def lock(prefix: Prefix) -> ContextManager[None]:
    return prefix.lock(f"spack-{prefix.arch}")


def lay_out(prefix: Prefix, key: str, files: Dict[str, str], tools: List[Json], description: Json) -> None:
    layout = Layout(prefix, key)
    with lock(prefix):
        prefix.claim(prefix.spack)
        layout.tools.mkdir(parents=True, exist_ok=True)
        for artifact in map(Artifact.of, tools):
            _unpack(prefix, artifact, layout.tools / tool_folder(artifact))
        if not all(holds(layout.build / name, text.encode()) for name, text in files.items()):
            delete(layout.build / "stacks" / description["stack"] / "spack.lock")
        for name, text in files.items():
            (layout.build / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(layout.build / name, text.encode())
        write_record(layout.description, description)


def tool_folder(artifact: Artifact) -> str:
    return artifact.sha256[:12]


def place_sources(prefix: Prefix, files: Dict[str, Json]) -> None:
    """`files` are artifacts by their paths in the mirror."""
    for name, artifact in files.items():
        link = Layout(prefix, "").sources / name
        link.parent.mkdir(parents=True, exist_ok=True)
        delete(link)
        link.symlink_to(prefix.store.path(Artifact.of(artifact)))


def lacking_binaries(prefix: Prefix, files: Dict[str, Json]) -> Dict[str, Json]:
    """A blob is named by its hash. A manifest is not, and another build host may have signed it."""
    cache = Layout(prefix, "").cache
    return {
        name: record
        for name, record in files.items()
        if not name.startswith("blobs/") or not (cache / name).is_file()
    }


def place_binaries(prefix: Prefix, files: Dict[str, Json]) -> None:
    with lock(prefix):
        for name, artifact in files.items():
            target = Layout(prefix, "").cache / name
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(str(prefix.store.path(Artifact.of(artifact))), str(target))


def _unpack(prefix: Prefix, artifact: Artifact, folder: Path) -> None:
    if folder.is_dir():
        return
    with prefix.scratch("spack-tools") as scratch:
        archive, unpacked = prefix.store.require(artifact), scratch / "unpacked"
        if artifact.file.endswith(".whl"):
            with zipfile.ZipFile(str(archive)) as wheel:
                wheel.extractall(str(unpacked))
        else:
            unpacked = builds.unpack(archive, unpacked)
        unpacked.rename(folder)
