"""A rank of the network test: python -m fxstack._runtime.accept.network.probe NODES (MASK | allreduce)

Each figure is printed as soon as it is known, and travels by the launcher. So it outlives a job that hangs or
aborts, and the pairs need no collective, which one cut link would stop.
"""

from __future__ import annotations

import array
import ctypes
import json
import os
import signal
import sys
import time

from fxstack._core import own_release
from fxstack._core.files import Json
from fxstack._runtime.accept.network import rounds
from fxstack._runtime.accept.network.mpi import NOBODY, Mpi
from fxstack._runtime.launch import transport

MARK, ALLREDUCE = "FXSTACK-NETWORK ", "allreduce"
ROUND_SECONDS = 30  # a pair needs a few at most
ALLREDUCE_SECONDS = 180
SMALLEST, _LARGEST = 64 << 10, 16 << 20
_LONG_ENOUGH = 0.1  # seconds; a larger message would tell no more
_REPEATS = 5  # of which the best counts: other work only ever slows one
_TRIPS = 20
_FLOATS = [16**power for power in range(7)]  # up to Horovod's fusion buffer of 64 MiB
_MORE, _LAST = b"m", b"l"


def _say(message: Json) -> None:
    print(MARK + json.dumps(message), flush=True)


def _stream(mpi: Mpi, peer: int, deadline: float) -> float:
    """Bytes a second towards the peer, who is in `_sink`."""
    buffer, size, times = ctypes.create_string_buffer(_LARGEST), SMALLEST, []
    ctypes.memset(buffer, ord(_MORE), _LARGEST)  # untouched pages would all be one page of zeros
    answer = ctypes.create_string_buffer(1)
    while True:
        began = time.perf_counter()
        mpi.send(buffer, size, peer, deadline)
        mpi.receive(answer, 1, peer, deadline)
        times.append(time.perf_counter() - began)
        if size < _LARGEST and min(times) < _LONG_ENOUGH:
            size, times = 4 * size, []
        elif len(times) == _REPEATS:
            mpi.send(ctypes.create_string_buffer(_LAST), 1, peer, deadline)
            return size / min(times)


def _sink(mpi: Mpi, peer: int, deadline: float) -> None:
    buffer = ctypes.create_string_buffer(_LARGEST)
    while True:
        mpi.receive(buffer, _LARGEST, peer, deadline)
        if buffer[0] == _LAST:
            return
        mpi.send(buffer, 1, peer, deadline)


def _link(mpi: Mpi, peer: int, deadline: float) -> Json:
    """Each direction by itself, since a fault may slow only one."""
    watch, first, word = transport.Watch(), mpi.rank < peer, ctypes.create_string_buffer(1)
    try:
        for call in (mpi.send, mpi.receive) if first else (mpi.receive, mpi.send):
            call(word, 1, peer, deadline)  # the peer may still be in its last round
        if not first:
            _sink(mpi, peer, deadline)
        rate = _stream(mpi, peer, deadline)
        if first:
            _sink(mpi, peer, deadline)
    except TimeoutError:
        return {"bytes_per_second": None}
    latency = min(mpi.round_trips(peer, _TRIPS, first) for _ in range(_REPEATS)) / _TRIPS / 2
    return {"bytes_per_second": rate, "latency_seconds": latency, "seen": watch.seen()}


def _pairs(mpi: Mpi, node: int, stride: int, chosen: list[list[rounds.Pair]]) -> None:
    began = time.monotonic()
    for number, pairs in enumerate(chosen, 1):
        # Deadlines count from the start, so a node that waited out one round is not late for the next.
        for peer in [sum(pair) - node for pair in pairs if node in pair]:
            _say({"node": node, "peer": peer, **_link(mpi, peer * stride, began + number * ROUND_SECONDS)})


def _allreduces(mpi: Mpi, node: int, nodes: int, group: ctypes.c_void_p) -> None:
    def summed(own: array.array[float], sums: array.array[float]) -> float:
        began = time.perf_counter()
        mpi.allreduce(own.buffer_info()[0], sums.buffer_info()[0], len(own), group)
        return time.perf_counter() - began

    def mean(seconds: float) -> float:
        """The same on all nodes, so that all stop at the same size."""
        total = array.array("f", [0])
        summed(array.array("f", [seconds]), total)
        return total[0] / nodes

    for count in _FLOATS:
        own, sums = (array.array("f", [value]) * count for value in (1 + node % 2, 0))
        seconds = min(mean(summed(own, sums)) for _ in range(_REPEATS))
        if sums.tobytes() != (array.array("f", [nodes + nodes // 2]) * count).tobytes():
            sys.exit(f"An allreduce of {4 * count} bytes gave a wrong sum.")
        if node == 0:
            _say({"bytes": 4 * count, "seconds": seconds})
        if seconds > 2 * _LONG_ENOUGH:  # the next is 16 times as large
            return


def main(nodes: int, task: str) -> None:
    mpi = Mpi(own_release.required().manifest["mpi"])
    if mpi.size != int(os.environ["FXSTACK_WORLD_SIZE"]):
        sys.exit(f"{os.environ['FXSTACK_WORLD_SIZE']} ranks were asked for, but this one sees {mpi.size}")
    stride = mpi.size // nodes  # PJM may start several on a node, of which the first measures
    node, idle = divmod(mpi.rank, stride)
    if os.environ["FXSTACK_LOCAL_RANK"] != str(idle) and stride > 1:
        sys.exit("The network test needs a node's ranks in a row. Submit without rank-map-bynode.")
    chosen = [] if task == ALLREDUCE else rounds.in_mask(nodes, task)
    # Blocking calls, and MPI_Finalize after a cut link, may never return.
    signal.alarm((len(chosen) + 1) * ROUND_SECONDS if chosen else ALLREDUCE_SECONDS)
    group = None if chosen else mpi.group(idle)
    if group and not idle:
        _allreduces(mpi, node, nodes, group)
    elif not idle:
        call = min(mpi.round_trips(NOBODY, _TRIPS, True) for _ in range(_REPEATS)) / _TRIPS / 2
        _say(
            {
                "node": node,
                "host": os.uname().nodename,
                "call_seconds": call,
                "seen": transport.Watch().seen(),
            }
        )
        _pairs(mpi, node, stride, chosen)
    mpi.finalize()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
