"""A mirror's folder: FOLDER/STACK-ARCH is a link to an unpacked bundle, and moves in one rename."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Dict

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, children, delete, holds
from fxstack._core.prefix import Prefix
from fxstack._node.bundle import bundle_tree
from fxstack._node.bundle.reader import Bundle

_TREES = ".bundles"
_INCOMING = ".incoming-"


def holds_bundle(_: Prefix, folder: str, name: str, identity: str) -> bool:
    return holds(Path(folder, name, bundle_tree.ID), identity.encode())


def publish(prefix: Prefix, folder: str, name: str, identity: str, file: str) -> bool:
    """False if this host does not see that bundle as `file`."""
    try:
        bundle = Bundle(Path(file))
    except (FxstackError, OSError):
        return False
    if bundle.archive.id != identity or bundle.archive.damage:
        return False
    link, trees = Path(folder, name), Path(folder, _TREES)
    with prefix.lock("mirror"):
        prefix.claim(trees)
        prefix.claim(link)
        tree = trees / name / identity[:12]
        tree.parent.mkdir(parents=True, exist_ok=True)
        if not tree.is_dir():
            _require_room(trees, sum(entry.size for entry in bundle.files.values()))
            bundle_tree.unpack(bundle, tree)
        delete(trees / "next")
        (trees / "next").symlink_to(tree.relative_to(folder))
        os.replace(str(trees / "next"), str(link))
        for old in set(children(tree.parent)) - {tree}:
            delete(old)
    return True


def expect(prefix: Prefix, folder: str, size: int, sender_uid: int) -> str:
    """A private folder for the upload. What a killed run left goes first."""
    trees = Path(folder, _TREES)
    with prefix.lock("mirror"):
        prefix.claim(trees)
        trees.mkdir(exist_ok=True)
        for leftover in trees.glob(_INCOMING + "*"):
            delete(leftover)
        _require_room(trees, 2 * size)
        incoming = tempfile.mkdtemp(prefix=_INCOMING, dir=str(trees))
    if sender_uid != os.geteuid():
        os.chown(incoming, sender_uid, -1)
    return incoming


def discard_upload(_: Prefix, incoming: str) -> None:
    delete(Path(incoming))


def _require_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(str(folder)).free < size:
        raise FxstackError(
            f"{folder.parent} lacks room for {size / 1e9:.1f} GB. Free some, or set fxstack_mirror_dir."
        )


def link_rpms(prefix: Prefix, files: Dict[str, Json]) -> None:
    """With no mirror, dnf reads the RPMs where they were shipped to."""
    with prefix.lock("mirror"):
        delete(prefix.state / "repository")
        for path, artifact in files.items():
            link = prefix.state / "repository" / path
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(prefix.store.path(Artifact.of(artifact)))
