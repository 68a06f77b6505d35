"""Which file system holds a path, from the text of /proc/self/mounts."""

import os
import re
from pathlib import Path
from typing import List, Tuple

from fxstack._core.files import Json, is_within

NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "lustre", "fefs", "lliofs", "gpfs", "beegfs", "cifs", "ceph", "panfs")


def table() -> str:
    try:
        return Path("/proc/self/mounts").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def mount_of(path: str, mounts: str) -> Json:
    kind, options = _mount(path, mounts)
    return {"fs": kind, "noexec": "noexec" in options}


def lacks_locks(path: str, mounts: str) -> bool:
    """Such a mount refuses locks, or grants them without telling other nodes."""
    kind, options = _mount(path, mounts)
    return "flock" not in options if kind == "lustre" else bool({"nolock", "noflock"} & set(options))


def lock_scope(path: str, mounts: str, pjm_job: str) -> str:
    """Whom a flock here keeps out, if some who share the file may be beyond it; else "".

    On LLIO that is one job. Login nodes see the same files as FEFS, which is a Lustre.
    """
    kind = _mount(path, mounts)[0]
    if kind not in ("lustre", "fefs") and "llio" not in kind:
        return ""
    if pjm_job:
        return "job-" + re.sub(r"\W", "-", pjm_job)
    return f"unknown-{os.urandom(8).hex()}" if "llio" in kind else "servers"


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
