"""Keeping the proxy's settings on a node, for download tools that an admin runs there."""

from __future__ import annotations

from fxstack._core.files import Json
from fxstack._deploy.context import Context, changed
from fxstack._node.system import proxy_files


def configure(context: Context, wrapper: str) -> Json:
    if not context.can_write or context.node["bundle"]:  # behind an air gap, not even the proxy is asked
        return {}
    proxy = context.proxy._asdict()
    return changed(
        context.remote.call(proxy_files.configure, proxy=proxy, wrapper=wrapper, check=context.check)
    )
