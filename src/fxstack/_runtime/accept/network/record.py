"""A network test's record in a stored report: whether it is one, and the same under other names."""

from __future__ import annotations

import math
import re
from typing import Any, Callable

from fxstack._core.files import Json
from fxstack._runtime.launch import fabric, transport

_STATES = (fabric.UP, fabric.WAITING, fabric.DOWN, fabric.ABSENT)


def is_valid(network: Any) -> bool:
    try:
        copy = renamed(network, lambda name: name)
        names, used = copy["nodes"], copy["transport"]
        numbers = [number for size in copy["allreduce"] for number in size.values()]
        for link in copy["links"]:
            if link["bytes_per_second"] is not None:
                there, back = link["bytes_per_second"]
                numbers += [there, back, link["latency_seconds"]]
        return (
            bool(copy["links"])
            and isinstance(network["nodes"], list)
            and all(isinstance(name, str) for name in names)
            and all(len(link["ends"]) == 2 and {*link["ends"]} <= {*names} for link in copy["links"])
            and all(0 < number < math.inf for number in [*numbers, copy["call_seconds"]])
            and (not used or (used["kind"] in transport.KINDS and {*used["infiniband"]} <= {*_STATES}))
            and all(name in names for own in (used["infiniband"] if used else {}).values() for name in own)
        )
    except (AttributeError, KeyError, TypeError, ValueError):
        return False


def renamed(network: Json, rename: Callable[[str], str]) -> Json:
    """Only the keys that are known here."""
    used = network["transport"]
    return {
        "nodes": list(map(rename, network["nodes"])),
        "transport": used
        and {
            "kind": used["kind"],
            "interfaces": sorted(set(map(_kind_of_interface, used["interfaces"]))),
            "infiniband": {state: list(map(rename, nodes)) for state, nodes in used["infiniband"].items()},
        },
        "call_seconds": network["call_seconds"],
        "links": [
            {
                "ends": list(map(rename, link["ends"])),
                **{key: link[key] for key in ("bytes_per_second", "latency_seconds")},
            }
            for link in network["links"]
        ],
        "allreduce": [{key: size[key] for key in ("bytes", "seconds")} for size in network["allreduce"]],
    }


def _kind_of_interface(name: str) -> str:
    """The rest may be a MAC address, or a name that the site chose."""
    found = re.match("ib|tofu|eth|en|bond|lo", name)
    return found[0] if found else "other"
