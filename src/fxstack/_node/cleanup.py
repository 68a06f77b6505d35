"""Pruning and removal. Both go by the ledger, so they take only what fxstack wrote."""

import contextlib
import os
import time
from pathlib import Path
from typing import List

from fxstack._files import children, delete, is_within, read_record
from fxstack._node import activation_files, releases
from fxstack._node.prefix import Prefix


def prune(prefix: Prefix, min_age_days: float, check: bool) -> List[str]:
    if check or not prefix.state.is_dir():
        return [path.name for path in _old_releases(prefix, min_age_days)]
    with prefix.lock(f"install-{prefix.arch}"):
        old = _old_releases(prefix, min_age_days)
        manifests = [read_record(path / releases.MANIFEST) for path in old]
        for path in old:
            prefix.discard(path)
        kept = [read_record(file) for file in prefix.root.glob(f"*/releases/*/{releases.MANIFEST}")]
        in_use = {package["sha256"] for manifest in kept for package in manifest.get("packages", [])}
        for sha256 in {p["sha256"] for manifest in manifests for p in manifest.get("packages", [])} - in_use:
            delete(prefix.state / "artifacts" / sha256)
    return [path.name for path in old]


def _old_releases(prefix: Prefix, min_age_days: float) -> List[Path]:
    """Age counts from when a release was last active, since a job started then may still run."""
    status, last_active = releases.status(prefix), releases.history(prefix)["last_active"]
    limit = time.time() - min_age_days * 24 * 3600
    return [
        path
        for path in children(prefix.releases)
        if prefix.owns(path)
        and path.name not in (status["current"], status["previous"])
        and max(last_active.get(path.name, 0), path.lstat().st_mtime) <= limit
    ]


def unlink_modulefile(prefix: Prefix, folder: str, check: bool) -> List[str]:
    link = Path(folder, "fxstack")
    if not activation_files.links_here(prefix, link):
        return []
    if not check:
        link.unlink()
    return [str(link)]


def remove(prefix: Prefix, check: bool) -> List[str]:
    """Remove this architecture; with the last one goes all that the architectures share."""
    if check or not _removable(prefix):
        return list(map(str, _removable(prefix)))
    with prefix.lock(f"install-{prefix.arch}"), prefix.lock("remove"):
        doomed = _removable(prefix)
        folders = [path for kind, path in prefix.ledger() if kind == "folder"]
        for path in doomed:
            prefix.discard(path)
        delete(prefix.history)
    if prefix.state in doomed:  # outside the locks: NFS cannot delete a folder with open files
        delete(prefix.state)
    for folder in folders:
        with contextlib.suppress(OSError):  # holds someone else's files
            os.rmdir(str(folder))
    return list(map(str, doomed))


def _removable(prefix: Prefix) -> List[Path]:
    if not (prefix.state / "ledger").is_dir():
        return []
    trees = [path for kind, path in prefix.ledger() if kind == "tree"]
    trees.sort(key=lambda path: path.name != "current")  # first, so that no new job starts
    ours = [path for path in trees if is_within(str(path), str(prefix.root / prefix.arch))]
    others = [path for path in trees if path.parent.name == "releases" and path not in ours]
    return ours if others else [*trees, prefix.state]
