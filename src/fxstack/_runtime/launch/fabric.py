"""A node's RDMA ports, and the settings that make Open MPI use them, or plain TCP where it cannot."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Mapping

from fxstack._core.files import Json
from fxstack._runtime.launch.network import parameter_files
from fxstack._runtime.launch.topology import text_of

INFINIBAND = "InfiniBand"
UP, WAITING, DOWN, ABSENT = "up", "waiting", "down", "absent"
_STATES = {"ACTIVE": UP, "INIT": WAITING, "ARMED": WAITING}  # waiting: cabled, but no subnet manager came
# Open MPI 4's openib ignores InfiniBand and only warns, uct clashes with UCX's own use of the port, and
# libfabric's PSM3 can hang MPI_Init.
_LEFT_OUT = {"btl": "^openib,uct,ofi", "mtl": "^ofi"}


def ports(root: Path = Path("/")) -> list[Json]:
    found = []
    for port in sorted(root.glob("sys/class/infiniband/*/ports/*")):
        state = text_of(port / "state").rpartition(":")[2].strip()
        rate = re.match(r"[0-9]+(\.[0-9]+)?(?= Gb/sec)", text_of(port / "rate"))
        layer = text_of(port / "link_layer").strip()
        found.append(
            {"layer": layer, "state": _STATES.get(state, DOWN), "gbit": float(rate[0]) if rate else 0}
        )
    return found


def infiniband_state(own: list[Json]) -> str:
    """That of the node's best port."""
    states = {port["state"] for port in own if port["layer"] == INFINIBAND}
    return next((state for state in (UP, WAITING, DOWN) if state in states), ABSENT)


def is_shared(nodes: list[list[Json]]) -> bool:
    """Whether every node has a working port of one kind. All ranks must choose alike, or MPI stops."""
    layers = [{port["layer"] for port in own if port["state"] == UP} for own in nodes]
    return bool(set.intersection(*layers))


def settings(rdma: bool, mpi_root: str, environment: Mapping[str, str]) -> dict[str, str]:
    """For Open MPI across nodes, but for what the site's or the user's files set."""
    files = "\n".join(parameter_files(mpi_root, environment))
    chosen = {name: text for name, text in _LEFT_OUT.items() if not re.search(rf"(?m)^\s*{name}\s*=", files)}
    if "OMPI_MCA_pml" in environment or re.search(r"(?m)^\s*pml\s*=[ \t]*(\"?\w|.*\bob1\b)", files):
        chosen.pop("mtl", None)  # libfabric may be what they chose it for
    elif not rdma:
        # EL8's UCX would win here too, and try interfaces that lead nowhere. With RDMA it is left to win by
        # itself: forcing it would stop a program that needs the threads which it lacks.
        chosen["pml"] = "ob1"
    return {f"OMPI_MCA_{name}": text for name, text in chosen.items()}
