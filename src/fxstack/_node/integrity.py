"""The checksums of a release's files, and which files no longer have them."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, Iterable, List, Optional

from fxstack._errors import FxstackError
from fxstack._files import read_record, sha256_of, write_record
from fxstack._node.prefix import Prefix

CHECKSUMS = "etc/checksums.json"


def record(release: Path) -> None:
    names = []
    for folder, folders, files in os.walk(str(release)):
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        names += [os.path.relpath(os.path.join(folder, name), str(release)) for name in (*files, *links)]
    write_record(release / CHECKSUMS, {"files": _describe(release, names)})


def damaged_in(release: Path) -> Optional[List[str]]:
    """What is changed, missing or unreadable. None if the release is from before checksums were kept."""
    try:
        recorded = read_record(release / CHECKSUMS).get("files")
        if recorded is None:
            return [CHECKSUMS] if read_record(release / "manifest.json").get("checksums") else None
    except FxstackError:
        return [CHECKSUMS]
    found = _describe(release, recorded)
    return [name for name in recorded if found[name] != recorded[name]]


def damaged(prefix: Prefix, release: str) -> Optional[List[str]]:
    return damaged_in(prefix.releases / release)


def in_words(names: List[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _describe(release: Path, names: Iterable[str]) -> Dict[str, str]:
    def describe(name: str) -> str:
        path = release / name
        try:
            if path.is_symlink():
                return "-> " + os.readlink(str(path))
            return "{:o} {}".format(path.stat().st_mode & 0o555, sha256_of(path))  # it may be made read-only
        except OSError:
            return ""

    ordered = sorted(names)
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        return dict(zip(ordered, pool.map(describe, ordered)))
