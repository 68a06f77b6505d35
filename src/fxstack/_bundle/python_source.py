"""The part `python-source`, for nodes whose OS lacks the stack's Python."""

from __future__ import annotations

from typing import Iterator

from fxstack._bundle import checksums, stack
from fxstack._bundle.request import Component, Item, Part, Request
from fxstack._node.bundle.reader import Bundle


def gather(request: Request) -> Part:
    source = request.stack.python_source
    component = Component("python", source.version, f"pkg:generic/python@{source.version}", "application")
    path = f"python-source/{source.artifact.file}"
    return Part([Item(path, source.sha256, urls=lambda: [source.url], component=component)], {})


def gaps(bundle: Bundle) -> Iterator[str]:
    with stack.opened(bundle) as own:
        source = own.python_source.artifact
    yield from checksums.lacking(bundle, f"python-source/{source.file}", source.sha256)
