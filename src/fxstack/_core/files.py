"""Atomic writes, locks and versioned JSON files."""

import contextlib
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Dict, Iterator, List, Union

from fxstack._core import lease
from fxstack._core.errors import FxstackError

Json = Dict[str, Any]

# Child processes inherit these, so a lock outlives a killed parent whose child still writes.
held_locks: List[int] = []


def sha256_of(path: Union[Path, str]) -> str:
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as stream:
        for block in iter(lambda: stream.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def fingerprint(value: object) -> str:
    """A short, stable name for JSON-like data."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def write_atomically(path: Path, content: bytes, mode: int = 0o644) -> bool:
    """Readers see the old content or the new, never a part. Returns whether anything changed."""
    if holds(path, content) and path.stat().st_mode & 0o777 == mode:
        return False
    descriptor, temporary = tempfile.mkstemp(dir=str(path.parent), prefix=".tmp-")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, str(path))
    except BaseException:
        delete(Path(temporary))
        raise
    return True


def link_atomically(path: Path, target: str) -> bool:
    """As write_atomically, for a symbolic link. The caller holds a lock."""
    if path.is_symlink() and os.readlink(str(path)) == target:
        return False
    temporary = path.with_name(f".tmp-{path.name}")
    delete(temporary)
    temporary.symlink_to(target)
    os.replace(str(temporary), str(path))
    return True


def write_record(path: Path, record: Json, version: int = 1) -> bool:
    text = json.dumps({"format": version, **record}, indent=2)
    return write_atomically(path, text.encode() + b"\n")


def read_record(path: Path, version: int = 1) -> Json:
    """The record at `path` without its format number, or {} if there is no such file."""
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except ValueError as error:
        raise FxstackError(f"{path} is damaged ({error}). Restore it, or delete it and run again.") from None
    found = record.pop("format", None) if isinstance(record, dict) else None
    if not isinstance(found, int):
        raise FxstackError(f"{path} has no format number, so fxstack did not write it. Move it away.")
    if found > version:
        raise FxstackError(f"{path} has format {found}; this fxstack reads up to {version}. Update fxstack.")
    return dict(record)


def delete(path: Path) -> None:
    """Delete a file, link or tree if it is there. Links are never followed."""
    with contextlib.suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(str(path))
        else:
            path.unlink()


def children(folder: Path) -> List[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def is_within(path: str, folder: str) -> bool:
    return os.path.commonpath([path, folder]) == os.path.normpath(folder)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for an exclusive lock. The kernel frees it when its holders die."""
    descriptor = os.open(str(path), os.O_RDWR | os.O_CREAT, 0o600)
    held_locks.append(descriptor)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        except OSError as error:
            raise FxstackError(
                f"Cannot lock {path}: {error.strerror}. Use a file system with locks "
                "(Lustre: mount with -o flock; NFS: without nolock)."
            ) from None
        with locked_between_jobs(path):
            yield
    finally:
        held_locks.remove(descriptor)
        os.close(descriptor)


@contextlib.contextmanager
def locked_between_jobs(path: Path, wait: bool = True) -> Iterator[None]:
    """For one who has the flock on `path`. Where that may not reach other jobs, this does."""
    from fxstack._core import mounts  # it imports this module

    scope = mounts.lock_scope(os.path.realpath(str(path)), mounts.table(), os.environ.get("PJM_JOBID", ""))
    with contextlib.ExitStack() as stack:
        if scope:
            stack.enter_context(lease.held(path.with_name(path.name + ".held"), scope, wait))
        yield
