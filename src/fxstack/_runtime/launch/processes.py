"""Keeping track of all that a rank starts."""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import signal
from pathlib import Path
from typing import Iterable

from fxstack._runtime.launch.topology import text_of

_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Then a process stays among our descendants though it leaves its session or loses its parent."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))


class Guard:
    """A process that kills our process group if we die before we have dismissed it.

    It blocks all signals. So those that wait at it were sent to the whole group, and not to us alone.
    """

    def __init__(self) -> None:
        if os.getpgrp() != os.getpid():
            os.setpgid(0, 0)
        reader, self._writer = os.pipe()
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self.pid = os.fork()
        if not self.pid:
            try:
                os.closerange(0, reader)
                os.closerange(reader + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
                os.read(reader, 1)
            finally:
                os.killpg(0, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        os.close(reader)

    def has_seen(self, number: signal.Signals) -> bool:
        waiting = re.search(r"(?m)^ShdPnd:\s*(\w+)", text_of(Path(f"/proc/{self.pid}/status")))
        return bool(waiting and int(waiting[1], 16) >> (number - 1) & 1)

    def dismiss(self) -> None:
        with contextlib.suppress(ChildProcessError):  # it has died, and its number may be another's
            if not os.waitpid(self.pid, os.WNOHANG)[0]:
                os.kill(self.pid, signal.SIGKILL)
                os.waitpid(self.pid, 0)


def is_in_our_group(pid: int) -> bool:
    with contextlib.suppress(ProcessLookupError):
        return os.getpgid(pid) == os.getpgrp()
    return False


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
