"""From what every wrapper reports, what each is to do: its cores, memory, interfaces and peers."""

from __future__ import annotations

import json
from typing import Callable, Hashable

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.launch import fabric, network, topology
from fxstack._runtime.launch.request import Request

_LARGEST_VARIABLE = 130_000  # Linux starts no program with one over 128 KiB


def orders(hellos: list[Json], request: Request, attempt: int, mpi: Json | None) -> list[Json]:
    """`hellos` are in the ranks' order, each with the two ends of its connection: `address` and `called`."""
    for hello in hellos:
        if hello.get("folder_error"):
            raise BadInputError(
                f"The working folder cannot be entered on {hello['host']}: {hello['folder_error']}. "
                "Start the job in a folder that all nodes have."
            )
        if not hello["runnable"]:
            raise BadInputError(
                f"{request.command[0]} is missing on {hello['host']}. It needs the same path on all nodes."
            )
        if hello.get("refusal"):
            raise BadInputError(f"On {hello['host']}: {hello['refusal']}")
    nodes = _groups(range(len(hellos)), lambda rank: repr((hellos[rank]["host"], hellos[rank]["interfaces"])))
    lone = network.unrouted([hellos[ranks[0]]["interfaces"] for ranks in nodes])
    addresses = _addresses(hellos, len(nodes) == 1)
    workers = [f"{address}:{hello['port']}" for address, hello in zip(addresses, hellos)]
    workers = workers if request.tf_config and len(json.dumps(workers)) < _LARGEST_VARIABLE else []
    meeting = {
        "MASTER_ADDR": addresses[0],
        "MASTER_PORT": str(hellos[0]["port"]),
        "WORLD_SIZE": str(len(hellos)),
    }
    open_mpi = mpi is not None and mpi["kind"] != "fujitsu"  # Fujitsu's knows its own machines
    rdma = fabric.is_shared([hellos[ranks[0]]["ports"] for ranks in nodes])
    made: dict[int, Json] = {}
    for node, (ranks, unrouted) in enumerate(zip(nodes, lone)):
        # PJM has already given each rank cores of its own. Others give all the ranks of a node the same.
        for pool in _groups(ranks, lambda rank: repr(hellos[rank]["topology"]["cpus"])):
            first = hellos[pool[0]]
            for rank, share in zip(
                pool, topology.divide(first["host"], first["topology"], len(pool), request)
            ):
                for_torch = _for_torch(rank, ranks, node, addresses[rank], hellos[rank]["interfaces"])
                defaults = {**share.variables, **meeting, **for_torch}
                if mpi:
                    # Else Horovod asks for MPI_THREAD_MULTIPLE, which Fujitsu MPI and EL8's UCX lack.
                    defaults["HOROVOD_MPI_THREADS_DISABLE"] = "1"
                if workers:
                    task = {"type": "worker", "index": rank}
                    defaults["TF_CONFIG"] = json.dumps({"cluster": {"worker": workers}, "task": task})
                numbers = {"RANK": rank, "LOCAL_RANK": ranks.index(rank), "ATTEMPT": attempt}
                made[rank] = {
                    "cpus": share.cpus,
                    "memory": share.memory,
                    "defaults": defaults,
                    "variables": {f"FXSTACK_{name}": str(value) for name, value in numbers.items()},
                    "unrouted": unrouted,
                    "mpi_root": mpi["root"] if mpi else "",
                    "shared_memory": open_mpi and len(nodes) == 1,
                    "rdma": rdma if open_mpi and len(nodes) > 1 else None,
                }
    return [made[rank] for rank in sorted(made)]


def _for_torch(
    rank: int, neighbours: list[int], node: int, address: str, interfaces: list[Json]
) -> dict[str, str]:
    """As torchrun sets them. Gloo would listen wherever the node's name resolves to, often on loopback."""
    numbers = {
        "RANK": rank,
        "LOCAL_RANK": neighbours.index(rank),
        "LOCAL_WORLD_SIZE": len(neighbours),
        "GROUP_RANK": node,
    }
    names = {
        network.LOOPBACK: "lo",
        **{each["address"].partition("/")[0]: each["name"] for each in interfaces},
    }
    interface = {"GLOO_SOCKET_IFNAME": names[address]} if address in names else {}
    return {**{name: str(value) for name, value in numbers.items()}, **interface}


def _addresses(hellos: list[Json], one_node: bool) -> list[str]:
    """Those that have just carried a connection: a node's name may resolve to anything."""
    if one_node:
        hellos = [{**hello, "called": network.LOOPBACK} for hello in hellos]
    here = next(
        (hello["called"] for hello in hellos if hello["called"] != network.LOOPBACK), network.LOOPBACK
    )
    return [here if hello["called"] == network.LOOPBACK else hello["address"] for hello in hellos]


def _groups(ranks: range | list[int], key: Callable[[int], Hashable]) -> list[list[int]]:
    groups: dict[Hashable, list[int]] = {}
    for rank in ranks:
        groups.setdefault(key(rank), []).append(rank)
    return list(groups.values())
