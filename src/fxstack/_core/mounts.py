"""Which file system holds a path, from the text of /proc/self/mounts."""

import re
from typing import List, Tuple

from fxstack._core.files import Json, is_within

NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "lustre", "fefs", "lliofs", "gpfs", "beegfs", "cifs", "ceph", "panfs")


def mount_of(path: str, mounts: str) -> Json:
    kind, options = _mount(path, mounts)
    return {"fs": kind, "noexec": "noexec" in options}


def lacks_locks(path: str, mounts: str) -> bool:
    """Such a mount refuses locks, or grants them without telling other nodes."""
    kind, options = _mount(path, mounts)
    return "flock" not in options if kind == "lustre" else bool({"nolock", "noflock"} & set(options))


def _mount(path: str, mounts: str) -> Tuple[str, List[str]]:
    """Kind and options of what holds `path`: the deepest mount point, and of equal ones the last."""
    found: Tuple[str, List[str]] = ("unknown", [])
    depth = -1
    for line in mounts.splitlines():
        _, escaped, kind, options = line.split(" ")[:4]
        point = re.sub(r"\\([0-7]{3})", lambda digits: chr(int(digits.group(1), 8)), escaped)
        if point.startswith("/") and is_within(path, point) and len(point) >= depth:
            found, depth = (kind, options.split(",")), len(point)
    return found
