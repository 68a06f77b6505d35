"""The checksums of a release's files, and which files no longer have them."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Dict, Iterable, Iterator, List, Optional

from fxstack._core.errors import FxstackError
from fxstack._core.files import read_record, sha256_of, write_record
from fxstack._core.prefix import Prefix

CHECKSUMS = "etc/checksums.json"
_BATCH = 256


def without_bytecode(release: Path) -> Dict[str, str]:
    """A start on `record`, that can be made while bytecode is still being written."""
    return _describe(release, _names(release, skip="__pycache__"))


def record(release: Path, known: Optional[Dict[str, str]] = None) -> None:
    known = known or {}
    files = {**known, **_describe(release, set(_names(release)).difference(known))}
    write_record(release / CHECKSUMS, {"files": dict(sorted(files.items()))})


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


def size_of(release: Path) -> int:
    return sum(os.lstat(f"{release}/{name}").st_size for name in _names(release))


def in_words(names: List[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _names(release: Path, skip: str = "", inside: str = "") -> Iterator[str]:
    for entry in list(os.scandir(f"{release}/{inside}")):
        if not entry.is_dir(follow_symlinks=False):
            yield inside + entry.name
        elif entry.name != skip:
            yield from _names(release, skip, f"{inside}{entry.name}/")


def _describe(release: Path, names: Iterable[str]) -> Dict[str, str]:
    """Most files are small: a Path or a future for each would cost more than hashing it."""

    def describe_batch(start: int) -> Dict[str, str]:
        return {name: _describe_file(f"{release}/{name}") for name in ordered[start : start + _BATCH]}

    ordered = sorted(names)
    with ThreadPoolExecutor(min(8, len(os.sched_getaffinity(0)))) as pool:
        batches = pool.map(describe_batch, range(0, len(ordered), _BATCH))
        return {name: found for batch in batches for name, found in batch.items()}


def _describe_file(path: str) -> str:
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            return "-> " + os.readlink(path)
        return "{:o} {}".format(mode & 0o555, sha256_of(path))  # it may be made read-only
    except OSError:
        return ""
