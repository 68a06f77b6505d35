"""Which releases a prefix holds, and moving `current` among them."""

import os
import time
from typing import Optional, Tuple

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, children, delete, read_record, write_record
from fxstack._core.prefix import MANIFEST, Prefix
from fxstack._node.facts.records import Installed

_REJECTED = "rejected"  # a file in a release that failed verification and was never active


def history(prefix: Prefix) -> Json:
    """came_from: the release that each one replaced. last_active: when each began or ceased to be current."""
    return {"came_from": {}, "last_active": {}, "training": None, **read_record(prefix.history)}


def current(prefix: Prefix) -> Optional[str]:
    return os.path.basename(os.readlink(str(prefix.current))) if prefix.current.is_symlink() else None


def status(prefix: Prefix) -> Installed:
    try:
        complete = [path for path in children(prefix.releases) if (path / MANIFEST).is_file()]
        usable = [path.name for path in complete if not (path / _REJECTED).exists()]
        kernels = {name: read_record(prefix.kernel_record(name)) for name in usable}
        active, past = current(prefix), history(prefix)
        pythons = [path.name for path in children(prefix.pythons) if (path / "bin/python3").exists()]
    except PermissionError:  # preflight reports it with the other findings
        return {
            "current": None,
            "previous": None,
            "since": None,
            "training": None,
            "releases": [],
            "pythons": [],
            "generation": 0,
            "kernels": {},
            "repairs": 0,
        }
    return {
        "current": active,
        "previous": past["came_from"].get(active),
        "since": past["last_active"].get(active),
        "training": past["training"],
        "releases": usable,
        "pythons": pythons,
        "generation": read_record(prefix.generation).get("since", 0),
        "kernels": {name: record for name, record in kernels.items() if record},
        "repairs": read_record(prefix.generation).get("repairs", 0),
    }


def holdings(prefix: Prefix) -> Tuple[bool, Installed]:
    """The facts `deployed` and `install`, which change during a run and need no compute node."""
    return os.path.isdir(prefix.state / "ledger"), status(prefix)


def activate(prefix: Prefix, name: Optional[str], expected: Optional[str], remember: bool) -> bool:
    """Point `current` at `name` (None: at nothing), unless another deployment has moved it."""
    with prefix.lock(f"install-{prefix.arch}"):
        active = current(prefix)
        if active == name:
            return False
        if active != expected:
            raise FxstackError(
                f"Another deployment made {active} active in {prefix.root} during this run. "
                "It stays active; run again to replace it."
            )
        if name and name not in status(prefix)["releases"]:
            raise FxstackError(f"{name} is not complete in {prefix.releases}. Run site.yml to install it.")
        prefix.claim(prefix.current)
        past = history(prefix)
        if remember:
            past["came_from"][name] = active
        past["last_active"].update(dict.fromkeys(filter(None, (active, name)), time.time()))
        write_record(prefix.history, past)  # first: it is right whether or not the rename follows
        if name:
            link = prefix.state / f"next-{prefix.arch}"
            delete(link)
            link.symlink_to(f"releases/{name}")
            os.replace(str(link), str(prefix.current))
        else:
            prefix.current.unlink()
    return True


def reject(prefix: Prefix, name: str) -> None:
    """Keep a failed release for inspection, but have the next run install it afresh."""
    with prefix.lock(f"install-{prefix.arch}"):
        if name in status(prefix)["releases"] and name not in history(prefix)["last_active"]:
            (prefix.releases / name / _REJECTED).touch()


def record_training(prefix: Prefix, training: Json) -> bool:
    with prefix.lock(f"install-{prefix.arch}"):
        return write_record(prefix.history, {**history(prefix), "training": training})
