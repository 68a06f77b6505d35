"""A rank's program under its wrapper: its output, the signals for it, and its end."""

from __future__ import annotations

import json
import math
import os
import select
import signal
import subprocess
import time
import tty

from fxstack._core.files import Json
from fxstack._runtime.launch import channel, processes, signals
from fxstack._runtime.launch.channel import Channel
from fxstack._runtime.launch.waiting import Observer

STUCK_SECONDS = 5  # after SIGKILL, for a process that is stuck in the kernel
_LINE_SECONDS = 0.5  # an unfinished line waits this long for its end
_ECHO_SECONDS = 3  # a scheduler that signals a whole job reaches the program, and so does `fxstack run`
_TAKEN = (*signals.ENDING, *signals.PASSED_ON, signal.SIGALRM)


class _Stream:
    """One of the program's outputs, sent on in whole lines so that ranks do not break into each other's."""

    def __init__(self, kind: int, link: Channel, terminal: bool) -> None:
        self._kind, self._link, self._rest, self._since = kind, link, b"", 0.0
        self.reader, self.writer = _terminal() if terminal else os.pipe()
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
    try:
        reader, writer = os.openpty()
    except OSError:
        return os.pipe()
    tty.setraw(writer)
    return reader, writer


class Program:
    def __init__(self, link: Channel, terminal: bool, grace: float, report_period: float) -> None:
        self._link, self._grace = link, grace
        self._observer, self._period, self._reported = Observer(), report_period, time.monotonic()
        self._connected, self._stopping, self._paused = True, False, False
        processes.adopt_orphans()
        self._guard = processes.Guard()
        self._streams = [_Stream(channel.STDOUT, link, terminal), _Stream(channel.STDERR, link, False)]
        self._status: int | None = None  # negative for a signal
        self._received: dict[int, float] = {}  # when others last sent us each signal
        self._child = 0
        self._kill_at = math.inf
        self._oom_kills = processes.oom_kills()

    def run(self, command: list[str], environment: dict[str, str], orders: list[Json]) -> int:
        """`orders` have come already. Returns the wrapper's exit status."""
        self._start(command, {**environment, **self._observer.variables})
        self._obey(orders)
        # Success is final once the output has ended. After a failure, mpirun would kill the other ranks
        # as soon as we left, so we stay until all have been heard.
        while not self._stopping and (self._status != 0 or any(stream.open for stream in self._streams)):
            self._pump(0.2 if any(stream.open for stream in self._streams) or self._status else 0.05)
        stopped, heard = self._stopping, self._connected
        killed = stopped and self._stop_all()
        self._drain()
        self._link.say({"finished": True, "killed": killed})
        while self._connected:  # until all that we sent has been taken
            self._pump(1)
        self._guard.dismiss()
        return 1 if stopped and heard else 0  # with no one to wait for the others, a 1 would cut their grace

    def _start(self, command: list[str], environment: dict[str, str]) -> None:
        for number in _TAKEN:  # they are blocked only afterwards, since the program would inherit that
            signal.signal(number, lambda *_: None)
        out, err = (stream.writer for stream in self._streams)
        if not os.isatty(out):
            environment.setdefault("PYTHONUNBUFFERED", "1")
        try:  # MPI may have left descriptors open for the program
            child = subprocess.Popen(command, env=environment, stdout=out, stderr=err, close_fds=False)
            self._child, self._process = child.pid, child  # or Popen's finalizer could take its status
        except OSError as error:
            os.write(err, os.fsencode(f"Cannot start {command[0]}: {error.strerror}\n"))
            self._ended(126)
        signal.pthread_sigmask(signal.SIG_BLOCK, _TAKEN)
        os.close(out)
        os.close(err)

    def _pump(self, seconds: float, draining: bool = False) -> bool:
        """Handle what happens within that time. Returns whether there was output."""
        reading = draining or self._stopping or not self._paused
        streams = [stream for stream in self._streams if stream.open and reading]
        waited = [source.fileno() for source in streams] + [self._link.fileno()] * self._connected
        ready = select.select(waited, [], [], seconds)[0]
        self._take_signals()
        for stream in streams:
            if stream.fileno() in ready:
                stream.read()
            stream.flush(now=False)
        if self._link.fileno() in ready:
            frames = self._link.receive()
            self._connected = frames is not None
            self._obey([{"stop": True}] if frames is None else [json.loads(data) for _, data in frames])
        self._reap()
        if time.monotonic() - self._reported > self._period:
            self._report_waits()
        return any(stream.fileno() in ready for stream in streams)

    def _report_waits(self) -> None:
        self._reported, record = time.monotonic(), self._observer.record()
        if record:
            self._link.say({"waits": record})

    def _take_signals(self) -> None:
        """Launchers and schedulers signal the whole process group, so the program has had these."""
        for got in iter(lambda: signal.sigtimedwait(_TAKEN, 0), None):
            if got.si_pid == os.getpid():
                continue
            self._received[got.si_signo] = time.monotonic()
            if got.si_signo in signals.ENDING:
                self._link.say({"signal": got.si_signo})
                # mpirun's SIGKILL misses strays. It follows in a second, or with Open MPI 5 in a quarter.
                if "OMPI_COMM_WORLD_RANK" in os.environ and got.si_pid == os.getppid():
                    grace = 0 if "PRTE_LAUNCHED" in os.environ else 0.6
                    self._kill_at = min(self._kill_at, time.monotonic() + grace)

    def _obey(self, orders: list[Json]) -> None:
        for order in orders:
            self._paused = order.get("pause", self._paused)
            self._stopping = self._stopping or "stop" in order
            if "kill" in order:
                self._kill_at = 0
            elif "backtrace" in order:
                self._link.say({"backtrace": self._observer.backtrace(self._living())})
            elif order.get("signal") in (signal.SIGSTOP, signal.SIGCONT):
                processes.send(order["signal"], self._living())
            elif "signal" in order and not self._has_just_had(order["signal"]):
                os.killpg(0, order["signal"])

    def _has_just_had(self, number: int) -> bool:
        return time.monotonic() - self._received.get(number, -math.inf) < _ECHO_SECONDS

    def _drain(self) -> None:
        for _ in range(64):  # more than a pipe holds; the program's children may go on writing
            if not self._pump(0, draining=True):
                break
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
            if pid == self._child and self._status is None:
                self._ended(-os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))

    def _ended(self, status: int) -> None:
        self._status, kills, stopped = status, processes.oom_kills(), self._stopping
        if status:
            self._drain()  # its last words come before its status
        self._report_waits()
        oom = None if kills is None or self._oom_kills is None else kills > self._oom_kills
        self._link.say({"status": status, "oom": oom, "stopped": stopped})

    def _living(self) -> list[int]:
        return [pid for pid in processes.descendants(os.getpid()) if pid != self._guard.pid]

    def _stop_all(self) -> bool:
        """Each process gets SIGTERM once. Returns whether any needed SIGKILL."""
        self._kill_at, living = min(self._kill_at, time.monotonic() + self._grace), self._living()
        strays = [pid for pid in living if not processes.is_in_our_group(pid)]
        if not self._guard.has_seen(signal.SIGTERM):
            os.killpg(0, signal.SIGTERM)  # unlike a list of processes, this misses none that is just starting
        processes.send(signal.SIGTERM, strays)
        processes.send(signal.SIGCONT, living)
        while time.monotonic() < self._kill_at:
            self._pump_for(0.1)
            if not self._living():
                return False
        deadline, killed = time.monotonic() + STUCK_SECONDS, bool(self._living())
        while self._living() and time.monotonic() < deadline:
            processes.send(signal.SIGKILL, self._living())
            self._pump(0.05)
        return killed

    def _pump_for(self, seconds: float) -> None:
        """Looking for processes is slow, and a rank that saves may write much."""
        end = time.monotonic() + seconds
        while time.monotonic() < min(end, self._kill_at):
            self._pump(seconds / 2)
