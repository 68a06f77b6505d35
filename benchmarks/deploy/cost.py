"""Runs a command on the controller, and measures it and the lab's nodes meanwhile."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Callable, NamedTuple

import psutil

_PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    seconds: float
    controller_cpu: float
    serial_cpu: float  # the part in the command's first process, which more cores do not shorten
    controller_memory: int  # the peak, with shared pages counted once; 0 if not watched
    nodes_cpu: float

    @property
    def cpu(self) -> float:
        return self.controller_cpu + self.nodes_cpu


def measure(command: list[str], log: Path, nodes_cpu: Callable[[], float], watch_memory: bool = True) -> Cost:
    """Watching walks each fork's page tables, and can raise the CPU time of a command with many forks."""
    before = nodes_cpu()
    with ProcessPoolExecutor(1) as apart:
        status, seconds, cpu, serial, memory = apart.submit(_run, command, log, watch_memory).result()
    if status:
        raise SystemExit(f"{command[0]} failed:\n{log.read_text(errors='replace')[-4000:]}")
    return Cost(seconds, cpu, serial, memory, nodes_cpu() - before)


def _run(command: list[str], log: Path, watch_memory: bool) -> tuple[int, float, float, float, int]:
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)  # ssh's masters detach, and do all the encrypting
    start, peak = time.monotonic(), 0
    with log.open("wb") as stream:
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream)
    with ThreadPoolExecutor(1) as waiter:
        # Not reaped yet, so that its own times stay readable.
        ended = waiter.submit(os.waitid, os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        while watch_memory and wait([ended], 0.5).not_done:
            peak = max(peak, _memory())
    seconds, own = time.monotonic() - start, psutil.Process(child.pid).cpu_times()
    status = child.wait()
    for master in psutil.Process().children():
        master.send_signal(signal.SIGTERM)
        os.waitpid(master.pid, 0)
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return status, seconds, used.ru_utime + used.ru_stime, own.user + own.system, peak


def _memory() -> int:
    total = 0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total
