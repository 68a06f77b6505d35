"""The signals that `fxstack run` takes for the ranks."""

from __future__ import annotations

import contextlib
import math
import signal
import time
from typing import ContextManager, Iterator

PASSED_ON = (signal.SIGUSR1, signal.SIGUSR2)
ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGXCPU, signal.SIGHUP)
# Schedulers send these to every process of a job. mpirun would kill the ranks, or pass on what we do too.
KEPT_FROM_LAUNCHERS = (signal.SIGTERM, signal.SIGXCPU, *PASSED_ON)
_ECHO_SECONDS = 1  # one that is sent to a process group also comes from a shell in it that passes it on


@contextlib.contextmanager
def noting(*numbers: signal.Signals) -> Iterator[list[signal.Signals]]:
    """These go into the list, in place of what they would do."""
    noted: list[signal.Signals] = []
    last: dict[int, float] = {}

    def note(number: int, _: object) -> None:
        if time.monotonic() - last.get(number, -math.inf) > _ECHO_SECONDS:
            last[number] = time.monotonic()
            noted.append(signal.Signals(number))

    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def noting_the_end() -> ContextManager[list[signal.Signals]]:
    """Those that ask us to end, so that a second cannot cut the clearing up short."""
    nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return noting(*(number for number in ENDING if number != signal.SIGHUP or not nohup))
