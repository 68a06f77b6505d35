"""What a node is: the name that references know it by, and what else may explain its figures."""

from __future__ import annotations

import os
import re
import resource
from pathlib import Path

from fxstack._core.files import Json
from fxstack._core.os_release import parse_os_release
from fxstack._node.facts.node_facts import is_a64fx
from fxstack._runtime.launch import allocation, fabric, topology
from fxstack._runtime.launch.topology import text_of


def hardware(cpuinfo: str) -> str:
    """What a reference must name to judge this node."""
    if is_a64fx(cpuinfo):  # only FX1000 has assistant cores beside the 48
        return "FX1000" if len(re.findall(r"(?m)^processor\s*:", cpuinfo)) > 48 else "FX700"
    for keys in (["model name"], ["CPU implementer", "CPU part"]):
        found = [re.search(rf"(?m)^{key}\s*:(.+)", cpuinfo) for key in keys]
        if all(found):
            return " ".join(word for each in found if each for word in each[1].split())
    return os.uname().machine


def facts(manifest: Json) -> Json:
    own, system = topology.read(os.sched_getaffinity(0)), parse_os_release(text_of(Path("/etc/os-release")))
    mpi, ports = manifest["mpi"] or {}, [port for port in fabric.ports() if port["state"] == fabric.UP]
    machine = {
        "os": system["id"],
        "os_version": system["release"],
        "kernel": os.uname().release,
        "glibc": (os.confstr("CS_GNU_LIBC_VERSION") or "").rpartition(" ")[2],
        "mpi": mpi.get("kind", ""),
        "mpi_version": mpi.get("version", ""),
        "compiler_version": manifest["compiler"].get("version", ""),
        "scheduler": allocation.scheduler_of(os.environ),
        "cores": len(own["cpus"]),
        "numa_nodes": len(own["nodes"]),
        "page_bytes": resource.getpagesize(),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * resource.getpagesize(),
        "port_gbit": max((port["gbit"] for port in ports), default=0),
    }
    named = {"name": os.uname().nodename, "hardware": hardware(text_of(Path("/proc/cpuinfo")))}
    return {**named, "cores": machine["cores"], "machine": machine}
