"""Watching a submitted job from the login node: its state, its output, and the signals for it."""

from __future__ import annotations

import math
import os
import signal
import time
from pathlib import Path
from typing import Any

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import delete
from fxstack._core.mounts import NETWORK_FILE_SYSTEMS
from fxstack._core.process import attempt, tail
from fxstack._runtime.launch.console import Console
from fxstack._scheduler import batch, job_status
from fxstack._scheduler.job_status import Status

ENVIRONMENT = "environment"  # the user's, beside the script, of which the scheduler keeps a copy
_SILENT_SECONDS = 900  # a scheduler that does not answer for so long is given up
_ATTRIBUTE_CACHE_SECONDS = 70  # NFS may hide another node's new file for a minute
_CLEARING_SECONDS = 30  # beyond the grace, before a job that was asked to end is cancelled


class Watch:
    def __init__(
        self,
        scheduler: Any,
        name: str,
        folder: Path,
        console: Console,
        grace: int,
        ending: list[signal.Signals],
        to_pass_on: list[signal.Signals],
    ) -> None:
        self.scheduler, self.console, self.ending = scheduler, console, ending
        self._name, self._folder, self._grace, self._to_pass_on = name, folder, grace, to_pass_on
        self._offsets = {"stdout": 0, "stderr": 0}

    def follow(self, number: str) -> Status:
        """Until the job has ended. A signal ends it, but for a hang-up: a closed terminal costs no job."""
        status, stuck, cancel_at, heeded, cancelled = Status(""), "", math.inf, False, False
        began = answered = time.monotonic()
        while True:
            before = status
            status = Status(*self.scheduler.status(number, self._name, self._folder))
            self._show()
            if status.phase == job_status.ENDED:
                delete(self._folder / ENVIRONMENT)  # it may never have started
                if stuck:
                    raise BadInputError(f"Job {number} can never start ({stuck}), and was cancelled.")
                return status
            if status.phase != job_status.UNKNOWN:
                answered = time.monotonic()
            if set(self.ending) == {signal.SIGHUP} or time.monotonic() - answered > _SILENT_SECONDS:
                raise FxstackError(f"Job {number} goes on unwatched. {status.detail}".strip())
            if status != before and status.phase in (job_status.QUEUED, job_status.RUNNING) and not heeded:
                detail = f" ({status.detail})" if status.detail else ""
                self.console.say(f"Job {number} is {status.phase}{detail}")
            while self._to_pass_on:
                self._send(number, self._to_pass_on.pop(0), status)
            stuck = stuck or (status.detail if status.phase == job_status.STUCK else "")
            if self.ending and not heeded:  # cancelling would leave the ranks only the scheduler's grace
                asked = status.phase == job_status.RUNNING and self._send(number, signal.SIGTERM, status)
                began, heeded = time.monotonic(), True
                cancel_at = began + (self._grace + _CLEARING_SECONDS if asked else 0)
            again = signal.SIGINT in self.ending[1:]
            if not cancelled and (stuck or again or time.monotonic() >= cancel_at):
                cancelled, began = True, time.monotonic()
                failed, said = attempt([self.scheduler.CANCEL, number], 120)
                if failed and status.phase == job_status.UNKNOWN:
                    raise FxstackError(f"Job {number} could not be cancelled: {tail(said, 3)}")
            # The output is read often; the scheduler is asked less and less.
            self._show_for(min(0.5 + (time.monotonic() - began) / 20, 30))

    def _send(self, number: str, what: signal.Signals, status: Status) -> bool:
        failed, said = 1, "It is not running."
        if status.phase == job_status.RUNNING:
            failed, said = attempt(self.scheduler.signalling(number, what.name), 120)
        if failed:
            self.console.say(f"{what.name} could not be sent to job {number}. {tail(said, 3)}")
        return not failed

    def _show_for(self, seconds: float) -> None:
        end, signals = time.monotonic() + seconds, len(self.ending)
        while time.monotonic() < end and len(self.ending) == signals and not self._to_pass_on:
            time.sleep(0.2)
            self._show()

    def exit_status(self, patient: bool) -> int | None:
        cached = patient and batch.file_system(self._folder) in NETWORK_FILE_SYSTEMS
        deadline = time.monotonic() + (_ATTRIBUTE_CACHE_SECONDS if cached else 0)
        while True:
            written = "status" in os.listdir(self._folder)
            text = (self._folder / "status").read_text().strip() if written else ""
            self._show()
            if text.isdecimal() or time.monotonic() >= deadline:
                return int(text) if text.isdecimal() else None
            time.sleep(1)

    def show_the_rest(self) -> bool:
        """Returns whether all of the job's output has been shown."""
        while True:
            more = self._folder.is_dir() and self._show()
            if not self.console.flush(lambda: self.ending) or self.console.error:
                return False
            if not more:
                return True

    def _show(self) -> bool:
        """Copy what the job has added to its two files to ours. Returns whether some of it must wait."""
        present, more = os.listdir(self._folder), False  # listing makes NFS look again
        for descriptor, name in enumerate(self._offsets, 1):
            if name in present:
                with (self._folder / name).open("rb") as file:
                    file.seek(self._offsets[name])
                    for data in iter(lambda: file.read(1 << 20), b""):
                        if self.console.is_full(descriptor):
                            more = True
                            break
                        self._offsets[name] += len(data)
                        self.console.write(descriptor, data)
        if isinstance(self.console.error, BrokenPipeError) and signal.SIGPIPE not in self.ending:
            self.ending.append(signal.SIGPIPE)
        return more
