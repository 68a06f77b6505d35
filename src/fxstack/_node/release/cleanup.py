"""Pruning and removal. Both go by the ledger, so they take only what fxstack wrote."""

import contextlib
import os
import time
from pathlib import Path
from typing import Dict, List, Optional, Set, Tuple

from fxstack._core.artifacts import Store
from fxstack._core.files import Json, children, delete, is_within, read_record, write_record
from fxstack._core.prefix import Prefix
from fxstack._node.release import history, holds, releases
from fxstack._node.spack import spack_files, spack_session

HELD = "it is held"


def prune(
    prefix: Prefix, min_age_days: Optional[float], held: List[str], ignore_holds: List[str], check: bool
) -> Tuple[List[str], Dict[str, str]]:
    """The releases that are deleted, and why each other one stays. `held` is what all nodes have found.

    With no `min_age_days`, only a hold keeps a release, even the active one.
    """
    if check or not prefix.state.is_dir():
        return _sort_out(prefix, min_age_days, held, ignore_holds)
    with prefix.lock(f"install-{prefix.arch}"):
        old, kept = _sort_out(prefix, min_age_days, held, ignore_holds)
        if not old:
            return old, kept
        if history.current(prefix) in old:
            prefix.discard(prefix.current)
        manifests = [releases.manifest_of(prefix.releases / name) for name in old]
        for name in old:
            prefix.discard(prefix.kernel_record(name))
            prefix.discard(prefix.releases / name)
            holds.release_venvs(prefix, name)
            with history.changing(prefix) as past:
                history.forget(past, name)
        releases.publish(prefix)
        others = [releases.manifest_of(path) for path in prefix.root.glob("*/releases/*")]
        for sha256 in _artifacts(manifests) - _artifacts(others):
            delete(prefix.state / "artifacts" / sha256)
    _prune_spack(prefix, old)
    return old, kept


def _sort_out(
    prefix: Prefix, min_age_days: Optional[float], held: List[str], ignore_holds: List[str]
) -> Tuple[List[str], Dict[str, str]]:
    status, past = releases.status(prefix), history.read(prefix)
    ours = [path for path in children(prefix.releases) if prefix.owns(path)]
    kept = dict.fromkeys({*held, *holds.of_all(prefix)} - set(ignore_holds), HELD)  # a job may have begun
    for path in ours if min_age_days is not None else []:
        # A queued job, or one on a node that shows no locks, may still want a release that was active lately.
        times = [path.lstat().st_mtime, *(past[key].get(path.name, 0) for key in ("last_active", "offered"))]
        if path.name == status["current"]:
            kept[path.name] = "it is active"
        elif path.name == status["previous"]:
            kept[path.name] = "a rollback goes to it"
        elif max(times) > time.time() - (min_age_days or 0) * 24 * 3600:
            kept.setdefault(path.name, f"it was active or installed within {min_age_days:g} days")
    names = [path.name for path in ours]
    return [name for name in names if name not in kept], {name: kept[name] for name in names if name in kept}


def _artifacts(manifests: List[Json]) -> Set[str]:
    entries = [
        entry for m in manifests for key in ("packages", "sample_packages") for entry in m.get(key, [])
    ]
    entries += [manifest.get("kernels") or {} for manifest in manifests]
    return {entry["sha256"] for entry in entries if "sha256" in entry}


def _prune_spack(prefix: Prefix, pruned: List[str]) -> None:
    """Uninstall the packages that only these builds needed. An unfinished build keeps its own."""
    builds = children(prefix.spack / "builds")
    doomed = [folder for folder in builds if folder.name in pruned]
    if not doomed:
        return
    kept = [
        lock.parent
        for folder in builds
        if folder not in doomed
        for lock in folder.glob("stacks/*/spack.lock")
    ]
    with spack_session.start(prefix, doomed[0].name, "", "spack-prune", "Pruning Spack's store") as session:
        if kept:
            session.spack("gc", "--yes-to-all", *(f"--except-environment={folder}" for folder in kept))
        else:
            delete(session.layout.store)
        for folder in doomed:
            delete(folder)


def start_generation(prefix: Prefix, since: int) -> None:
    with prefix.lock("generation"):
        write_record(prefix.generation, {**read_record(prefix.generation), "since": since})


def count_repair(prefix: Prefix, repairs: int) -> None:
    with prefix.lock("generation"):
        write_record(prefix.generation, {**read_record(prefix.generation), "repairs": repairs})


def clean(prefix: Prefix, check: bool) -> int:
    """No release needs a download, or Spack's binary cache, once it is installed."""
    if not (prefix.state / "ledger").is_dir():
        return 0
    with contextlib.ExitStack() as locks:
        if not check:  # a lock is a file
            locks.enter_context(spack_files.lock(prefix))
            locks.enter_context(prefix.lock(f"install-{prefix.arch}"))
        layout = spack_files.Layout(prefix, "")
        return delete_downloads(prefix.store, check) + _delete([layout.sources, layout.cache], check)


def delete_downloads(store: Store, check: bool) -> int:
    """Returns the bytes freed. What was compiled stays."""
    kinds = ("horovod-", "kernels-", "python-")
    records = [file for file in children(store.root / "built") if file.name.startswith(kinds)]
    compiled = {read_record(file).get("sha256") for file in records}
    downloads = [folder for folder in children(store.root / "artifacts") if folder.name not in compiled]
    return _delete([*downloads, store.root / "partial", store.root / spack_files.ON_CONTROLLER], check)


def _delete(folders: List[Path], check: bool) -> int:
    size = sum(file.lstat().st_size for folder in folders for file in folder.rglob("*") if not file.is_dir())
    for folder in [] if check else folders:
        delete(folder)
    return size


def remove(prefix: Prefix, check: bool) -> List[str]:
    """Remove this architecture; with the last one goes all that the architectures share."""
    if check or not _removable(prefix):
        return list(map(str, _removable(prefix)))
    with prefix.lock(f"install-{prefix.arch}"), prefix.lock("remove"):
        doomed = _removable(prefix)
        folders = [path for kind, path in prefix.ledger() if kind == "folder"]
        for path in doomed:
            prefix.discard(path)
        for record in (prefix.history, prefix.generation, prefix.nodes):
            delete(record)
        releases.publish(prefix)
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
