"""Keeping track of all that a rank starts."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import Iterable

from fxstack._launch.topology import text_of

_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Then a process stays among our descendants though it leaves its session or loses its parent."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def guard_group() -> subprocess.Popen[bytes]:
    """A shell that kills our process group if we die before we have killed that shell."""
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    script = "trap '' HUP INT QUIT TERM USR1 USR2 ALRM XCPU; read -r _; kill -s KILL 0"
    null = subprocess.DEVNULL
    return subprocess.Popen(
        ["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=null, stderr=null, env={}
    )


def descendants(ancestor: int) -> list[int]:
    """The living ones."""
    children: dict[int, list[int]] = {}
    dead = set()
    for pid in filter(str.isdecimal, os.listdir("/proc")):
        fields = text_of(Path("/proc", pid, "stat")).rpartition(")")[2].split()
        if len(fields) > 17:
            children.setdefault(int(fields[1]), []).append(int(pid))
            if fields[0] == "Z" and int(fields[17]) <= 1:  # else only its first thread has ended
                dead.add(int(pid))
    found = [ancestor]
    for parent in found:
        found += children.pop(parent, [])
    return [pid for pid in found[1:] if pid not in dead]


def send(number: signal.Signals, pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def oom_kills(root: Path = Path("/")) -> int | None:
    """How many processes the kernel has killed for memory: in our cgroup, or else on this node."""
    files, mounts = [], root / "sys/fs/cgroup"
    for controller, path in re.findall(r"(?m)^\d+:(memory|):/(.*)$", text_of(root / "proc/self/cgroup")):
        name = "memory.oom_control" if controller else "memory.events"
        files.append(mounts / controller / path / name)
    for file in [*files, root / "proc/vmstat"]:
        count = re.search(r"(?m)^oom_kill (\d+)$", text_of(file))
        if count:
            return int(count[1])
    return None
