"""Where a run's logs go, and its output on the way to them and to the user."""

from __future__ import annotations

import contextlib
import os
import select
import tempfile
import time
from pathlib import Path
from typing import BinaryIO, Callable

from fxstack._core.errors import BadInputError

IN_JOBS = "fxstack-logs"
RESULT = "result.json"
MOST_OPEN = 256


def name() -> str:
    return f"run-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"


def create(folder: Path) -> Path:
    try:
        folder.mkdir(0o700, parents=True)  # output may hold secrets
    except OSError as error:
        raise BadInputError(
            f"Cannot write logs in {folder.parent}: {error.strerror}. Give another --log-dir."
        ) from None
    return folder


def new_folder(parent: str | None, in_job: bool) -> Path | None:
    """In `parent`, where "" means no logs. By default, a place that cannot be written stops no job."""
    if parent is not None:
        return create(Path(parent, name()).absolute()) if parent else None
    with contextlib.suppress(BadInputError, OSError):
        if in_job:  # a node's own folders are out of reach once the job has ended
            return create(Path(IN_JOBS, name()).absolute())
    with contextlib.suppress(BadInputError, OSError):
        return create(Path(tempfile.gettempdir(), f"fxstack-{name()}"))
    return None


def attempts_in(folder: Path | None) -> int:
    return len(list(folder.glob("attempt-*"))) if folder else 0


def write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # ssh and mpirun make a terminal that they share with us non-blocking
            select.select([], [descriptor], [])


def say(text: str) -> None:
    with contextlib.suppress(OSError):
        write(2, f"fxstack: {text}\n".encode(errors="replace"))


class Logs:
    """One attempt's files. They are a copy of the output, so a full disk ends them and not the job."""

    def __init__(self, folder: Path | None, warn: Callable[[str], None]) -> None:
        self.folder, self._warn = folder, warn
        self._files: dict[str, BinaryIO] = {}

    def add(self, name: str, data: bytes) -> None:
        if not self.folder:
            return
        try:
            if name not in self._files:
                self.folder.mkdir(exist_ok=True)
                if len(self._files) >= MOST_OPEN:
                    self._files.popitem()[1].close()
                self._files[name] = (self.folder / f"{name}.log").open("ab", buffering=0)
            write(self._files[name].fileno(), data)
        except OSError as error:
            self._warn(f"The job goes on without logs: {error}")
            self.folder = None

    def close(self) -> None:
        for file in self._files.values():
            with contextlib.suppress(OSError):
                file.close()
