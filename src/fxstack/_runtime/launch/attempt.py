"""One start of the launcher: gathering the ranks, letting them go, and stopping all when one fails."""

from __future__ import annotations

import contextlib
import functools
import hmac
import json
import math
import os
import re
import selectors
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Callable

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.launch import (
    channel,
    diagnosis,
    keys,
    launcher,
    layout,
    logs,
    network,
    processes,
    stalls,
    topology,
)
from fxstack._runtime.launch.channel import Channel
from fxstack._runtime.launch.command import Launch
from fxstack._runtime.launch.console import Console
from fxstack._runtime.launch.diagnosis import Ending, Failure
from fxstack._runtime.launch.inquiry import Inquiry
from fxstack._runtime.launch.program import STUCK_SECONDS
from fxstack._runtime.launch.request import Request

_GATHER_SECONDS = 300  # with no further rank, after the first
_CAUSE_SECONDS = 15  # for the rank that others have lost to tell why
_TAIL = 32_000


@dataclass(frozen=True)
class Run:
    """What all attempts of a run have in common."""

    launch: Launch
    request: Request
    console: Console
    folders: list[str]  # the working folder's names
    grace: float
    settle: float  # how long a scheduler's signal may take to reach the ranks by itself
    reason_to_stop: Callable[[], Failure | None]
    ending: list[signal.Signals]
    to_pass_on: list[signal.Signals]
    log_folder: Path | None


class _Peer:
    """A wrapper, as far as we have heard from it."""

    def __init__(self, link: Channel) -> None:
        self.link, self.rank = link, -1
        self.hello: Json = {}
        self.errors, self.memory = b"", ""
        self.trusted = self.ended = self.finished = self.killed = False
        self.in_line = {channel.STDOUT: False, channel.STDERR: False}


def _name(peers: list[_Peer]) -> str:
    return diagnosis.name_ranks({peer.rank: peer.hello["host"] for peer in peers})


