"""The files of the bundle's repository."""

from __future__ import annotations

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import quote

from fxstack._bundle.request import Component, Item, Request, local, made
from fxstack._bundle.rpms import metadata
from fxstack._bundle.rpms.catalog import Catalog
from fxstack._bundle.rpms.distribution import Distribution
from fxstack._bundle.rpms.metadata import Package
from fxstack._bundle.rpms.repository import REPOMD, SYNC_AGAIN
from fxstack._core.errors import FxstackError

FOLDER = "rpms"
PACKAGES, KEYS, CLOSURE = f"{FOLDER}/Packages", f"{FOLDER}/keys", f"{FOLDER}/closure.json"
FORMAT = 1  # of closure.json
_SCHEMAS = "http://linux.duke.edu/metadata"
_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_PURL_NAMESPACES = {"rhel": "redhat", "ol": "oracle"}
_DOWNLOADS = 4


def rpms(request: Request, catalog: Catalog, system: Distribution, packages: list[Package]) -> list[Item]:
    with ThreadPoolExecutor(_DOWNLOADS) as pool:
        return list(pool.map(partial(_rpm, request, catalog, system), packages))


def _rpm(request: Request, catalog: Catalog, system: Distribution, package: Package) -> Item:
    path, file, component = f"{PACKAGES}/{package.file_name}", package.file, _component(package, system)
    place = catalog.repositories[package.origin].place / file.href
    if place.path and not place.path.is_file():
        raise FxstackError(f"{place} is missing, though its repository lists it. {SYNC_AGAIN}")
    digest = file.digest
    if file.algorithm != "sha256":  # a bundle names files by SHA-256, which only the file itself can give
        if not request.dry_run:
            return local(path, place.fetch(file), component)
        digest = hashlib.sha256(digest.encode()).hexdigest()
    if place.path:
        return Item(path, digest, package.size, file=place.address, component=component)
    return Item(path, digest, package.size, urls=lambda: [place.address], component=component)


def _component(package: Package, system: Distribution) -> Component:
    epoch, version = package.version.epoch, f"{package.version.version}-{package.version.release}"
    namespace = _PURL_NAMESPACES.get(system.name, system.name)
    purl = f"pkg:rpm/{namespace}/{quote(package.name)}@{quote(version)}"
    purl += f"?arch={package.arch}&distro={system.name}-{system.release}" + (
        f"&epoch={epoch}" if epoch else ""
    )
    return Component(package.name, str(package.version), purl)


def repodata(catalog: Catalog, digests: dict[Package, str]) -> list[Item]:
    """Uncompressed, since compressors of different hosts give different bytes."""
    lists = {
        package: re.sub(r"""pkgid=["']\w*["']""", f'pkgid="{digests[package]}"', entry, count=1)
        for package, entry in catalog.file_lists(digests)
    }
    texts = {
        "primary.xml": _document("metadata", "common", [_entry(*pair) for pair in digests.items()]),
        "filelists.xml": _document("filelists", "filelists", [lists[p] for p in digests if p in lists]),
        "modules.yaml": catalog.modules.text_for(digests),
    }
    items = {name: made(f"{FOLDER}/repodata/{name}", text) for name, text in texts.items() if text}
    entries = "".join(
        f'  <data type="{name.partition(".")[0]}">\n    <checksum type="sha256">{item.sha256}</checksum>\n'
        f'    <location href="repodata/{name}"/>\n    <size>{item.size}</size>\n  </data>\n'
        for name, item in items.items()
    )
    repomd = f'{_XML}<repomd xmlns="{_SCHEMAS}/repo">\n{entries}</repomd>\n'
    return [*items.values(), made(f"{FOLDER}/{REPOMD}", repomd.encode())]


def _document(root: str, schema: str, entries: list[str]) -> bytes:
    head = f'<{root} xmlns="{_SCHEMAS}/{schema}" xmlns:rpm="{_SCHEMAS}/rpm" packages="{len(entries)}">'
    return "\n".join([_XML + head, *entries, f"</{root}>\n"]).encode()


def _entry(package: Package, digest: str) -> str:
    """The vendor's, without what tells of the mirror that it came from."""
    xml = package.xml()
    built = int(metadata.element(xml, "time")[0].get("build") or 0)
    for name, new in {
        "checksum": f'<checksum type="sha256" pkgid="YES">{digest}</checksum>',
        "location": f'<location href="Packages/{package.file_name}"/>',
        "time": f'<time file="{built}" build="{built}"/>',
    }.items():
        xml = re.sub(rf"<{name}\s[^>]*>(?:[^<]*</{name}>)?", new, xml, count=1)
    return xml
