"""The few MPI calls that the probe needs, by ctypes: compute nodes have no compiler, and a release no mpi4py.

Open MPI's handles are the addresses of its symbols. Fujitsu MPI is built on Open MPI.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import time
from pathlib import Path
from typing import Any

from fxstack._core.files import Json

_SINGLE, _MULTIPLE = 0, 3
NOBODY = -2  # MPI_PROC_NULL
_SPIN_SECONDS = 1  # a transfer needs all of a core; a wait for a lost peer does not


def _load(mpi: Json) -> ctypes.CDLL:
    folders = [*mpi["library_dirs"], f"{mpi['root']}/lib64", f"{mpi['root']}/lib"]

    def load(name: str, otherwise: str) -> ctypes.CDLL:
        # Only a -devel package has the link without a version.
        files = (file for folder in folders for file in sorted(Path(folder).glob(f"lib{name}.so*")))
        return ctypes.CDLL(str(next(files, otherwise)), ctypes.RTLD_GLOBAL)

    with contextlib.suppress(OSError):
        return load("mpi", "libmpi.so.40")
    for name in reversed(mpi.get("libraries", [])):  # it may count on what its wrapper links beside it
        with contextlib.suppress(OSError):
            load(name, f"lib{name}.so")
    return load("mpi", "libmpi.so.40")


class Mpi:
    """An error in any call ends the job, which is MPI's default."""

    def __init__(self, described: Json) -> None:
        self._library = _load(described)
        self._world, self._byte = self._handle("comm_world"), self._handle("byte")
        self._float, self._sum = self._handle("float"), self._handle("op_sum")
        self._abandoned: list[Any] = []
        # Horovod's own choice, since the thread level decides which transports there are.
        level = _MULTIPLE if os.environ.get("HOROVOD_MPI_THREADS_DISABLE", "0") in ("", "0") else _SINGLE
        self._library.MPI_Init_thread(None, None, level, ctypes.byref(ctypes.c_int()))
        rank, size = ctypes.c_int(), ctypes.c_int()
        self._library.MPI_Comm_rank(self._world, ctypes.byref(rank))
        self._library.MPI_Comm_size(self._world, ctypes.byref(size))
        self.rank, self.size = rank.value, size.value

    def _handle(self, name: str) -> ctypes.c_void_p:
        return ctypes.c_void_p(ctypes.addressof(ctypes.c_char.in_dll(self._library, f"ompi_mpi_{name}")))

    def send(self, buffer: Any, size: int, peer: int, deadline: float) -> None:
        """Raises TimeoutError at the deadline, where a blocking call would wait for ever on a cut link."""
        self._complete(self._library.MPI_Isend, buffer, size, peer, deadline)

    def receive(self, buffer: Any, size: int, peer: int, deadline: float) -> None:
        self._complete(self._library.MPI_Irecv, buffer, size, peer, deadline)

    def _complete(self, start: Any, buffer: Any, size: int, peer: int, deadline: float) -> None:
        request, done, began = ctypes.c_void_p(), ctypes.c_int(), time.monotonic()
        start(buffer, size, self._byte, peer, 0, self._world, ctypes.byref(request))
        test, arguments = self._library.MPI_Test, (ctypes.byref(request), ctypes.byref(done), None)
        while not test(*arguments) and not done.value:
            now = time.monotonic()
            if now > deadline:
                self._abandoned.append(buffer)  # MPI may yet write there
                raise TimeoutError
            if now > began + _SPIN_SECONDS:
                time.sleep(0.001)

    def round_trips(self, peer: int, count: int, first: bool) -> float:
        """Seconds for that many, of 8 bytes. The calls block, which keeps Python's share small."""
        send, receive = self._library.MPI_Send, self._library.MPI_Recv
        out = (ctypes.create_string_buffer(8), 8, self._byte, peer, 1, self._world)
        back = (*out, None)
        one, ones, other, others = (send, out, receive, back) if first else (receive, back, send, out)
        began = time.perf_counter()
        for _ in range(count):
            one(*ones)
            other(*others)
        return time.perf_counter() - began

    def group(self, colour: int) -> ctypes.c_void_p:
        """The ranks that give the same colour."""
        made = ctypes.c_void_p()
        self._library.MPI_Comm_split(self._world, colour, self.rank, ctypes.byref(made))
        return made

    def allreduce(self, own: int, sums: int, count: int, group: ctypes.c_void_p) -> None:
        """Of the floats at these addresses."""
        places = map(ctypes.c_void_p, (own, sums))
        self._library.MPI_Allreduce(*places, count, self._float, self._sum, group)

    def finalize(self) -> None:
        self._library.MPI_Finalize()
