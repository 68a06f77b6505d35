"""The nodes that use a prefix, and the releases that each has passed with its present software."""

import os
from pathlib import Path
from typing import Dict, List, Optional

from fxstack._core.files import Json, fingerprint, read_record, sha256_of, write_record
from fxstack._core.os_release import parse_os_release
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt

_OS_RELEASE = Path("/etc/os-release")
_LIBRARY_CACHE = Path("/etc/ld.so.cache")  # covers libraries that no package owns


def software() -> str:
    """Changes with the node's kernel, packages and shared libraries."""
    # Elsewhere, rpm would make a database in the caller's home.
    is_el = (
        _OS_RELEASE.exists() and parse_os_release(_OS_RELEASE.read_text("utf-8", "replace"))["family"] == "el"
    )
    packages = sorted(attempt(["rpm", "-qa"] if is_el else ["dpkg-query", "--show"], 120)[1].splitlines())
    libraries = sha256_of(_LIBRARY_CACHE) if os.access(_LIBRARY_CACHE, os.R_OK) else ""
    return fingerprint([os.uname().release, packages, libraries])


def read(prefix: Prefix) -> Optional[Dict[str, Json]]:
    """By inventory name. None if the prefix has no such record."""
    return read_record(prefix.nodes).get("nodes")


def record(prefix: Prefix, passed: List[Json], forget: List[str]) -> bool:
    """Each of `passed` has host, hostname, software and release. A scheduler's nodes have no hostname."""
    with prefix.lock("nodes"):
        nodes = read(prefix) or {}
        for each in passed:
            known = nodes.get(each["host"], {})
            releases = known["passed"] if known.get("software") == each["software"] else []
            nodes[each["host"]] = {
                "hostname": each["hostname"],
                "software": each["software"],
                "passed": sorted({*releases, each["release"]}),
            }
        kept = {host: node for host, node in sorted(nodes.items()) if host not in forget}
        return write_record(prefix.nodes, {"nodes": kept})


def has_passed(prefix: Prefix, release: str) -> Optional[bool]:
    """For this node. None if the prefix does not keep track of single nodes."""
    nodes = read(prefix)
    if nodes is None or not all(node["hostname"] for node in nodes.values()):
        return None
    here = (os.uname().nodename, software())
    return any((n["hostname"], n["software"]) == here and release in n["passed"] for n in nodes.values())
