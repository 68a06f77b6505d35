"""The part `python`: a lock's wheels and sdists, build requirements included."""

from __future__ import annotations

from typing import Iterator

from packaging.utils import parse_wheel_filename

from fxstack._bundle import built, checksums, stack, wheels
from fxstack._bundle.request import Part, Request, from_index
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import locks
from fxstack._stacks.wheel_tags import loadable_tags


def gather(request: Request) -> Part:
    packages = locks.read(request.stack, request.arch).packages
    items = [from_index(request, "python", p.name, p.version, p.artifact) for p in packages]
    return Part([*items, *(built.gather(request) if request.built else [])], {})


def gaps(bundle: Bundle) -> Iterator[str]:
    with stack.opened(bundle) as own:
        packages = locks.read(own, bundle.arch).packages
    loadable = loadable_tags(own.python, own.glibc, bundle.arch)
    for package in packages:
        path = f"python/{package.file}"
        yield from checksums.lacking(bundle, path, package.sha256)
        if path.endswith(".whl") and parse_wheel_filename(package.file)[3].isdisjoint(loadable):
            yield f"{path} is not for Python {own.python} on {bundle.arch}. Lock the stack again."
    yield from wheels.problems(bundle, bundle.under("python"), own.glibc)
    yield from built.gaps(bundle)
