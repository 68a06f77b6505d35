"""A key that lets the job's user go from the launching node to the others.

All is written as that user, so a home that root cannot write works and no link there can mislead root.
"""

import fcntl
import os
from pathlib import Path
from typing import List, Tuple

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, become

KEY = ".ssh/fxstack_ed25519"  # our own, so the user's identities are neither touched nor spread


def ssh_options(home: str) -> List[str]:
    return ["-o", "BatchMode=yes", *(["-i", "~/" + KEY] if Path(home, KEY).exists() else [])]


def create(_: Prefix, user: str, known_hosts: List[str], check: bool) -> Tuple[str, List[Diff]]:
    """The public key, which check mode may lack, and what changes."""
    become(user)
    key = Path.home() / KEY
    changes = _append("known_hosts", known_hosts, check)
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


def authorize(_: Prefix, user: str, public_key: str, check: bool) -> List[Diff]:
    become(user)
    return _append("authorized_keys", [public_key], check)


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
