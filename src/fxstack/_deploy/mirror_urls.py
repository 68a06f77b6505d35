"""Where a node finds the files of its bundle: on a mirror, or else in its own prefix."""

from __future__ import annotations

import os
from pathlib import Path

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._deploy import transfer
from fxstack._deploy.context import Context
from fxstack._deploy.records import Mirror
from fxstack._node.system import mirror, mirror_clients


def own(context: Context) -> Mirror:
    if not context.node["mirror"]:
        raise FxstackError(f"{context.host} serves no mirror. Set fxstack_mirror for it.")
    return context.node["mirror"]


def reachable(context: Context, setting: str) -> str:
    """The bundle's URL. Empty if there is no mirror, or it is a folder that this node does not share."""
    url, bundle = setting or context.plan["mirror_url"], context.node["bundle"]
    if not url or not bundle:
        return ""
    root = f"{url.rstrip('/')}/{bundle['name']}"
    problem = context.remote.call(mirror_clients.problem, root=root, identity=bundle["id"])
    if problem and not context.check and (setting or not root.startswith("file:")):
        raise FxstackError(
            f"{context.host} cannot use the mirror {root}: {problem}. Check the name, the port and the "
            "firewall, and that playbooks/mirror.yml has run with this bundle."
        )
    return "" if problem else root


def supply_rpms(context: Context, setting: str) -> str:
    """The URL of a folder with rpms/ in it: the mirror's, or else a copy in the node's prefix."""
    if context.node["mirror"] and context.node["bundle"]:  # its web server may be what is to be installed
        return Path(context.node["mirror"]["folder"], context.node["bundle"]["name"]).as_uri()
    root = reachable(context, setting)
    if root:
        return root
    bundle = context.bundle if context.is_writer() else None  # opening it reads every header
    if bundle:
        files = {
            path: Artifact(os.path.basename(path), bundle.files[path].sha256) for path in bundle.under("rpms")
        }
        for artifact in files.values():
            context.downloader.fetch(artifact, "", context.cache)
        transfer.ship(context, list(set(files.values())))
        context.remote.call(
            mirror.link_rpms, files={path: artifact.record() for path, artifact in files.items()}
        )
    return (context.prefix.state / "repository").as_uri()