class Attempt:
    def __init__(self, run: Run, number: int, files: logs.Logs) -> None:
        self._run, self._launch, self._console = run, run.launch, run.console
        self._number, self._logs = number, files
        self._selector = selectors.DefaultSelector()
        self._greeting, self._key = os.urandom(8).hex(), os.urandom(16).hex()
        self._connected: set[_Peer] = set()
        self._paused: dict[_Peer, int] = {}  # with the descriptor that is full
        self._ranks: dict[int, _Peer] = {}
        self._endings: list[Ending] = []
        self._failure: Failure | None = None  # one that is no rank's
        self._signalled: Failure | None = None
        self._stop_at = math.inf
        self._started = self._stopping = self._launcher_ended = False
        self._launcher_said = b""
        self._running: list[_Peer] = []  # when they were told to stop
        self._inquiry = Inquiry(
            run.request.stall_timeout, run.log_folder, run.console.say, self._tell, self._wait
        )
        variables = {**run.launch.users, **run.launch.settings}
        del variables[channel.VARIABLE]
        setup = {
            "environment": {channel.encode(name): channel.encode(value) for name, value in variables.items()},
            "folders": list(map(channel.encode, run.folders)),
            "by_scheduler": run.launch.by_scheduler,
            "terminal": os.isatty(1),
            "grace": run.grace,
            "report_period": stalls.report_period(run.request.stall_timeout),
        }
        self._setup = json.dumps(setup).encode()

    def run(self) -> Failure | None:
        """Returns once the launcher and every rank have gone."""
        launch = self._launch
        self._listener = socket.create_server((network.LOOPBACK if launch.local else "", 0), backlog=4096)
        self._selector.register(self._listener, selectors.EVENT_READ, self._accept)
        place = [str(self._listener.getsockname()[1]), os.uname().nodename]
        place += [network.LOOPBACK] if launch.local else network.own_addresses()
        control = ",".join([self._greeting, "" if launch.gloo else self._key, *place])
        with self._listener, self._selector, contextlib.closing(self._logs), contextlib.ExitStack() as stack:
            if launch.gloo:
                stack.callback(keys.discard, self._greeting)
                failure = self._deliver_key()
                if failure:
                    return failure
            process = stack.enter_context(launcher.started(launch, control))
            for descriptor, stream in enumerate((process.stdout, process.stderr), 1):
                assert stream  # noqa: S101
                relay = functools.partial(self._relay, stream, descriptor)
                self._selector.register(stream, selectors.EVENT_READ, relay)
            try:
                self._watch(process)
            finally:
                self._stop(process)
        spent = self._inquiry.stalls.time_spent(
            {rank: peer.hello["host"] for rank, peer in self._ranks.items()}
        )
        failure = self._verdict(process.returncode)
        if spent and (not failure or failure.cause in (diagnosis.TIME, diagnosis.INTERRUPTED)):
            self._console.say(spent)
        return failure and failure._replace(text=failure.text + self._who_was_left())

    def _deliver_key(self) -> Failure | None:
        try:
            keys.deliver(self._key, self._greeting, self._launch.hosts, lambda: self._run.ending)
        except keys.UndeliveredError as error:
            self._console.write(2, str(error).encode())
            failure = diagnosis.of_launcher(f"ssh {error.host}", error.status, str(error), [error.host])
            return self._run.reason_to_stop() or failure
        return self._run.reason_to_stop()

    def _watch(self, process: subprocess.Popen[bytes]) -> None:
        while process.poll() is None and time.monotonic() < self._stop_at and not self._failure:
            self._pump(0.01 if self._paused else 0.1)
            launcher.pass_typing(process)
            self._pass_signals_on()
            self._failure = self._failure or self._run.reason_to_stop()
            if self._started and not self._failure:
                self._failure = self._inquiry.check(self._running_hosts, bool(self._paused))
        if self._run.ending:
            self._wait(self._run.settle, lambda: False)
        self._wait(1, lambda: not self._pump(0))  # what was on its way
        self._failure = self._failure or (None if process.returncode == 0 else self._run.reason_to_stop())
        self._launcher_ended = process.poll() is not None

    def _pass_signals_on(self) -> None:
        while self._run.to_pass_on:
            number = self._run.to_pass_on.pop(0)
            if number == signal.SIGTSTP:  # Ctrl-Z
                self._tell_all({"signal": signal.SIGSTOP})
                os.kill(os.getpid(), signal.SIGSTOP)
                self._tell_all({"signal": signal.SIGCONT})
            elif self._started:
                self._wait(self._run.settle, lambda: False)
                self._tell_all({"signal": number})
            else:
                self._console.say(f"{number.name} is ignored, since no rank has started yet.")

    def _running_hosts(self) -> dict[int, str]:
        return {rank: peer.hello["host"] for rank, peer in self._ranks.items() if not peer.ended}

    def _tell(self, rank: int, order: Json) -> None:
        self._ranks[rank].link.say(order)

    def _tell_all(self, order: Json) -> None:
        for peer in self._connected if self._started else ():
            if peer.rank >= 0:
                peer.link.say(order)

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        self._stopping = True
        self._stop_listening()
        self._running = [peer for peer in self._ranks.values() if self._started and not peer.ended]
        for peer in self._connected:
            peer.link.say({"stop": True})
        self._give_grace()
        for peer in self._connected:
            peer.link.hang_up()
        # A launcher ends by itself when its ranks do, and is best left to clear up undisturbed.
        self._wait(10 if self._ranks else 0, lambda: process.poll() is not None)
        if process.poll() is None:
            process.send_signal(signal.SIGINT)
            self._wait(10, lambda: process.poll() is not None)
        if process.poll() is None:
            processes.send(signal.SIGKILL, [*processes.descendants(process.pid), process.pid])
        self._wait(2, lambda: not self._connected)
        for peer in list(self._connected):
            self._drop(peer)

    def _give_grace(self) -> None:
        def saving() -> list[_Peer]:
            return [peer for peer in self._connected if peer.rank >= 0 and not peer.finished]

        def is_over() -> bool:
            self._pass_signals_on()
            return not saving() or signal.SIGINT in self._run.ending[signals_before:]

        signals_before, grace = len(self._run.ending), self._run.grace
        self._wait(min(grace, 2), is_over)
        if grace > 2 and not is_over():
            self._console.say(
                f"Waiting up to {grace:.0f} seconds for {_name(saving())} to end. Ctrl-C kills them now."
            )
            self._wait(grace - 2, is_over)
        if signal.SIGINT in self._run.ending[signals_before:]:
            self._tell_all({"kill": True})
        self._wait(STUCK_SECONDS + 10, lambda: not saving())

    def _who_was_left(self) -> str:
        is_news = self._running and self._failure and self._failure.cause != diagnosis.STALL
        killed = [peer for peer in self._ranks.values() if peer.killed]
        text = f"\nStill running then: {_name(self._running)}." if is_news else ""
        return text + (f"\nStill running after SIGTERM, and killed: {_name(killed)}." if killed else "")

    def _verdict(self, status: int) -> Failure | None:
        failure = self._failure or diagnosis.first_failure(self._endings)
        if self._failure or (status == 0 and self._started):
            return failure
        if failure and not self._signalled:
            return failure
        if not self._started and (status == 0 or not self._launcher_ended):
            return self._wrong_size(f"only {len(self._ranks)} started")
        # The launcher acted before we did, so the ranks that it ended are not to blame.
        said = self._launcher_said.decode(errors="replace")
        hosts = {rank: peer.hello["host"] for rank, peer in self._ranks.items()}
        aborted = diagnosis.of_abort(said, hosts, self._endings)
        program = os.path.basename(self._launch.command[0])
        own = diagnosis.of_launcher(program, status, said, self._silent_hosts())
        if own.cause == diagnosis.UNREACHABLE:
            return own
        return aborted or failure or self._signalled or own

    def _silent_hosts(self) -> list[str]:
        heard = [peer.hello["host"] for peer in self._ranks.values() if peer.ended or not self._started]
        short = {host.partition(".")[0] for host in (*heard, "localhost", os.uname().nodename)}
        return [host for host in self._launch.hosts if host.partition(".")[0] not in short]

    def _wrong_size(self, finding: str) -> Failure:
        return Failure(
            diagnosis.WORLD_SIZE,
            f"The world size is not what was asked for: {self._launch.ranks} ranks, but {finding}. "
            "`fxstack doctor` checks that the launcher is from Horovod's MPI.",
        )

    def _wait(self, seconds: float, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline:
            self._pump(0.02)

    def _pump(self, seconds: float) -> bool:
        events = self._selector.select(seconds)
        for key, _ in events:
            key.data()
        for peer in [peer for peer, full in self._paused.items() if not self._console.is_full(full)]:
            del self._paused[peer]
            peer.link.say({"pause": False})
        return bool(events)

    def _stop_within(self, seconds: float) -> None:
        self._stop_at = min(self._stop_at, time.monotonic() + seconds)

    def _relay(self, stream: IO[bytes], descriptor: int) -> None:
        data = os.read(stream.fileno(), 1 << 16)
        if not data:
            self._selector.unregister(stream)
        self._launcher_said = (self._launcher_said + data)[-_TAIL:]
        self._logs.add("launcher", data)
        if not self._stopping:  # from then on it only reports what we did
            self._console.write(descriptor, data, droppable=True)

    def _accept(self) -> None:
        if self._listener.fileno() >= 0:
            with contextlib.suppress(ConnectionError):
                peer = _Peer(Channel(self._listener.accept()[0]))
                self._connected.add(peer)
                self._selector.register(peer.link, selectors.EVENT_READ, functools.partial(self._hear, peer))
                peer.link.say({"greeting": self._greeting})

    def _stop_listening(self) -> None:
        if self._listener.fileno() >= 0:
            self._selector.unregister(self._listener)
            self._listener.close()

    def _drop(self, peer: _Peer) -> None:
        self._selector.unregister(peer.link)
        peer.link.socket.close()
        self._connected.remove(peer)
        if peer.rank >= 0 and not peer.ended and not self._stopping:
            if self._started:
                self._ended(peer, Ending(peer.rank, peer.hello["host"]))
            else:  # the launcher is giving up, and knows why
                self._stop_within(10)

    def _hear(self, peer: _Peer) -> None:
        frames = peer.link.receive()
        for kind, data in frames or []:
            if peer.rank < 0:
                if self._stopping or not (self._join if peer.trusted else self._authenticate)(peer, data):
                    frames = None
                    break
            elif kind == channel.MESSAGE:
                self._note(peer, json.loads(data))
            else:
                self._output(peer, kind, data)
        if frames is None:
            self._drop(peer)

    def _authenticate(self, peer: _Peer, data: bytes) -> bool:
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):  # a port scan, say
            peer.trusted = hmac.compare_digest(json.loads(data)["key"], self._key)
        if peer.trusted:
            peer.link.send(channel.MESSAGE, self._setup)
        return peer.trusted

    def _join(self, peer: _Peer, data: bytes) -> bool:
        hello = json.loads(data)
        try:
            hello.update(address=peer.link.socket.getpeername()[0], called=peer.link.socket.getsockname()[0])
        except OSError:
            return False
        ranks, rank = self._launch.ranks, int(hello["rank"]) if hello["rank"].isdecimal() else -1
        if hello["size"] not in ("", str(ranks)) or rank in self._ranks or not 0 <= rank < ranks:
            told = f"rank {hello['rank'] or '?'} of {hello['size'] or '?'}{' again' * (rank in self._ranks)}"
            self._failure = self._failure or self._wrong_size(f"{hello['host']} started {told}")
            return False
        peer.rank, peer.hello, self._ranks[rank] = rank, hello, peer
        self._stop_at = time.monotonic() + _GATHER_SECONDS
        if len(self._ranks) == ranks and not self._failure:
            self._start()
        return True

    def _start(self) -> None:
        self._stop_listening()
        peers = [self._ranks[rank] for rank in sorted(self._ranks)]
        try:
            hellos = [peer.hello for peer in peers]
            orders = layout.orders(hellos, self._run.request, self._number, self._launch.mpi)
        except BadInputError as error:
            self._failure = Failure(diagnosis.REFUSED, str(error))
            return
        self._started, self._stop_at = True, math.inf
        for peer, order in zip(peers, orders):
            cpus, peer.memory = topology.ranges(order["cpus"]), topology.ranges(order["memory"])
            share = f"CPUs {cpus or 'any'}, memory {peer.memory or 'any'}"
            self._logs.add("layout", f"rank {peer.rank} on {peer.hello['host']}: {share}\n".encode())
            self._logs.add(f"rank-{peer.rank}", b"")
            peer.link.say(order)

    def _output(self, peer: _Peer, kind: int, data: bytes) -> None:
        self._logs.add(f"rank-{peer.rank}", data)
        if kind == channel.STDERR:
            peer.errors = (peer.errors + data)[-_TAIL:]
        if self._run.request.label:
            label, went_on = b"[%d] " % peer.rank, peer.in_line[kind]
            peer.in_line[kind] = not data.endswith(b"\n")
            data = label * (not went_on) + re.sub(rb"(?s)\n(?=.)", b"\n" + label, data)
        self._console.write(kind, data, droppable=self._stopping)
        if self._console.is_full(kind) and peer not in self._paused:
            self._paused[peer] = kind  # we read on, since how the rank ends comes the same way
            peer.link.say({"pause": True})

    def _note(self, peer: _Peer, message: Json) -> None:
        host = peer.hello["host"]
        self._inquiry.note(peer.rank, message)
        if "status" in message:
            self._ended(peer, Ending(peer.rank, host, message["status"], message["oom"], message["stopped"]))
        elif "signal" in message and not self._stopping:
            name = signal.Signals(message["signal"]).name
            cause = diagnosis.TIME if name == "SIGXCPU" else diagnosis.SIGNAL
            text = f"Rank {peer.rank} on {host} failed first: it was sent {name}."
            self._signalled = self._signalled or Failure(cause, text, peer.rank, host)
            self._stop_within(5)  # for mpirun to say why, if it was the sender
        elif "warning" in message:
            self._console.say(f"Rank {peer.rank} on {host} {message['warning']}")
        elif "finished" in message:
            peer.finished, peer.killed = True, message["killed"]
            if not self._stopping and not self._run.ending:
                peer.link.hang_up()

    def _ended(self, peer: _Peer, ending: Ending) -> None:
        peer.ended, ending.errors, ending.memory = True, peer.errors.decode(errors="replace"), peer.memory
        self._endings.append(ending)
        if ending.status != 0:  # if it only lost a peer, that one may yet tell why
            self._stop_within(
                _CAUSE_SECONDS if diagnosis.explain(ending).cause == diagnosis.UNREACHABLE else 0
            )
        if len(self._endings) == len(self._ranks) and self._stop_at < math.inf:
            self._stop_within(0)
