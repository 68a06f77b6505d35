"""The wrapper of one rank: python -m fxstack._launch.rank PROGRAM ARGUMENT...

It reports its node, waits for its share of it, runs the program, and passes on its output and its ending.
When it loses `fxstack run`, it kills all that the program started.
"""

from __future__ import annotations

import contextlib
import json
import math
import os
import select
import signal
import socket
import subprocess
import sys
import time
import tty
from pathlib import Path

from fxstack import _proxy, _release
from fxstack._files import Json
from fxstack._kernels import choice
from fxstack._launch import channel, network, precheck, processes, topology
from fxstack._launch.channel import Channel
from fxstack._launch.command import RANK_VARIABLES

GRACE_SECONDS = 5  # between SIGTERM and SIGKILL
_CONNECT_SECONDS = 20
_LINE_SECONDS = 0.5  # an unfinished line waits this long for its end
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGXCPU)


def main(command: list[str]) -> int:
    environment = _environment_at_start()
    control = environment.pop(channel.VARIABLE, "")
    if not control:  # the line that --dry-run printed, run by hand
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
            signal.signal(number, signal.SIG_DFL)
        os.execve(command[0], command, environment)  # noqa: S606
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    greeting, key, port, host, *addresses = control.split(",")
    own, node = network.interfaces(), os.uname().nodename
    trials = [network.LOOPBACK] * (host == node) + network.in_order_of_trial(addresses, own)
    link = _connect(trials or [host], int(port), greeting)
    if not link:
        print(f"fxstack: {node} cannot reach {host} at {', '.join(trials)}, port {port}.", file=sys.stderr)
        return 1
    with link.socket, socket.socket() as reserved:
        # While this is bound, the port is given to no one else, but TensorFlow's server can listen on it.
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("", 0))
        rank, size = next((pair for pair in RANK_VARIABLES.items() if pair[0] in environment), ("", ""))
        hello = {"key": key, "rank": environment.get(rank, ""), "size": environment.get(size, "")}
        facts = {"topology": topology.read(os.sched_getaffinity(0)), "interfaces": own}
        fit = {"runnable": os.access(command[0], os.X_OK), "refusal": precheck.refusal(command, environment)}
        link.say({**hello, **facts, **fit, "host": node, "port": reserved.getsockname()[1]})
        orders = _messages(link)
        if not orders or "stop" in orders[-1]:
            return 1
        return _Rank(link).run(command, _prepare(orders[0], environment, link))


def _environment_at_start() -> dict[str, str]:
    """os.environ also has what a release's Python adds, which would pass for the user's choice."""
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return dict(entry.split("=", 1) for entry in entries if "=" in entry[1:] and entry[0] != "=")


def _connect(addresses: list[str], port: int, greeting: str) -> Channel | None:
    for address in addresses:
        with contextlib.suppress(OSError, ValueError):
            link = Channel(socket.create_connection((address, port), _CONNECT_SECONDS))
            if _messages(link) == [{"greeting": greeting}]:  # the same address may be another node's here
                link.socket.settimeout(None)
                return link
            link.socket.close()
    return None


def _messages(link: Channel) -> list[Json]:
    """Waits for one or more. None come once the connection has ended."""
    while True:
        frames = link.receive()
        if frames != []:
            return [json.loads(data) for _, data in frames or []]


def _prepare(order: Json, environment: dict[str, str], link: Channel) -> dict[str, str]:
    """Bind this process, so that the program inherits it. Returns the program's environment."""
    for what, bind in (
        ("cpus", lambda cpus: os.sched_setaffinity(0, cpus)),
        ("memory", topology.bind_memory),
    ):
        try:
            if order[what]:
                bind(order[what])
        except OSError as error:
            link.say({"warning": f"runs without binding its {what}: {error.strerror}"})
    defaults = choice.rank_defaults(order["defaults"], environment, _release.running())
    if order["unrouted"] and not network.site_chose_interfaces(order["mpi_root"], environment):
        defaults["OMPI_MCA_btl_tcp_if_exclude"] = ",".join(["lo", "sppp", *order["unrouted"]])
    # Another node's login scripts may have set a proxy again, and gRPC would send the job's traffic there.
    kept = {name: value for name, value in environment.items() if name.lower() not in _proxy.VARIABLES}
    ours = ",".join(sorted(set(defaults) - set(kept)))  # a sample may know better than these
    return {**defaults, **kept, **order["variables"], "FXSTACK_DEFAULTED": ours}


class _Stream:
    """One of the program's outputs, sent on in whole lines so that ranks do not break into each other's."""

    def __init__(self, kind: int, link: Channel) -> None:
        self._kind, self._link, self._rest, self._since = kind, link, b"", 0.0
        self.reader, self.writer = _terminal() if kind == channel.STDOUT else os.pipe()
        self.open = True

    def fileno(self) -> int:
        return self.reader

    def read(self) -> None:
        try:
            data = os.read(self.reader, 1 << 16)
        except OSError:  # how a terminal ends
            data = b""
        self.open = bool(data)
        lines, newline, rest = (self._rest + data).rpartition(b"\n")
        if newline:
            self._link.send(self._kind, lines + newline)
        if newline or not self._rest:
            self._since = time.monotonic()
        self._rest = rest

    def flush(self, now: bool) -> None:
        late = time.monotonic() - self._since > _LINE_SECONDS or len(self._rest) > 1 << 18
        if self._rest and (now or late or not self.open):
            self._link.send(self._kind, self._rest)
            self._rest = b""


