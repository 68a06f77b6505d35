"""A key that lets the job's user go from the launching node to the others.

All is written as that user, so a home that root cannot write works and no link there can mislead root.
"""

import fcntl
import os
from pathlib import Path
from typing import List

from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._node.prefix import Prefix
from fxstack._node.process import attempt, become

KEY = ".ssh/fxstack_ed25519"  # our own, so the user's identities are neither touched nor spread


def ssh_options(home: str) -> List[str]:
    return ["-o", "BatchMode=yes", *(["-i", "~/" + KEY] if Path(home, KEY).exists() else [])]


def create(_: Prefix, user: str, known_hosts: List[str], check: bool) -> Json:
    become(user)
    key = Path.home() / KEY
    changed = _append("known_hosts", known_hosts, check) or not key.exists()
    if not key.exists():
        if check:
            return {"changed": True, "public_key": ""}
        key.parent.mkdir(mode=0o700, exist_ok=True)
        status, output = attempt(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "fxstack", "-f", str(key)]
        )
        if status:
            raise FxstackError(f"Cannot create {key}: {output}")
    return {"changed": changed, "public_key": key.with_suffix(".pub").read_text(encoding="ascii").strip()}


def authorize(_: Prefix, user: str, public_key: str, check: bool) -> bool:
    become(user)
    return _append("authorized_keys", [public_key], check)


def _append(name: str, lines: List[str], check: bool) -> bool:
    file = Path.home() / ".ssh" / name
    present = file.read_bytes().splitlines() if file.exists() else []
    if all(line.encode() in present for line in lines):
        return False
    if check:
        return True
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with os.fdopen(os.open(str(file), os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600), "r+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)  # nodes that share the home append at the same time
        text = stream.read()
        new = [line.encode() + b"\n" for line in lines if line.encode() not in text.splitlines()]
        stream.write((b"\n" if new and text and not text.endswith(b"\n") else b"") + b"".join(new))
    attempt(["restorecon", "-R", str(file.parent)])  # absent without SELinux
    return True
