"""Our own stdout and stderr. Threads write them, so that a reader who stops reading stops nothing else."""

from __future__ import annotations

import math
import os
import queue
import threading
import time
from typing import Callable

from fxstack._runtime.launch import logs

_FULL = 4 << 20  # bytes that wait for the reader before the ranks must
_MOST = 64 << 20  # ranks that are saving are never made to wait, so beyond this only their logs get it
_PATIENCE_SECONDS = 3


class _Writer:
    def __init__(self, errors: list[OSError]) -> None:
        self._errors, self._given, self._done = errors, 0, 0
        self._queue: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def pending(self) -> int:
        return self._given - self._done

    def put(self, descriptor: int, data: bytes) -> None:
        self._given += len(data)
        self._queue.put((descriptor, data))

    def _work(self) -> None:
        while True:
            descriptor, data = self._queue.get()
            try:
                logs.write(descriptor, data)
            except OSError as error:
                self._errors[:] = self._errors or [error]
            self._done += len(data)


class Console:
    def __init__(self) -> None:
        self._errors: list[OSError] = []
        for descriptor in (0, 1, 2):  # a closed one would go to our next socket or log, and our output too
            try:
                os.fstat(descriptor)
            except OSError:
                os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
        first = _Writer(self._errors)
        # One file keeps its order. Of two, one can be read while the other is stuck.
        self._writers = {1: first, 2: first if os.path.sameopenfile(1, 2) else _Writer(self._errors)}

    @property
    def error(self) -> OSError | None:
        """Why the first write failed, if one has."""
        return self._errors[0] if self._errors else None

    def is_full(self, descriptor: int) -> bool:
        return self._writers[descriptor].pending > _FULL

    def write(self, descriptor: int, data: bytes, droppable: bool = False) -> None:
        if not droppable or self._writers[descriptor].pending < _MOST:
            self._writers[descriptor].put(descriptor, data)

    def say(self, text: str) -> None:
        self.write(2, f"fxstack: {text}\n".encode(errors="replace"))

    def flush(self, must_end: Callable[[], object]) -> bool:
        """Returns whether the reader took everything. Once we must end, it has a few more seconds."""
        deadline = math.inf
        while any(writer.pending for writer in self._writers.values()):
            if must_end():
                deadline = min(deadline, time.monotonic() + _PATIENCE_SECONDS)
            if time.monotonic() > deadline:
                return False
            time.sleep(0.01)
        return True
