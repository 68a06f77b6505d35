"""Running `node` on many hosts at once. Each is a process of its own, so a lost host loses no other."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import selectors
import shlex
import signal
import subprocess
import time
from typing import Callable, Mapping

from fxstack._core.files import Json
from fxstack._core.own_release import Release
from fxstack._core.process import tail
from fxstack._node.system.job_keys import ssh_options
from fxstack._runtime.accept.node import MARK
from fxstack._runtime.launch import environment, processes
from fxstack._scheduler import hostlist

_CLEARING_SECONDS = 45  # `fxstack run` may take so long to stop its ranks
_SSH = ("-T", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30", "-o", "ServerAliveCountMax=10")


def slurm_nodes(inherited: Mapping[str, str]) -> list[str]:
    listed = inherited.get("SLURM_JOB_NODELIST")
    return hostlist.parse(listed) if listed else []


def command_for(host: str, release: Release, inherited: Mapping[str, str]) -> list[str]:
    program, own = (
        [f"{release.path}/bin/python", "-I", "-m", "fxstack._runtime.accept.node"],
        os.uname().nodename,
    )
    if host in ("localhost", own, own.partition(".")[0]):
        return program
    if host in slurm_nodes(inherited):
        step = ["--nodes=1", "--ntasks=1", "--ntasks-per-node=1", f"--nodelist={host}", "--whole"]
        return ["srun", *step, "--overcommit", "--cpu-bind=none", "--mpi=none", "--export=ALL", *program]
    return ["ssh", *ssh_options(inherited.get("HOME", "/")), *_SSH, host, shlex.join(program)]


class _Link:
    def __init__(self, host: str, command: list[str], request: Json, seconds: float) -> None:
        self.host, self.deadline, self.rest, self.said = host, time.monotonic() + seconds, b"", ""
        self._seconds, self._hung_up = seconds, False
        pipe = subprocess.PIPE
        # In its own session, so that Ctrl-C does not cut the way by which we stop it.
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, bufsize=0, start_new_session=True
        )
        assert self.process.stdin and self.process.stdout  # noqa: S101
        self._input, self.output = self.process.stdin, self.process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._input.write(json.dumps(request).encode() + b"\n")

    def read(self) -> list[Json] | None:
        """None once it has ended."""
        data, messages = self.output.read(1 << 16), []
        *lines, self.rest = (self.rest + (data or b"\n")).split(b"\n")
        for line in (line.decode(errors="replace").strip() for line in lines):
            with contextlib.suppress(ValueError):
                if line.startswith(MARK):
                    messages.append(json.loads(line[len(MARK) :]))
                    continue
            self.said = tail(f"{self.said}\n{line}", 10).strip()
        if messages and not self._hung_up:
            self.deadline = time.monotonic() + self._seconds
        return messages if data else None

    def watch(self, stop: bool) -> None:
        late = time.monotonic() > self.deadline
        if (stop or late) and not self._hung_up:
            self.said += f"\nIt was silent for {self._seconds:.0f} seconds." * late
            self._hung_up, self.deadline = True, time.monotonic() + _CLEARING_SECONDS
            self._input.close()
        elif late:
            self._kill()

    def close(self) -> str:
        """Its last words."""
        self._input.close()
        try:
            self.process.wait(_CLEARING_SECONDS)
        except subprocess.TimeoutExpired:
            self._kill()
        self.output.close()
        return self.said.strip() or f"It ended with status {self.process.wait()}."

    def _kill(self) -> None:
        processes.send(signal.SIGKILL, [*processes.descendants(self.process.pid), self.process.pid])


class Fleet:
    def __init__(self, release: Release, most: int, signals: list[signal.Signals]) -> None:
        self._release, self._most, self.signals = release, most, signals
        self._common = {"environment": environment.shared(os.environ), "folder": os.getcwd()}
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(2 * most + 100, hard)), hard))

    def ask(self, requests: dict[str, Json], seconds: float, hear: Callable[[str, Json], None]) -> Json:
        """The last words of each host that was started. One is given up after `seconds` of silence."""
        waiting, ended = list(reversed(requests)), {}
        with selectors.DefaultSelector() as selector:
            while selector.get_map() or (waiting and not self.signals):
                while waiting and not self.signals and len(selector.get_map()) < self._most:
                    host = waiting.pop()
                    command = command_for(host, self._release, os.environ)
                    try:
                        link = _Link(host, command, {**self._common, **requests[host]}, seconds)
                        selector.register(link.output, selectors.EVENT_READ, link)
                    except OSError as error:
                        ended[host] = f"Cannot start {command[0]}: {error.strerror}."
                for key, _ in selector.select(0.5):
                    messages = key.data.read()
                    for message in messages or []:
                        hear(key.data.host, message)
                    if messages is None:
                        selector.unregister(key.fileobj)
                        ended[key.data.host] = key.data.close()
                for key in selector.get_map().values():
                    key.data.watch(bool(self.signals))
        return ended
