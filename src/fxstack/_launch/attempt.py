"""One start of the launcher: gathering the ranks, letting them go, and stopping all when one fails."""

from __future__ import annotations

import contextlib
import functools
import json
import math
import os
import re
import selectors
import signal
import socket
import subprocess
import time
from typing import IO, Callable

from fxstack._errors import BadInputError
from fxstack._files import Json
from fxstack._launch import channel, diagnosis, layout, logs, network, processes, topology
from fxstack._launch.channel import Channel
from fxstack._launch.command import Launch
from fxstack._launch.diagnosis import Ending, Failure
from fxstack._launch.rank import GRACE_SECONDS
from fxstack._launch.request import Request

_GATHER_SECONDS = 300  # with no further rank, after the first
_TAIL = 32_000


class _Peer:
    """A wrapper, as far as we have heard from it."""

    def __init__(self, link: Channel) -> None:
        self.link, self.rank = link, -1
        self.hello: Json = {}
        self.errors, self.memory = b"", ""
        self.ended = self.finished = False
        self.in_line = {channel.STDOUT: False, channel.STDERR: False}


class Attempt:
    def __init__(self, launch: Launch, request: Request, number: int, files: logs.Logs) -> None:
        self._launch, self._request, self._number, self._logs = launch, request, number, files
        self._selector = selectors.DefaultSelector()
        self._greeting, self._key = os.urandom(8).hex(), os.urandom(16).hex()
        self._connected: list[_Peer] = []
        self._ranks: dict[int, _Peer] = {}
        self._endings: list[Ending] = []
        self._failure: Failure | None = None  # one that is no rank's
        self._signalled: Failure | None = None
        self._stop_at = math.inf
        self._started = self._stopping = self._launcher_ended = False
        self._launcher_said = b""

    def run(self, reason_to_stop: Callable[[], Failure | None]) -> Failure | None:
        """Returns once the launcher and every rank have gone."""
        launch = self._launch
        listener = socket.create_server((network.LOOPBACK if launch.local else "", 0), backlog=4096)
        self._listener = listener
        self._selector.register(listener, selectors.EVENT_READ, self._accept)
        place = [str(listener.getsockname()[1]), os.uname().nodename]
        place += [network.LOOPBACK] if launch.local else network.own_addresses()
        environment = {**launch.environment, channel.VARIABLE: ",".join([self._greeting, self._key, *place])}
        pipe = subprocess.PIPE
        with listener, self._selector, contextlib.closing(self._logs):  # noqa: SIM117
            with subprocess.Popen(launch.command, env=environment, stdout=pipe, stderr=pipe) as launcher:
                for descriptor, stream in enumerate((launcher.stdout, launcher.stderr), 1):
                    assert stream  # noqa: S101
                    relay = functools.partial(self._relay, stream, descriptor)
                    self._selector.register(stream, selectors.EVENT_READ, relay)
                try:
                    self._watch(launcher, reason_to_stop)
                finally:
                    self._stop(launcher)
        return self._verdict(launcher.returncode)

    def _watch(self, launcher: subprocess.Popen[bytes], reason_to_stop: Callable[[], Failure | None]) -> None:
        while launcher.poll() is None and time.monotonic() < self._stop_at and not self._failure:
            self._pump(0.1)
            self._failure = self._failure or reason_to_stop()
        self._wait(1, lambda: not self._pump(0))  # what was on its way
        self._failure = self._failure or (None if launcher.returncode == 0 else reason_to_stop())
        self._launcher_ended = launcher.poll() is not None

    def _stop(self, launcher: subprocess.Popen[bytes]) -> None:
        self._stopping = True
        self._stop_listening()
        for peer in self._connected:
            peer.link.say({"stop": True})
        self._wait(2 * GRACE_SECONDS + 2, lambda: all(p.finished or p.rank < 0 for p in self._connected))
        for peer in self._connected:
            peer.link.hang_up()
        # A launcher ends by itself when its ranks do, and is best left to clear up undisturbed.
        self._wait(10 if self._ranks else 0, lambda: launcher.poll() is not None)
        if launcher.poll() is None:
            launcher.terminate()
            self._wait(10, lambda: launcher.poll() is not None)
        if launcher.poll() is None:
            processes.send(signal.SIGKILL, [*processes.descendants(launcher.pid), launcher.pid])
        self._wait(2, lambda: not self._connected)
        for peer in list(self._connected):
            self._drop(peer)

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
        aborted = diagnosis.of_abort(said, {rank: peer.hello["host"] for rank, peer in self._ranks.items()})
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
            self._show(descriptor, data)

    def _show(self, descriptor: int, data: bytes) -> None:
        try:
            logs.write(descriptor, data)
        except BrokenPipeError:
            self._failure = self._failure or Failure(diagnosis.INTERRUPTED, "Its output was closed.")
        except OSError:  # a full disk, or a terminal that has gone
            pass

    def _accept(self) -> None:
        if self._listener.fileno() >= 0:
            with contextlib.suppress(ConnectionError):
                peer = _Peer(Channel(self._listener.accept()[0]))
                self._connected.append(peer)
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
                if not self._join(peer, data):
                    frames = None
                    break
            elif kind == channel.MESSAGE:
                self._note(peer, json.loads(data))
            else:
                self._output(peer, kind, data)
        if frames is None:
            self._drop(peer)

    def _join(self, peer: _Peer, data: bytes) -> bool:
        try:
            hello = json.loads(data)
            if hello["key"] != self._key or self._stopping:
                return False
            hello.update(address=peer.link.socket.getpeername()[0], called=peer.link.socket.getsockname()[0])
        except (ValueError, TypeError, KeyError, OSError):  # a port scan, say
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
            orders = layout.orders(
                [p.hello for p in peers], self._request, self._number, self._launch.mpi_root
            )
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
        if self._request.label:
            label, went_on = b"[%d] " % peer.rank, peer.in_line[kind]
            peer.in_line[kind] = not data.endswith(b"\n")
            data = label * (not went_on) + re.sub(rb"(?s)\n(?=.)", b"\n" + label, data)
        self._show(kind, data)

    def _note(self, peer: _Peer, message: Json) -> None:
        host = peer.hello["host"]
        if "status" in message:
            self._ended(peer, Ending(peer.rank, host, message["status"], message["oom"], message["stopped"]))
        elif "signal" in message and not self._stopping:
            name = signal.Signals(message["signal"]).name
            cause = diagnosis.TIME if name == "SIGXCPU" else diagnosis.SIGNAL
            text = f"Rank {peer.rank} on {host} failed first: it was sent {name}."
            self._signalled = self._signalled or Failure(cause, text, peer.rank, host)
            self._stop_within(GRACE_SECONDS)
        elif "warning" in message:
            logs.say(f"Rank {peer.rank} on {host} {message['warning']}")
        elif "finished" in message:
            peer.finished = True
            if not self._stopping:
                peer.link.hang_up()

    def _ended(self, peer: _Peer, ending: Ending) -> None:
        peer.ended, ending.errors, ending.memory = True, peer.errors.decode(errors="replace"), peer.memory
        self._endings.append(ending)
        if ending.status != 0:  # if it only lost a peer, that one may yet tell why
            self._stop_within(
                GRACE_SECONDS if diagnosis.explain(ending).cause == diagnosis.UNREACHABLE else 0
            )
        if len(self._endings) == len(self._ranks) and self._stop_at < math.inf:
            self._stop_within(0)
