"""Letting MPI's peers, and the mirror's clients, through firewalld."""

from typing import List

from fxstack._errors import FxstackError
from fxstack._node.peers import resolve
from fxstack._node.prefix import Prefix
from fxstack._node.process import attempt


def trust(_: Prefix, names: List[str], check: bool) -> bool:
    """Put the peers' addresses in the trusted zone, now and after a reboot, without a reload."""
    addresses = sorted(set(filter(None, map(resolve, names))))
    changed = False
    for scope in ([], ["--permanent"]):
        present = _firewall_cmd("--zone=trusted", *scope, "--list-sources").split()
        additions = [f"--add-source={address}" for address in addresses if address not in present]
        if additions and not check:
            _firewall_cmd("--zone=trusted", *scope, *additions)
        changed = changed or bool(additions)
    return changed


def open_port(_: Prefix, port: int, check: bool) -> bool:
    """In the default zone only: a site that gave an interface another zone has its reasons."""
    closed = [
        s for s in ([], ["--permanent"]) if f"{port}/tcp" not in _firewall_cmd(*s, "--list-ports").split()
    ]
    for scope in [] if check else closed:
        _firewall_cmd(*scope, f"--add-port={port}/tcp")
    return bool(closed)


def _firewall_cmd(*arguments: str) -> str:
    status, output = attempt(["firewall-cmd", *arguments], timeout=300)
    if status:
        raise FxstackError(f"firewall-cmd failed: {output}. Repair firewalld, and run again.")
    return output
