"""A node's interfaces, and which of them lead to the job's other nodes."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import socket
import struct
from collections import Counter
from ipaddress import IPv4Interface
from pathlib import Path
from typing import Mapping

from fxstack._core.files import Json
from fxstack._node.facts.peers import resolve
from fxstack._runtime.launch.topology import text_of

LOOPBACK = "127.0.0.1"
_GET_ADDRESS, _GET_NETMASK = 0x8915, 0x891B
_CHOSEN = re.compile(r"(?m)^\s*(OMPI_MCA_)?btl_tcp_if_(in|ex)clude\b")
_NO_SHARED_MEMORY = re.compile(r"(?m)^\s*btl\s*=\s*(\^.*\b(vader|sm)\b|(?!.*\b(vader|sm)\b)\w)")


def interfaces() -> list[Json]:
    """Those with an IPv4 address, but for loopback."""
    found = []
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as query:
        for _, name in socket.if_nameindex():
            with contextlib.suppress(OSError):  # it has no address
                request = struct.pack("256s", os.fsencode(name))
                address, mask = (
                    socket.inet_ntoa(fcntl.ioctl(query, call, request)[20:24])
                    for call in (_GET_ADDRESS, _GET_NETMASK)
                )
                if not address.startswith("127."):
                    bridge = os.path.isdir(f"/sys/class/net/{name}/bridge")
                    found.append({"name": name, "address": f"{address}/{mask}", "bridge": bridge})
    return found


def own_addresses() -> list[str]:
    """The likeliest first: InfiniBand and Tofu, then others, then bridges."""
    own = sorted(interfaces(), key=lambda each: (each["bridge"], not each["name"].startswith(("ib", "tofu"))))
    return [each["address"].partition("/")[0] for each in own]


def is_own_name(host: str) -> bool:
    """As far as can be told without a name server."""
    name = os.uname().nodename
    return host in ("localhost", LOOPBACK, name, name.partition(".")[0], *own_addresses())


def is_this_node(host: str) -> bool:
    """mpirun uses no SSH to its own node, so sites often have no key for that."""
    return is_own_name(host) or is_own_name(resolve(host))


def in_order_of_trial(addresses: list[str], own: list[Json]) -> list[str]:
    """Another node's addresses: first those on a network of ours, last those that we have too."""
    mine = [IPv4Interface(each["address"]) for each in own]

    def distance(text: str) -> int:
        address = IPv4Interface(text).ip
        return (
            2 if any(address == m.ip for m in mine) else 0 if any(address in m.network for m in mine) else 1
        )

    return sorted(addresses, key=distance)


def unrouted(nodes: list[list[Json]]) -> list[list[str]]:
    """For each node, the interfaces that reach no other: docker0, virbr0 and their kin.

    Those have the same address on several nodes, or are bridges on a network that no other node is on.
    """
    parsed = [[(each, IPv4Interface(each["address"])) for each in node] for node in nodes]
    holders = Counter(ip for node in parsed for ip in {address.ip for _, address in node})
    members = Counter(net for node in parsed for net in {address.network for _, address in node})
    lone = [
        [
            each["name"]
            for each, at in node
            if holders[at.ip] > 1 or (each["bridge"] and members[at.network] < 2)
        ]
        for node in parsed
    ]
    # If that leaves a node nothing, its network is beyond this rule.
    return [names if len(nodes) > 1 and len(names) < len(node) else [] for names, node in zip(lone, nodes)]


def site_chose_interfaces(mpi_root: str, environment: Mapping[str, str]) -> bool:
    """Open MPI stops if it is told both what to include and what to exclude."""
    return any(map(_CHOSEN.search, [*environment, *parameter_files(mpi_root, environment)]))


def without_network(mpi_root: str, environment: Mapping[str, str]) -> dict[str, str]:
    """For Open MPI's ranks on one node: shared memory alone. Its TCP listens on every interface."""
    if any(map(_NO_SHARED_MEMORY.search, parameter_files(mpi_root, environment))):
        return {}
    return {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}


def parameter_files(mpi_root: str, environment: Mapping[str, str]) -> list[str]:
    folders = [f"{mpi_root}/etc", *map(str, Path("/etc").glob("openmpi*"))]
    files = [Path(folder, "openmpi-mca-params.conf") for folder in folders]
    files.append(Path(environment.get("HOME", "/"), ".openmpi/mca-params.conf"))
    return list(map(text_of, files))
