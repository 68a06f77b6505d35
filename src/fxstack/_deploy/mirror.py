"""Steps that lay bundles out on one host, serve them, and point the nodes there."""

from __future__ import annotations

import os
from pathlib import Path

from fxstack import _datasets
from fxstack._artifacts import Artifact
from fxstack._deploy import transfer
from fxstack._deploy.context import Context
from fxstack._errors import BadInputError, FxstackError
from fxstack._files import Json
from fxstack._node.bundle import rpm_misfit

_WEB_FOLDER = "/srv/fxstack/www"  # SELinux's policy lets web servers read /srv/*/www


def offer(context: Context, facts: Json, node_name: str) -> Json:
    """What the plan needs to know of this host's bundle and mirror."""
    settings, admitted = context.settings, context.admitted
    bundle = admitted and {
        "name": _name(context),
        "id": admitted["id"],
        "files": [admitted["file"], *admitted["bases"]],
    }
    if settings["mirror"] == "none":
        return {"bundle": bundle, "mirror": {}}
    if settings["mirror"] == "nginx" and (not facts["root"] or context.runs_jobs):
        raise BadInputError("fxstack_mirror: nginx needs root. Use folder, on a shared file system.")
    default = _WEB_FOLDER if settings["mirror"] == "nginx" else facts["paths"]["prefix"]["path"] + "/mirror"
    folder = settings["mirror_dir"] or default
    folder = os.path.normpath(facts["home"] + folder[1:] if folder.startswith("~/") else folder)
    served = f"http://{node_name}:{settings['mirror_port']}"
    url = served if settings["mirror"] == "nginx" else Path(folder).as_uri()
    return {"bundle": bundle, "mirror": {"folder": folder, "url": url}}


def plan(probes: dict[str, Json]) -> Json:
    bundles = {probe["bundle"]["id"]: probe["bundle"] for probe in probes.values() if probe.get("bundle")}
    urls = [probe["mirror"]["url"] for probe in probes.values() if probe.get("mirror")]
    names = [bundle["name"] for bundle in bundles.values()]
    if urls and len(set(names)) < len(names):
        raise BadInputError(
            "A mirror holds one bundle for each stack and architecture. Give such hosts the same."
        )
    return {"bundles": list(bundles.values()), "mirror_url": urls[0] if urls else ""}


def address(context: Context) -> Json:
    return {"folder": context.recall("probe")["mirror"]["folder"], "port": context.settings["mirror_port"]}


def publish(context: Context) -> Json:
    if context.settings["mirror"] == "none":
        return {}
    if not context.recall("plan")["bundles"]:
        raise BadInputError("fxstack_mirror has nothing to serve. Set fxstack_bundle.")
    changed = False
    for bundle in context.recall("plan")["bundles"]:
        which = {"folder": address(context)["folder"], "name": bundle["name"], "identity": bundle["id"]}
        if context.call("mirror.holds_bundle", **which):
            continue
        changed = True
        if not context.check and not context.call("mirror.publish", **which, file=bundle["files"][0]):
            _upload(context, which, bundle["files"])
    return {"changed": changed}


def _upload(context: Context, which: Json, files: list[str]) -> None:
    size = sum(map(os.path.getsize, files))
    incoming = context.call("mirror.expect", folder=which["folder"], size=size, sender_uid=context.copier.uid)
    try:
        for number, file in enumerate(files):
            context.say(f"Copying {file}")
            context.copier.put(Path(file), f"{incoming}/{number}.tar")
        if not context.call("mirror.publish", **which, file=f"{incoming}/0.tar"):
            raise FxstackError(f"{files[0]} changed on its way to {context.host}. Run this again.")
    finally:
        context.call("mirror.discard_upload", incoming=incoming)


def locate(context: Context) -> Json:
    """The address to which nginx is to serve the site's own data sets."""
    url = context.recall("plan").get("mirror_url", "")
    if not url.startswith("http:"):
        return {}
    named = context.settings["mirror_url"]
    return {
        "address": context.call("mirror_clients.own_address", url=named if named.startswith("http:") else url)
    }


def serve(context: Context) -> Json:
    if context.settings["mirror"] != "nginx":
        return {}
    facts, where = context.facts, {**address(context), "check": context.check}
    if context.check and context.recall("packages")["missing"]:
        return {"changed": True}
    clients = {
        host: context.recall("mirror_client", host).get("address", "") for host in context.cluster.inventory
    }
    changes = [
        context.call("selinux.allow_web", **where),
        context.call("mirror_server.run", **where, clients=clients, samples=sorted(_datasets.declared())),
    ]
    if facts["firewalld"]:
        changes.append(context.call("firewall.open_port", port=where["port"], check=context.check))
    return {"changed": any(changes)}


def point(context: Context) -> Json:
    root = _reachable_root(context)
    if not root or context.admitted["arch"] != context.facts["arch"]:
        return {}
    rpms, facts = context.admitted["rpms"], context.facts
    changes = [context.can_write and context.call("mirror_clients.write", root=root, check=context.check)]
    if facts["root"] and rpms and not rpm_misfit(rpms, facts["os"]):
        keys = context.admitted["rpm_keys"]
        changes.append(
            context.call("mirror_clients.add_repository", root=root, keys=keys, check=context.check)
        )
    return {"changed": any(changes)}


def supply_rpms(context: Context) -> str:
    """The URL of a folder with rpms/ in it: the mirror's, or else a copy in the node's prefix."""
    if context.recall("probe").get("mirror"):  # its web server may be what is to be installed
        return Path(address(context)["folder"], _name(context)).as_uri()
    root = _reachable_root(context)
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
        context.call("mirror.link_rpms", files={path: artifact.record() for path, artifact in files.items()})
    return (context.prefix.state / "repository").as_uri()


def _name(context: Context) -> str:
    return "{stack}-{arch}".format(**context.admitted)


def _root(context: Context) -> str:
    url = context.settings["mirror_url"] or context.recall("plan").get("mirror_url")
    return f"{url.rstrip('/')}/{_name(context)}" if url and context.admitted else ""


def _reachable_root(context: Context) -> str:
    """Empty if there is no mirror, or it is a folder that this node does not share."""
    root = _root(context)
    problem = root and context.call("mirror_clients.problem", root=root, identity=context.admitted["id"])
    if problem and not context.check and (context.settings["mirror_url"] or not root.startswith("file:")):
        raise FxstackError(
            f"{context.host} cannot use the mirror {root}: {problem}. Check the name, the port and the "
            "firewall, and that playbooks/mirror.yml has run with this bundle."
        )
    return "" if problem else root
