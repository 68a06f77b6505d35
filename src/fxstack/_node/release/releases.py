"""Which releases a prefix holds, and moving `current` among them."""

import json
import os
import time
from pathlib import Path
from typing import List, Optional, Tuple

from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, children, link_atomically, read_record
from fxstack._core.prefix import MANIFEST, Prefix
from fxstack._node.facts.records import Installed
from fxstack._node.release import history, module_list, nodes

_REJECTED = "rejected"  # a file in a release that failed verification and was never published


def manifest_of(path: Path) -> Json:
    """Empty if the release has none, or one that was cut short."""
    try:
        json.loads((path / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return {}
    return {"name": path.name, **read_record(path / MANIFEST)}


def usable(prefix: Prefix) -> List[str]:
    return [p.name for p in children(prefix.releases) if manifest_of(p) and not (p / _REJECTED).exists()]


def nothing_installed() -> Installed:
    return {
        "current": None,
        "previous": None,
        "training": None,
        "releases": [],
        "damaged": [],
        "offered": [],
        "pythons": [],
        "generation": 0,
        "kernels": {},
        "repairs": 0,
        "nodes": None,
    }


def status(prefix: Prefix) -> Installed:
    try:
        return _status(prefix)
    except PermissionError:  # preflight reports it with the other findings
        return nothing_installed()


def _status(prefix: Prefix) -> Installed:
    names, active, past = usable(prefix), history.current(prefix), history.read(prefix)
    kernels = {name: read_record(prefix.kernel_record(name)) for name in names}
    sound = [name for name in names if history.proof(past, name) != history.FAILED]
    folders = [path.name for path in children(prefix.releases)]
    return {
        "current": active,
        "previous": next((name for name in history.earlier(past, active) if name in sound), None),
        "training": past["training"],
        "releases": names,
        "damaged": [name for name in folders if name not in names and history.was_published(past, name)],
        "offered": [name for name in sound if name != active and _awaits_promotion(past, name)],
        "pythons": [path.name for path in children(prefix.pythons) if (path / "bin/python3").exists()],
        "generation": read_record(prefix.generation).get("since", 0),
        "kernels": {name: record for name, record in kernels.items() if record},
        "repairs": read_record(prefix.generation).get("repairs", 0),
        "nodes": nodes.read(prefix),
    }


def _awaits_promotion(past: Json, name: str) -> bool:
    """An activation that was reverted or cut short does not count."""
    events, since = past["events"], past["offered"].get(name)
    undone = {number - 1 for number, event in enumerate(events) if event["how"] == history.REVERTED}
    lasting = [event for number, event in enumerate(events) if number not in undone]
    return since is not None and not any(e["release"] == name and e["time"] >= since for e in lasting)


def holdings(prefix: Prefix) -> Tuple[bool, Installed]:
    """The facts `deployed` and `install`, which change during a run and need no compute node."""
    return os.path.isdir(prefix.state / "ledger"), status(prefix)


def activate(prefix: Prefix, name: Optional[str], expected: Optional[str], event: Json) -> bool:
    """Point `current` at `name` (None: at nothing), unless another deployment has moved it."""
    with prefix.lock(f"install-{prefix.arch}"):
        active = history.current(prefix)
        if active == name:
            return False
        if active != expected:
            raise FxstackError(
                f"Another deployment made {active} active in {prefix.root} during this run. "
                "It stays active; run again to replace it."
            )
        if name and name not in usable(prefix):
            raise FxstackError(f"{name} is not complete in {prefix.releases}. Run site.yml to install it.")
        prefix.claim(prefix.current)
        if name:
            module_list.add(prefix, name)  # it is the default from the moment of the rename
        with history.changing(prefix) as past:  # first: it is right whether or not the rename follows
            history.enter(past, active, name, event)
        if name:
            link_atomically(prefix.current, f"releases/{name}")
        else:
            prefix.current.unlink()
        publish(prefix)
    return True


def offer(prefix: Prefix, name: str) -> bool:
    """Let users try a release by its name."""
    with prefix.lock(f"install-{prefix.arch}"):
        is_new = not _awaits_promotion(history.read(prefix), name)
        if is_new:
            with history.changing(prefix) as past:
                past["offered"][name] = time.time()
        publish(prefix)
    return is_new


def publish(prefix: Prefix, check: bool = False) -> List[Diff]:
    """Bring the modules up to date with the history, and say what changed. The caller holds the lock."""
    past, active = history.read(prefix), history.current(prefix)
    sound = [name for name in usable(prefix) if name == active or history.proof(past, name) != history.FAILED]
    # A release that was rolled back stands for its stack only if no other does.
    by_age = sorted(past["last_active"], key=past["last_active"].get, reverse=True)
    promoted = [name for name in (active, *history.earlier(past, active), *by_age) if name in sound]
    listed = [name for name in sound if history.was_published(past, name) or name == active]
    return module_list.update(prefix, listed, list(filter(None, promoted)), check)


def reject(prefix: Prefix, name: str) -> None:
    """Keep a failed release for inspection, but have the next run install it afresh."""
    with prefix.lock(f"install-{prefix.arch}"):
        is_in_use = history.was_published(history.read(prefix), name) or name == history.current(prefix)
        if name in usable(prefix) and not is_in_use:
            (prefix.releases / name / _REJECTED).touch()


def record_training(prefix: Prefix, name: str, training: Optional[Json]) -> None:
    """`training` is None if the job failed."""
    with prefix.lock(f"install-{prefix.arch}"):
        with history.changing(prefix) as past:
            passed = bool(training) or history.proof(past, name) == history.PASSED
            past["proofs"][name] = {"passed": passed, "failing": not training}
            if training or (past["training"] and past["training"]["job"]["release"] == name):
                past["training"] = training
        publish(prefix)
