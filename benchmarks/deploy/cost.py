"""Runs a command on the controller, and measures it and the lab's nodes meanwhile."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Callable, NamedTuple

import psutil

_PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    seconds: float
    controller_cpu: float
    controller_memory: int  # the peak, with shared pages counted once
    nodes_cpu: float

    @property
    def cpu(self) -> float:
        return self.controller_cpu + self.nodes_cpu


def measure(command: list[str], log: Path, nodes_cpu: Callable[[], float]) -> Cost:
    before = nodes_cpu()
    with ProcessPoolExecutor(1) as apart:
        status, seconds, cpu, memory = apart.submit(_run, command, log).result()
    if status:
        raise SystemExit(f"{command[0]} failed:\n{log.read_text(errors='replace')[-4000:]}")
    return Cost(seconds, cpu, memory, nodes_cpu() - before)


def _run(command: list[str], log: Path) -> tuple[int, float, float, int]:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # ssh's masters detach, and do all the encrypting
    start, peak = time.monotonic(), 0
    with log.open("wb") as stream:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream)
    while child.returncode is None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(0.5)
        peak = max(peak, _memory())
    seconds = time.monotonic() - start
    for master in psutil.Process().children():
        master.send_signal(signal.SIGTERM)
        os.waitpid(master.pid, 0)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return child.returncode, seconds, used.ru_utime + used.ru_stime, peak


def _memory() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total
