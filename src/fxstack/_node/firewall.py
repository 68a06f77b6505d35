"""Letting MPI's peers through firewalld."""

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
        present = _firewall_cmd(*scope, "--list-sources").split()
        additions = [f"--add-source={address}" for address in addresses if address not in present]
        if additions and not check:
            _firewall_cmd(*scope, *additions)
        changed = changed or bool(additions)
    return changed


def _firewall_cmd(*arguments: str) -> str:
    status, output = attempt(["firewall-cmd", "--zone=trusted", *arguments], timeout=300)
    if status:
        raise FxstackError(
            f"firewall-cmd failed: {output}. Open the ports by hand, and unset fxstack_mpi_open_firewall."
        )
    return output
