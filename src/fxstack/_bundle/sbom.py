"""The bundle's bill of materials, in CycloneDX 1.6."""

from __future__ import annotations

import json
import uuid
from typing import Iterable

from fxstack import __version__
from fxstack._bundle.request import Component, Item, Request, made
from fxstack._core.files import Json

PATH = "sbom.cdx.json"


def item(request: Request, items: Iterable[Item]) -> Item:
    """With no time in it, and a serial number from its content: the same inputs give the same bytes."""
    components = [_entry(item, item.component) for item in items if item.component]
    components.sort(key=lambda entry: entry["bom-ref"])
    document = {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "serialNumber": uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([request.arch, components])).urn,
        "version": 1,
        "metadata": {
            "tools": {"components": [{"type": "application", "name": "fxstack", "version": __version__}]},
            "component": {"type": "application", "name": f"{request.stack.name}-{request.arch}"},
        },
        "components": components,
    }
    return made(PATH, json.dumps(document, indent=1).encode() + b"\n")


def _entry(item: Item, component: Component) -> Json:
    entry = {
        "bom-ref": item.path,
        "type": component.kind,
        "name": component.name,
        "version": component.version,
        "purl": component.purl,
        "hashes": [{"alg": "SHA-256", "content": item.sha256}],
    }
    return {key: value for key, value in entry.items() if value}
