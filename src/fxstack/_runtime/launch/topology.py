"""A node's cores and memory, each rank's part of them, and binding to it."""

from __future__ import annotations

import ctypes
import os
import re
from pathlib import Path
from typing import Iterable, NamedTuple

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._node.facts.node_facts import is_a64fx
from fxstack._runtime.launch.request import Request

_SET_MEMPOLICY = {"x86_64": 238, "aarch64": 237}  # glibc has no function for it
_MPOL_BIND = 2
# The vendor's settings. TensorFlow's wheels leave oneDNN off on this processor.
_A64FX = {
    "TF_ENABLE_ONEDNN_OPTS": "1",
    "TF_NUM_INTEROP_THREADS": "1",  # each further operation would start an OpenMP team on the same cores
    "OMP_PROC_BIND": "false",
    "KMP_BLOCKTIME": "1",
}


class Share(NamedTuple):
    cpus: list[int]  # empty: not bound
    memory: list[int]  # NUMA nodes; empty: not bound
    variables: dict[str, str]  # defaults, which the user's own override


def numbers(text: str) -> list[int]:
    """The kernel's lists: 0-3,8."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", text)
    return [number for first, last in spans for number in range(int(first), int(last or first) + 1)]


def ranges(values: Iterable[int]) -> str:
    spans: list[list[int]] = []
    for value in sorted(values):
        if spans and spans[-1][1] == value - 1:
            spans[-1][1] = value
        else:
            spans.append([value, value])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in spans)


def read(allowed: Iterable[int], root: Path = Path("/")) -> Json:
    """The compute CPUs among `allowed`, as [CPU, NUMA node], with those of a node and of a core together."""
    system = root / "sys/devices/system"
    nodes = {
        int(path.name[4:]): numbers(text_of(path / "cpulist")) for path in system.glob("node/node[0-9]*")
    }
    node_of = {cpu: node for node, cpus in nodes.items() for cpu in cpus}
    a64fx, usable = is_a64fx(text_of(root / "proc/cpuinfo")), list(allowed)
    if a64fx:  # FX1000's assistant cores, which run the OS, are alone on their NUMA nodes
        assistants = {cpus[0] for cpus in nodes.values() if len(cpus) == 1}
        usable = [cpu for cpu in usable if cpu not in assistants] or usable

    def place(cpu: int) -> tuple[int, int, int]:
        siblings = numbers(text_of(system / f"cpu/cpu{cpu}/topology/thread_siblings_list"))
        return node_of.get(cpu, 0), min(siblings, default=cpu), cpu

    memory = re.search(r"(?m)^Mems_allowed_list:(.*)", text_of(root / "proc/self/status"))
    return {
        "a64fx": a64fx,
        "cpus": [[cpu, node] for node, _, cpu in sorted(map(place, usable))],
        "nodes": sorted(node for node, cpus in nodes.items() if cpus),
        "memory": numbers(memory[1]) if memory else [],
    }


def divide(host: str, topology: Json, ranks: int, request: Request) -> list[Share]:
    """Equal runs of CPUs, evenly spaced, so that none crosses a NUMA node unless it must."""
    cpus = topology["cpus"]
    width = request.cores_per_rank or max(1, len(cpus) // ranks)
    crowded = ranks * width > len(cpus)
    if crowded and not request.oversubscribe:
        who = f"{ranks} ranks need" if ranks > 1 else "A rank needs"
        raise BadInputError(
            f"{who} {ranks * width} cores on {host}, but this job may use {len(cpus)} there "
            f"(CPUs {ranges(cpu for cpu, _ in cpus)}). Lower --ranks-per-node"
            f"{' or --cores-per-rank' if request.cores_per_rank else ''}, get more cores from the scheduler, "
            "or give --oversubscribe."
        )
    variables = dict.fromkeys(("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"), str(width))
    variables.update(_A64FX if topology["a64fx"] else {})
    shares = []
    for index in range(ranks):
        first = index * len(cpus) // ranks
        own = cpus if crowded else cpus[first : first + width]
        near = {node for _, node in own}
        # A rank that spans the machine also keeps the NUMA nodes that have no CPU.
        binds = request.bind == "all" and not near.issuperset(topology["nodes"])
        memory = sorted(near.intersection(topology["memory"])) if binds else []
        shares.append(Share([] if request.bind == "none" else [cpu for cpu, _ in own], memory, variables))
    return shares


def bind_memory(nodes: list[int]) -> None:
    """For this thread and what it starts. Raises OSError, as in a container that forbids the call."""
    call = _SET_MEMPOLICY.get(os.uname().machine)
    if call is None:
        raise OSError(0, f"not implemented for {os.uname().machine}")
    mask = (ctypes.c_ulong * (max(nodes) // 64 + 1))()
    for node in nodes:
        mask[node // 64] |= 1 << node % 64
    libc, long = ctypes.CDLL(None, use_errno=True), ctypes.c_long
    if libc.syscall(long(call), long(_MPOL_BIND), mask, long(64 * len(mask) + 1)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""
