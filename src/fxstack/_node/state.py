"""What `fxstack status` and status.yml learn of a node. Changes nothing."""

import os

from fxstack._files import Json, read_record
from fxstack._node import integrity, releases
from fxstack._node.prefix import Prefix


def describe(prefix: Prefix, files: bool) -> Json:
    status = releases.status(prefix)
    active = status["current"]
    manifest = read_record(prefix.releases / active / releases.MANIFEST) if active else {}
    outside = [manifest.get("python", {}).get("path"), (manifest.get("mpi") or {}).get("launcher")]
    return {
        "arch": prefix.arch,
        "active": active,
        "complete": bool(manifest),
        "missing": [path for path in outside if path and not os.path.exists(path)],
        "damaged": integrity.damaged(prefix, active) if files and manifest else [],
    }
