"""The connection between `fxstack run` and a rank's wrapper: JSON messages and the rank's output.

It is TCP because nodes may share no writable folder, and because Fugaku's mpiexec keeps rank output.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import struct

from fxstack._core.files import Json

VARIABLE = "FXSTACK_CONTROL"  # GREETING,KEY,PORT,HOST,ADDRESS...
MESSAGE, STDOUT, STDERR = 0, 1, 2
_HEADER = struct.Struct("!BI")
_LARGEST = 1 << 20
LARGEST_ORDER = 64 << 20  # it holds the user's whole environment


def encode(text: str) -> str:
    """The bytes of a path or a variable, for JSON. The other end may have another locale."""
    return os.fsencode(text).decode("latin-1")


def decode(text: str) -> str:
    return os.fsdecode(text.encode("latin-1"))


class Channel:
    def __init__(self, connection: socket.socket, largest: int = _LARGEST) -> None:
        self.socket, self._received, self._largest = connection, b"", largest
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # A node that loses power closes nothing. This notices it in two minutes.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in ((socket.TCP_KEEPIDLE, 30), (socket.TCP_KEEPINTVL, 10), (socket.TCP_KEEPCNT, 9)):
            connection.setsockopt(socket.IPPROTO_TCP, option, value)

    def fileno(self) -> int:
        return self.socket.fileno()

    def send(self, kind: int, data: bytes) -> None:
        with contextlib.suppress(OSError):  # the next `receive` tells
            self.socket.sendall(_HEADER.pack(kind, len(data)) + data)

    def say(self, message: Json) -> None:
        self.send(MESSAGE, json.dumps(message).encode())

    def hang_up(self) -> None:
        """The other end may still send."""
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_WR)

    def receive(self) -> list[tuple[int, bytes]] | None:
        """The whole frames that have come, or None at the end."""
        try:
            data = self.socket.recv(1 << 16)
        except OSError:
            return None
        self._received += data
        frames = []
        while len(self._received) >= _HEADER.size:
            kind, size = _HEADER.unpack_from(self._received)
            if kind > STDERR or size > self._largest:  # not one of ours
                return None
            end = _HEADER.size + size
            if len(self._received) < end:
                break
            frames.append((kind, self._received[_HEADER.size : end]))
            self._received = self._received[end:]
        return frames if data else None
