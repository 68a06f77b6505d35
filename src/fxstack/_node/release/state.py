"""What `fxstack status` and status.yml learn of a node. Changes nothing."""

import os

from fxstack._core.files import Json, read_record
from fxstack._core.prefix import MANIFEST, Prefix
from fxstack._node.release import integrity, releases


def describe(prefix: Prefix, files: bool) -> Json:
    status = releases.status(prefix)
    active = status["current"]
    manifest = read_record(prefix.releases / active / MANIFEST) if active else {}
    outside = [manifest.get("python", {}).get("path"), (manifest.get("mpi") or {}).get("launcher")]
    return {
        "arch": prefix.arch,
        "active": active,
        "complete": bool(manifest),
        "missing": [path for path in outside if path and not os.path.exists(path)],
        "damaged": integrity.damaged(prefix, active) if files and active and manifest else [],
    }
