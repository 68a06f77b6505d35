"""What a wrapper knows of its program: Horovod's record of its waits, and where its Python code is."""

from __future__ import annotations

import ctypes
import os
import re
import signal
import struct
import time
from pathlib import Path
from typing import Iterable, NamedTuple

from fxstack._runtime.launch import processes
from fxstack._runtime.launch.topology import text_of

_FIELDS = struct.Struct("5q")  # as in horovod/wait_record.h
_ANSWER_SECONDS = 2
_LONGEST_BACKTRACE = 20_000


class Record(NamedTuple):
    waiting: bool
    completed: int  # collectives
    waited: float  # seconds, of those that were measured
    measured: float


class Observer:
    """Both files are in memory, and are named through /proc so that they pass a shell script's programs."""

    def __init__(self) -> None:
        self._record, self._backtrace = _file_in_memory(), _file_in_memory()
        os.ftruncate(self._record, _FIELDS.size)
        self.variables = {
            "HOROVOD_WAIT_RECORD": f"/proc/{os.getpid()}/fd/{self._record}",
            "FXSTACK_BACKTRACE": f"/proc/{os.getpid()}/fd/{self._backtrace}",
        }

    def _fields(self) -> tuple[int, ...]:
        return _FIELDS.unpack(os.pread(self._record, _FIELDS.size, 0))

    def record(self) -> Record | None:
        """None until the rank's first collective."""
        pid, pending, completed, waited, measured = self._fields()
        # One that was suspended in a collective is what the others wait for.
        is_waiting = pending > 0 and _state(pid) not in ("", "T", "t", "Z")
        return Record(is_waiting, completed, waited / 1e9, measured / 1e9) if pid else None

    def backtrace(self, living: Iterable[int]) -> str:
        """Of the process that runs Horovod, or else of the first Python of a release."""
        horovods = self._fields()[0]
        pid = next(filter(_answers, sorted(living, key=lambda each: each != horovods)), None)
        if pid is None:
            return "  It runs no Python of a release."
        if _state(pid) in ("T", "t"):
            return f"  Its process {pid} is suspended, by a signal or a debugger."
        os.ftruncate(self._backtrace, 0)
        processes.send(signal.SIGURG, [pid])
        text, deadline = b"", time.monotonic() + _ANSWER_SECONDS
        while time.monotonic() < deadline:
            time.sleep(0.1)
            before, text = text, os.pread(self._backtrace, _LONGEST_BACKTRACE, 0)
            if text and text == before:
                break
        frames = text.decode(errors="replace").splitlines()[1:]  # the innermost first
        where = (
            "is stuck in the kernel, as on a file system that hangs" if _state(pid) == "D" else "is silent"
        )
        return "\n".join(reversed(frames)) or f"  Its process {pid} {where}."


def _file_in_memory() -> int:
    """A Python that was built on an older system, as conda's is, has no os.memfd_create."""
    descriptor = int(ctypes.CDLL(None).memfd_create(b"fxstack", 0))
    os.set_inheritable(descriptor, False)
    return descriptor


def _state(pid: int) -> str:
    return text_of(Path(f"/proc/{pid}/stat")).rpartition(")")[2].strip()[:1]


def _answers(pid: int) -> bool:
    """Whether it has a handler for the signal. startup.py registers that."""
    caught = re.search(r"(?m)^SigCgt:\s*(\w+)", text_of(Path(f"/proc/{pid}/status")))
    return bool(caught and int(caught[1], 16) >> (signal.SIGURG - 1) & 1)
