"""Keeping the proxy's settings on a node: for an admin's download tools, and if asked, for dnf and pip."""

from __future__ import annotations

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._deploy.context import Context, changed
from fxstack._node.system import proxy_clients, proxy_files


def configure(context: Context, wrapper: str, clients: list[str]) -> Json:
    proxy, check, changes = context.proxy._asdict(), context.check, []
    if context.facts["root"]:
        changes += context.remote.call(proxy_clients.configure, proxy=proxy, clients=clients, check=check)
    elif clients:
        raise BadInputError("fxstack_proxy_clients changes files in /etc, which needs root. Unset it.")
    if context.can_write and not context.node["bundle"]:  # behind an air gap, not even the proxy is asked
        changes += context.remote.call(proxy_files.configure, proxy=proxy, wrapper=wrapper, check=check)
    return changed(changes)
