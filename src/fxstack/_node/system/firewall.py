"""Letting MPI's peers, and the mirror's clients, through firewalld.

A new ansible-core cannot reach firewalld's bindings on EL8, so its module is no use here.
"""

from typing import List

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt
from fxstack._node.facts.peers import resolve


def trust(_: Prefix, names: List[str], check: bool) -> List[Diff]:
    """Put the peers' addresses in the trusted zone."""
    return _add("source", sorted(set(filter(None, map(resolve, names)))), ["--zone=trusted"], check)


def open_port(_: Prefix, port: int, check: bool) -> List[Diff]:
    """In the default zone only: a site that gave an interface another zone has its reasons."""
    return _add("port", [f"{port}/tcp"], [], check)


def _add(kind: str, wanted: List[str], zone: List[str], check: bool) -> List[Diff]:
    """Now and after a reboot, without a reload."""
    changes = []
    for scope in (zone, [*zone, "--permanent"]):
        listing = [*scope, f"--list-{kind}s"]
        present = _firewall_cmd(*listing).split()
        additions = [item for item in wanted if item not in present]
        if additions and not check:
            _firewall_cmd(*scope, *(f"--add-{kind}={item}" for item in additions))
        changes += diffs.of_lines(" ".join(["firewall-cmd", *listing]), present, [*present, *additions])
    return changes


def _firewall_cmd(*arguments: str) -> str:
    status, output = attempt(["firewall-cmd", *arguments], timeout=300)
    if status:
        raise FxstackError(f"firewall-cmd failed: {output}. Repair firewalld, and run again.")
    return output