def _terminal() -> tuple[int, int]:
    """As under mpirun alone: programs do not buffer what they write to a terminal."""
    try:
        reader, writer = os.openpty()
    except OSError:
        return os.pipe()
    tty.setraw(writer)
    return reader, writer


class _Rank:
    def __init__(self, link: Channel) -> None:
        self._link, self._connected, self._stopping = link, True, False
        self._streams = [_Stream(kind, link) for kind in (channel.STDOUT, channel.STDERR)]
        self._status: int | None = None  # negative for a signal
        self._signals: list[int] = []
        self._child = self._guard = 0
        self._kill_at = math.inf
        self._oom_kills = processes.oom_kills()

    def run(self, command: list[str], environment: dict[str, str]) -> int:
        processes.adopt_orphans()
        guard = processes.guard_group()
        self._guard = guard.pid
        # Launchers signal the whole process group, so the program gets these without us.
        for number in _ENDING_SIGNALS:
            signal.signal(number, lambda number, _: self._signals.append(number))
        for number in (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM):
            signal.signal(number, lambda *_: None)
        out, err = (stream.writer for stream in self._streams)
        if not os.isatty(out):
            environment.setdefault("PYTHONUNBUFFERED", "1")
        try:  # MPI may have left descriptors open for the program
            child = subprocess.Popen(command, env=environment, stdout=out, stderr=err, close_fds=False)
            self._child = child.pid
        except OSError as error:
            os.write(err, os.fsencode(f"Cannot start {command[0]}: {error.strerror}\n"))
            self._ended(126)
        os.close(out)
        os.close(err)

        # Success is final once the output has ended. After a failure, mpirun would kill the other ranks
        # as soon as we left, so we stay until all have been heard.
        while not self._stopping and (self._status != 0 or any(stream.open for stream in self._streams)):
            self._pump(0.2 if any(stream.open for stream in self._streams) or self._status else 0.05)
        stopped = self._stopping
        if stopped:
            self._kill_all()
        self._drain()
        self._link.say({"finished": True})
        while self._connected:  # until all that we sent has been taken
            self._pump(1)
        processes.send(signal.SIGKILL, [self._guard] if self._guard else [])
        with contextlib.suppress(ChildProcessError):
            os.waitpid(guard.pid, 0)
        return 1 if stopped else 0

    def _pump(self, seconds: float) -> bool:
        """Handle what happens within that time. Returns whether there was output."""
        streams = [stream for stream in self._streams if stream.open]
        waited = [source.fileno() for source in streams] + [self._link.fileno()] * self._connected
        ready = select.select(waited, [], [], seconds)[0]
        while self._signals:
            self._link.say({"signal": self._signals.pop(0)})
            # mpirun's SIGKILL misses strays. It follows in a second, or with Open MPI 5 in a quarter of one.
            if "OMPI_COMM_WORLD_RANK" in os.environ:
                grace = 0 if "PRTE_LAUNCHED" in os.environ else 0.6
                self._kill_at = min(self._kill_at, time.monotonic() + grace)
        for stream in streams:
            if stream.fileno() in ready:
                stream.read()
            stream.flush(now=False)
        self._reap()
        if self._link.fileno() in ready:  # the only message is "stop"
            self._stopping, self._connected = True, self._link.receive() is not None
        return any(stream.fileno() in ready for stream in streams)

    def _drain(self) -> None:
        deadline = time.monotonic() + 1  # the program's children may go on writing
        while self._pump(0) and time.monotonic() < deadline:
            pass
        for stream in self._streams:
            stream.flush(now=True)

    def _reap(self) -> None:
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not pid:
                return
            if pid == self._guard:
                self._guard = 0
            elif pid == self._child and self._status is None:
                self._ended(-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))

    def _ended(self, status: int) -> None:
        self._status, kills, stopped = status, processes.oom_kills(), self._stopping
        if status:
            self._drain()  # its last words come before its status
        oom = None if kills is None or self._oom_kills is None else kills > self._oom_kills
        self._link.say({"status": status, "oom": oom, "stopped": stopped})

    def _kill_all(self) -> None:
        def living() -> list[int]:
            return [pid for pid in processes.descendants(os.getpid()) if pid != self._guard]

        start = time.monotonic()
        self._kill_at = min(self._kill_at, start + GRACE_SECONDS)
        processes.send(signal.SIGTERM, living())
        while living() and time.monotonic() - start < 2 * GRACE_SECONDS:  # one may be stuck in the kernel
            if time.monotonic() > self._kill_at:
                processes.send(signal.SIGKILL, living())
            self._pump(0.05)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
