"""A folder's list of its own files, as sha256sum writes it. It shows what a rewritten manifest would hide."""

from __future__ import annotations

import os
from typing import Iterator

from fxstack._bundle.request import Component, Item, made
from fxstack._core.errors import BadInputError
from fxstack._node.bundle.reader import Bundle

SUFFIX = ".sha256"
MAKE_AGAIN = "Make the bundle again."


def listed(folder: str, items: list[Item], component: Component | None = None) -> list[Item]:
    """`items`, which lie in `folder`, and their list beside that folder."""
    start, content = folder.rfind("/") + 1, bytearray()
    items.sort(key=lambda item: item.path)
    for item in items:
        if "\n" in item.path:
            raise BadInputError(f"The name {item.file or item.path!r} has a line break. Rename that file.")
        content += os.fsencode(f"{item.sha256}  {item.path[start:]}\n")
    return [*items, made(folder + SUFFIX, bytes(content), component)]


def gaps(bundle: Bundle, folder: str) -> Iterator[str]:
    if folder + SUFFIX not in bundle.files:
        yield from lacking(bundle, folder + SUFFIX)
        return
    parent = folder[: folder.rfind("/") + 1]
    with bundle.open(folder + SUFFIX) as lines:
        for line in lines:
            sha256, _, name = os.fsdecode(line.rstrip(b"\n")).partition("  ")
            yield from lacking(bundle, parent + name, sha256)


def lacking(bundle: Bundle, path: str, sha256: str = "") -> Iterator[str]:
    if path not in bundle.files:
        yield f"{path} is missing. {MAKE_AGAIN}"
    elif sha256 and bundle.files[path].sha256 != sha256:
        yield f"{path} is not the file on record. {MAKE_AGAIN}"
