"""Progress in bytes: one line that is redrawn on a terminal, and a plain one now and then in a log."""

from __future__ import annotations

import threading
import time

from fxstack._bundle.request import Request


def amount(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if size < 999.5:
            return f"{size:.0f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


class StoppedError(Exception):
    """Ends a worker once the run has failed or was interrupted."""


class Progress:
    def __init__(self, request: Request, title: str, total: int) -> None:
        self._request, self._title, self._total = request, title, total
        self._done, self._shown, self._lock = 0, time.monotonic(), threading.Lock()
        self.stopped = False

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self.stopped = True
        if self._request.redraw:
            self._request.redraw("")
        if self._done and not failure:
            self._request.say(f"{self._title}: {amount(self._done)}, done")

    def add(self, count: int) -> None:
        if self.stopped:
            raise StoppedError
        redraw = self._request.redraw
        with self._lock:
            self._done += count
            if count and time.monotonic() - self._shown >= (0.2 if redraw else 15):
                self._shown = time.monotonic()
                total = max(self._total, self._done)
                (redraw or self._request.say)(f"{self._title}: {amount(self._done)} of {amount(total)}")
