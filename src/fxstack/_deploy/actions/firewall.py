"""Letting a job's other nodes, or a mirror's clients, through firewalld."""

from __future__ import annotations

from fxstack._core.files import Json
from fxstack._deploy.context import Context, changed
from fxstack._node.system import firewall


def allow(context: Context, trust_peers: bool, port: int | None) -> Json:
    changes = []
    if context.facts["firewalld"] and context.facts["root"]:
        if trust_peers and context.peers:
            changes += context.remote.call(
                firewall.trust, peers=context.peers, inventory=context.plan["inventory"], check=context.check
            )
        if port:
            changes += context.remote.call(firewall.open_port, port=port, check=context.check)
    return changed(changes)
