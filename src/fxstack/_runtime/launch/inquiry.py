"""Watching a running attempt for stalls, and asking its ranks where they are."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Callable

from fxstack._core.files import Json
from fxstack._runtime.launch import backtraces, diagnosis
from fxstack._runtime.launch.diagnosis import Failure
from fxstack._runtime.launch.stalls import Stalls
from fxstack._runtime.launch.waiting import Record

_ANSWER_SECONDS = 10


class Inquiry:
    def __init__(
        self,
        timeout: int,
        folder: Path | None,
        say: Callable[[str], None],
        tell: Callable[[int, Json], None],
        wait: Callable[[float, Callable[[], bool]], None],
    ) -> None:
        self._timeout, self._folder, self._say, self._tell, self._wait = timeout, folder, say, tell, wait
        self.stalls = Stalls(timeout)
        self._backtraces: dict[int, str] = {}
        self._checked = self._looked = time.monotonic()

    def note(self, rank: int, message: Json) -> None:
        if "waits" in message:
            self.stalls.note(rank, Record(*message["waits"]))
        if "backtrace" in message:
            self._backtraces[rank] = message["backtrace"]

    def check(self, running: Callable[[], dict[int, str]], is_held_up: bool) -> Failure | None:
        """`running` gives each rank's host. A reader of the output that holds the ranks up is no stall."""
        now = time.monotonic()
        self.stalls.advance(0 if is_held_up else now - self._checked)
        self._checked = now
        if now - self._looked < 0.5:
            return None
        self._looked, hosts = now, running()
        if self._folder and backtraces.is_asked(self._folder):
            backtraces.answer(self._folder, self._gather(hosts))
        if self.stalls.is_over_time:
            return self._describe(hosts, "A longer --stall-timeout allows more, and 0 turns it off.")
        if self.stalls.deserves_notice(list(hosts)):
            self._say(self._describe(hosts, f"The job ends at {self._timeout} s.").text)
        return None

    def _describe(self, hosts: dict[int, str], outlook: str) -> Failure:
        missing = {rank: hosts[rank] for rank in self.stalls.missing(list(hosts))}
        seconds, first = f"{self.stalls.seconds:.0f} s", min(missing, default=None)
        if missing:
            text = f"{diagnosis.name_ranks(missing)}. The others have waited in a collective for {seconds}."
        else:
            text = f"all ranks have waited for {seconds}, in different collectives or for the network."
        text = f"Stalled: {text} {outlook}\n{self._gather(missing or hosts)}"
        return Failure(diagnosis.STALL, text, first, "" if first is None else hosts[first])

    def _gather(self, hosts: dict[int, str]) -> str:
        self._backtraces.clear()
        for rank in hosts:
            self._tell(rank, {"backtrace": True})
        self._wait(_ANSWER_SECONDS, lambda: len(self._backtraces) >= len(hosts))
        return backtraces.merged(self._backtraces, hosts)
