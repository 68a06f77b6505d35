"""Copying files to and from a node, as the SSH user, whatever that user's shell prints."""

from __future__ import annotations

import base64
import itertools
import shlex
from pathlib import Path
from typing import Protocol

from fxstack._core.boot import REPLY
from fxstack._core.errors import FxstackError
from fxstack._core.process import tail

PIECE_BYTES = 8 << 20


class Connection(Protocol):
    def run(self, command: str, stdin: bytes | None, become: bool = True) -> tuple[int, str, str]: ...
    def put(self, source: Path, target: str) -> None: ...
    def get(self, source: str, target: Path) -> None: ...


class Copier:
    """A shell that prints a banner breaks sftp and scp. Ansible's last resort would hold each file in memory
    to send it, and put the banner into one that it fetches. So such a shell gets commands, piece by piece.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        before, uid, after = self._run("id -u")
        self.uid, self._quiet = int(uid), not (before or after)

    def put(self, source: Path, target: str) -> None:
        if self._quiet:
            self._connection.put(source, target)
            return
        self._run(f": > {shlex.quote(target)}")
        with source.open("rb") as stream:
            for piece in iter(lambda: stream.read(PIECE_BYTES), b""):
                self._run(f"cat >> {shlex.quote(target)}", piece)

    def get(self, source: str, target: Path) -> None:
        if self._quiet:
            self._connection.get(source, target)
            return
        file = shlex.quote(source)
        self._run(f": < {file}")  # a pipe would hide that it cannot be read
        with target.open("wb") as stream:
            for number in itertools.count():
                read = f"dd if={file} bs={PIECE_BYTES} skip={number} count=1 iflag=fullblock status=none"
                if not stream.write(base64.b64decode(self._run(f"{read} | base64")[1])):
                    break

    def _run(self, command: str, stdin: bytes | None = None) -> list[str]:
        """What is printed before the command, by it, and after it."""
        mark = f"printf %s {shlex.quote(REPLY)}"
        status, output, errors = self._connection.run(f"{mark} && {command} && {mark}", stdin, become=False)
        parts = output.split(REPLY)
        if status or len(parts) != 3:
            raise FxstackError(f"`{command}` ended with status {status}: {tail(errors or output, 3)}")
        return parts
