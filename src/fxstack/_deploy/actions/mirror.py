"""Laying bundles out on one host, serving them, and pointing the nodes there."""

from __future__ import annotations

import os
from pathlib import Path

from fxstack._core import diffs
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._deploy import mirror_urls
from fxstack._deploy.context import Context, changed
from fxstack._deploy.records import BundleInfo
from fxstack._node.bundle.reader import rpm_mismatch
from fxstack._node.system import mirror, mirror_clients, mirror_server, selinux
from fxstack._stacks import dataset_catalog


def unpack(context: Context) -> Json:
    if not context.plan["bundles"]:
        raise BadInputError("fxstack_mirror has nothing to serve. Set fxstack_bundle.")
    folder, changes = mirror_urls.own(context)["folder"], []
    for bundle in context.plan["bundles"]:
        if not context.remote.call(
            mirror.holds_bundle, folder=folder, name=bundle["name"], identity=bundle["id"]
        ):
            changes += diffs.of_lines(
                f"{folder}/{bundle['name']}", [], [f"the files of {bundle['files'][0]}"]
            )
            if not context.check and not _publish(context, folder, bundle, bundle["files"][0]):
                _upload(context, folder, bundle)
    return changed(changes)


def _publish(context: Context, folder: str, bundle: BundleInfo, file: str) -> bool:
    return context.remote.call(
        mirror.publish, folder=folder, name=bundle["name"], identity=bundle["id"], file=file
    )


def _upload(context: Context, folder: str, bundle: BundleInfo) -> None:
    size = sum(map(os.path.getsize, bundle["files"]))
    incoming = context.remote.call(mirror.expect, folder=folder, size=size, sender_uid=context.copier.uid)
    try:
        for number, file in enumerate(bundle["files"]):
            context.say(f"Copying {file}")
            context.copier.put(Path(file), f"{incoming}/{number}.tar")
        if not _publish(context, folder, bundle, f"{incoming}/0.tar"):
            raise FxstackError(f"{bundle['files'][0]} changed on its way to {context.host}. Run this again.")
    finally:
        context.remote.call(mirror.discard_upload, incoming=incoming)


def locate(context: Context, url: str) -> Json:
    """The address to which nginx is to serve the site's own data sets."""
    url = url if url.startswith("http:") else context.plan["mirror_url"]
    return {"host": context.host, "address": context.remote.call(mirror_clients.own_address, url=url)}


def inspect(context: Context, hosts: list[str], addresses: list[Json]) -> Json:
    given = {result["host"]: result["address"] for result in addresses if "address" in result}
    nginx, clients = context.remote.call(
        mirror_server.inspect, addresses={host: given.get(host, "") for host in hosts}
    )
    return {"nginx": nginx, "clients": clients, "public_datasets": sorted(dataset_catalog.declared())}


def serve(context: Context, configuration: str, unit: str) -> Json:
    folder, port = mirror_urls.own(context)["folder"], mirror_urls.own(context)["port"]
    lacks_tools = context.check and context.remote.call(
        mirror_server.lacking_packages, folder=folder, port=port
    )
    changes = (
        []
        if lacks_tools
        else context.remote.call(selinux.allow_web, folder=folder, port=port, check=context.check)
    )
    changes += context.remote.call(
        mirror_server.run,
        folder=folder,
        port=port,
        configuration=configuration,
        unit=unit,
        check=context.check,
    )
    return changed(changes)


def configure_client(context: Context, url: str, repository: str) -> Json:
    root, record, facts = mirror_urls.reachable(context, url), context.bundle_record, context.facts
    if not root or record["arch"] != facts["arch"]:
        return {}
    changes = (
        context.remote.call(mirror_clients.write, root=root, check=context.check) if context.can_write else []
    )
    if facts["root"] and record["rpms"] and not rpm_mismatch(record["rpms"], facts["os"]):
        changes += context.remote.call(mirror_clients.add_repository, content=repository, check=context.check)
    return changed(changes)
