"""A key that lets the job's user go from the launching node to the others.

All is written as that user, so a home that root cannot write works and no link there can mislead root.
"""

import fcntl
import os
import re
from pathlib import Path
from typing import List, Optional, Tuple

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import delete, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, become

KEY = ".ssh/fxstack_ed25519"  # our own, so the user's identities are neither touched nor spread
_PREFIXES = os.path.basename(KEY) + ".prefixes"  # beside it: the prefixes that need it
_OUR_LINE = re.compile(rb"(?m)^ssh-ed25519 \S+ fxstack(\n|\Z)")
_NFS_EXPORTS = Path("/var/lib/nfs/etab")


def ssh_options(home: str) -> List[str]:
    return ["-o", "BatchMode=yes", *(["-i", "~/" + KEY] if Path(home, KEY).exists() else [])]


def create(prefix: Prefix, user: str, known_hosts: List[str], check: bool) -> Tuple[str, List[Diff]]:
    """The public key, which check mode may lack, and what changes."""
    become(user)
    key = Path.home() / KEY
    changes = _append("known_hosts", known_hosts, check) + _append(_PREFIXES, [str(prefix.root)], check)
    if not key.exists():
        changes += diffs.of_lines(key, [], ["(a new private key)"])
        if check:
            return "", changes
        key.parent.mkdir(mode=0o700, exist_ok=True)
        status, output = attempt(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "fxstack", "-f", str(key)]
        )
        if status:
            raise FxstackError(f"Cannot create {key}: {output}")
    return key.with_suffix(".pub").read_text(encoding="ascii").strip(), changes


def authorize(prefix: Prefix, user: str, public_key: str, check: bool) -> List[Diff]:
    become(user)
    return _append("authorized_keys", [public_key], check) + _append(_PREFIXES, [str(prefix.root)], check)


def remove(prefix: Prefix, user: str, home_is_remote: Optional[bool], check: bool) -> Tuple[List[str], str]:
    """What is deleted, and else why the key stays. `home_is_remote` is None if no node goes on using it."""
    is_exported = os.access(_NFS_EXPORTS, os.R_OK) and bool(_NFS_EXPORTS.read_bytes())
    become(user)
    key = Path.home() / KEY
    listing, authorized = key.with_name(_PREFIXES), Path(os.path.realpath(key.with_name("authorized_keys")))
    lines = _read(authorized)
    files = [file for file in (key, key.with_suffix(".pub"), listing) if os.path.exists(file)]
    if not files and not _OUR_LINE.search(lines):
        return [], ""
    if home_is_remote is not None and (home_is_remote or is_exported):
        return [], "other nodes may share this home"
    others = [line for line in _read(listing).splitlines() if line != str(prefix.root).encode()]
    if others:
        if not check:
            write_atomically(listing, b"".join(line + b"\n" for line in others), 0o600)
        return [], f"the prefix {os.fsdecode(others[0])} needs it"
    if not check:
        if _OUR_LINE.search(lines):
            write_atomically(authorized, _OUR_LINE.sub(b"", lines), authorized.stat().st_mode & 0o777)
            attempt(["restorecon", str(authorized)])
        for file in files:
            delete(file)
    return [*map(str, files), *([f"fxstack's line in {authorized}"] if _OUR_LINE.search(lines) else [])], ""


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):  # a node that shares the home may have come first
        return b""


def _append(name: str, lines: List[str], check: bool) -> List[Diff]:
    file = Path.home() / ".ssh" / name
    present = file.read_bytes().splitlines() if file.exists() else []
    changes = diffs.of_lines(
        f"{file}, appended", [], [line for line in lines if line.encode() not in present]
    )
    if check or not changes:
        return changes
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with os.fdopen(os.open(str(file), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)  # nodes that share the home append at the same time
        text = stream.read()
        new = [line.encode() + b"\n" for line in lines if line.encode() not in text.splitlines()]
        stream.write((b"\n" if new and text and not text.endswith(b"\n") else b"") + b"".join(new))
    attempt(["restorecon", "-R", str(file.parent)])  # absent without SELinux
    return changes
