"""Which transport carries a job's messages, and whether that is the right one.

No MPI tells, and UCX may run over TCP as well as over InfiniBand. So each rank counts what arrives on its TCP
sockets during a transfer of known size. If that did not carry it, the device that the rank holds did.
"""

from __future__ import annotations

import contextlib
import os
import socket
import struct
from pathlib import Path
from typing import Iterable, NamedTuple

from fxstack._core.files import Json
from fxstack._runtime.launch import fabric, network
from fxstack._runtime.launch.topology import text_of
from fxstack._scheduler import hostlist

TCP, INFINIBAND, RDMA, TOFU, LOCAL, UNKNOWN = "tcp", "infiniband", "rdma", "tofu", "local", "unknown"
_WORDS = {
    TCP: "TCP",
    INFINIBAND: "InfiniBand",
    RDMA: "RDMA over Ethernet",
    TOFU: "Tofu",
    LOCAL: "no network, on one node",
    UNKNOWN: "a transport that could not be told",
}
KINDS = tuple(_WORDS)
_RECEIVED = struct.Struct("128xQ")  # tcpi_bytes_received, in Linux's tcp_info


class Verdict(NamedTuple):
    words: str  # such as "InfiniBand", or "TCP on eth0"
    problem: str  # "" if the check has passed; else what is wrong, and what to do


class Watch:
    """Made before the transfer, and asked after it."""

    def __init__(self, root: Path = Path("/")) -> None:
        self._root, self._before = root, _tcp_received()

    def seen(self) -> Json:
        names = {each["address"].partition("/")[0]: each["name"] for each in network.interfaces()}
        tcp: dict[str, int] = {}
        for ends, count in _tcp_received().items():
            name = "lo" if ends[0].startswith("127.") else names.get(ends[0], "")
            tcp[name] = tcp.get(name, 0) + count - self._before.get(ends, 0)
        ports = fabric.ports(self._root)
        state = fabric.infiniband_state(ports)
        held = text_of(self._root / "proc/self/maps")  # a queue's doorbell is mapped from its device
        if "/libtofucom" in held:
            device = TOFU
        elif "/dev/infiniband/uverbs" in held and any(port["state"] == fabric.UP for port in ports):
            device = INFINIBAND if state == fabric.UP else RDMA
        else:
            device = UNKNOWN
        return {"tcp": tcp, "device": device, "infiniband": state}


def _tcp_received() -> dict[tuple[str, ...], int]:
    """For each of this process's connections, by its two ends."""
    counts = {}
    for number in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError, struct.error):  # closed since, not TCP, or under an emulator
            if os.readlink(f"/proc/self/fd/{number}").startswith("socket:"):
                copy = socket.socket(fileno=number)
                try:
                    info = copy.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _RECEIVED.size)
                    ends = (*copy.getsockname()[:2], *copy.getpeername()[:2])
                finally:
                    copy.detach()  # it is MPI's to close
                counts[tuple(str(end).replace("::ffff:", "") for end in ends)] = _RECEIVED.unpack(info)[0]
    return counts


def summarize(ranks: Iterable[tuple[str, Json]], payload: int) -> Json:
    """From each rank's node and what it has seen, while `payload` bytes or more entered every node."""
    nodes: dict[str, list[Json]] = {}
    for node, seen in ranks:
        nodes.setdefault(node, []).append(seen)
    interfaces, kinds = set(), set()
    states: dict[str, list[str]] = {}
    for node, own in nodes.items():
        tcp = [pair for seen in own for pair in seen["tcp"].items()]
        carried = sum(count for _, count in tcp)
        if len(nodes) > 1 and 2 * carried >= payload:
            kinds.add(TCP)
            totals = {name: sum(count for each, count in tcp if each == name) for name, _ in tcp if name}
            interfaces |= {name for name, count in totals.items() if 20 * count >= carried}
        else:
            kinds |= {seen["device"] for seen in own}
        states.setdefault(own[0]["infiniband"], []).append(node)
    kind = LOCAL if len(nodes) == 1 else TCP if TCP in kinds else kinds.pop() if len(kinds) == 1 else UNKNOWN
    return {"kind": kind, "interfaces": sorted(interfaces), "infiniband": states}


def verdict(transport: Json | None) -> Verdict:
    """Of what `summarize` gave. An older release's results have none."""
    if not transport:
        return Verdict(_WORDS[UNKNOWN], "")
    words, states = _WORDS[transport["kind"]], transport["infiniband"]
    if transport["kind"] != TCP:
        return Verdict(words, "")
    words += f" on {', '.join(transport['interfaces'])}" if transport["interfaces"] else ""
    if set(states) == {fabric.ABSENT}:
        return Verdict(words, "")
    if fabric.ABSENT in states:
        return Verdict(f"{words}, with no InfiniBand on {hostlist.abbreviate(states[fabric.ABSENT])}", "")
    if set(states) == {fabric.DOWN}:  # adapters that the site has not cabled
        return Verdict(f"{words}, with every InfiniBand port down", "")
    if fabric.DOWN in states:
        fix = f"The port is down on {hostlist.abbreviate(states[fabric.DOWN])}: check its cable with ibstat."
    elif fabric.WAITING in states:
        fix = f"No subnet manager has set up {hostlist.abbreviate(states[fabric.WAITING])}: start opensm."
    else:
        fix = (
            "Use a release with MPI, install UCX's InfiniBand transport (ucx-ib) on every node, lift "
            "`ulimit -l`, and see that no UCX_ or OMPI_MCA_ setting turns it off."
        )
    return Verdict(words, f"The nodes have InfiniBand, but messages went over {words}. {fix}")
