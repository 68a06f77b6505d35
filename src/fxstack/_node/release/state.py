"""What `fxstack status` and status.yml learn of a node. Changes nothing."""

import os

from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._node.release import history, holds, integrity, nodes, releases

_EVENTS = 20
_SHOWN = ("time", "release", "how", "by", "fxstack")


def describe(prefix: Prefix, files: bool, sizes: bool) -> Json:
    """With `sizes`, a release whose manifest has no size is measured."""
    status, past = releases.status(prefix), history.read(prefix)
    active = status["current"]
    manifests = {name: releases.manifest_of(prefix.releases / name) for name in status["releases"]}
    manifest = manifests.get(active or "", {})
    outside = [manifest.get("python", {}).get("path"), (manifest.get("mpi") or {}).get("launcher")]
    return {
        "arch": prefix.arch,
        "active": active,
        "complete": bool(manifest),
        "missing": [path for path in outside if path and not os.path.exists(path)],
        "damaged": integrity.damaged(prefix, active) if files and active and manifest else [],
        "verified": nodes.has_passed(prefix, active) if active else None,
        "failing": past["proofs"].get(active, {}).get("failing", False),
        "previous": status["previous"],
        "offered": status["offered"],
        "releases": {
            name: {
                "bytes": found.get("bytes") or (integrity.size_of(prefix.releases / name) if sizes else None),
                "created": found.get("created", 0),
                "proof": history.proof(past, name),
            }
            for name, found in manifests.items()
        },
        "holds": holds.of_all(prefix),
        "history": [{key: event[key] for key in _SHOWN} for event in past["events"][-_EVENTS:]],
    }
