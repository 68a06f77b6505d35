"""Writing a bundle's archive. Its bytes follow from the manifest, so a stopped write can go on."""

from __future__ import annotations

import io
import json
import os
from pathlib import Path
from typing import IO, Callable, Iterable

from fxstack._bundle.request import Item, made
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._node.bundle.bundle_archive import (
    ARTIFACTS,
    BLOCK,
    FORMAT,
    MANIFEST,
    SIGNATURE,
    START,
    Entry,
    check_value,
    header,
    preamble,
)


def manifest(head: Json, items: list[Item]) -> bytes:
    """A line for each file."""
    head = json.loads(json.dumps({"format": FORMAT, **head}))
    files = {item.path: Entry(item.sha256, item.size or 0) for item in items}
    text = io.BytesIO()
    text.write(json.dumps({**head, "check": check_value(head, files)}, indent=1)[:-2].encode())
    for number, path in enumerate(sorted(files)):
        start = "," if number else ',\n "files": {'
        text.write(f"{start}\n  {json.dumps(path)}: {json.dumps(files[path]._asdict())}".encode())
    text.write(b"\n }\n}\n")
    return text.getvalue()


def stored(items: list[Item], elsewhere: set[str]) -> list[Item]:
    """One item for each content that no base holds."""
    once = {item.sha256: item for item in items if item.path != START and item.sha256 not in elsewhere}
    return list(once.values())


def leading(items: list[Item], manifest_bytes: bytes, signature: bytes) -> list[Item]:
    start = next(item for item in items if item.path == START)
    return [start, made(MANIFEST, manifest_bytes), *([made(SIGNATURE, signature)] if signature else [])]


def length(members: Iterable[Item]) -> int:
    return 3 * BLOCK + sum(_span(item) for item in members)


def _span(item: Item) -> int:
    size = item.size or 0
    return BLOCK + size + -size % BLOCK


def write(path: Path, first: list[Item], artifacts: list[Item], advance: Callable[[int], None]) -> None:
    """Members that `path` already holds whole are kept."""
    path.touch()
    with path.open("r+b") as stream:
        present, at = os.path.getsize(path), BLOCK
        stream.write(preamble(first[0].size or 0))
        for number, item in enumerate((*first, *artifacts)):
            if at + _span(item) > present:
                stream.seek(at)
                _write_member(
                    stream, item.path if number < len(first) else ARTIFACTS + item.sha256, item, advance
                )
            else:
                advance(item.size or 0)
            at += _span(item)
        stream.seek(at)
        stream.write(bytes(2 * BLOCK))
        stream.truncate()
        stream.flush()
        os.fsync(stream.fileno())


def _write_member(stream: IO[bytes], name: str, item: Item, advance: Callable[[int], None]) -> None:
    size = left = item.size or 0
    stream.write(header(name, size))
    with open(item.file, "rb", buffering=0) if item.content is None else io.BytesIO(item.content) as source:
        while left:
            chunk = source.read(min(left, 1 << 20))
            if not chunk:
                raise FxstackError(f"{item.file} changed while it was read. Run this again.")
            left -= stream.write(chunk)
            advance(len(chunk))
    stream.write(bytes(-size % BLOCK))
