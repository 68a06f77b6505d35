"""Horovod wheels and kernel libraries that deployments compiled, each under the key of its inputs."""

from __future__ import annotations

from typing import Iterator

from fxstack._bundle import checksums
from fxstack._bundle.request import Component, Item, Request, local
from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import kernel_sources

_FOLDER = "built"


def gather(request: Request) -> list[Item]:
    stack, cache = request.stack, request.cache
    start = f"horovod-{stack.horovod}-cp{stack.python.replace('.', '')}-"
    items = []
    for record in sorted(cache.root.glob("built/horovod-*.json")):
        wheel = cache.recall(record.stem)
        if wheel and wheel.file.startswith(start) and wheel.file.endswith(f"_{request.arch}.whl"):
            component = Component("horovod", f"{stack.horovod}+{record.stem.rpartition('-')[2]}")
            items.append(local(f"{_FOLDER}/{record.stem}/{wheel.file}", cache.path(wheel), component))
    if not items:
        raise BadInputError(
            f"{cache.root} has no Horovod that was built for {stack.name} on {request.arch}. "
            "Deploy to such a node from this host first, or leave the built files out."
        )
    return checksums.listed(_FOLDER, [*items, *_kernels(request)])


def _kernels(request: Request) -> Iterator[Item]:
    cache, name = request.cache, kernel_sources.file_name(request.stack, request.arch)
    for record in sorted(cache.root.glob("built/kernels-*.json")):
        library = cache.recall(record.stem)
        if library and library.file == name:
            component = Component("fxstack-kernels", record.stem.rpartition("-")[2])
            yield local(f"{_FOLDER}/{record.stem}/{name}", cache.path(library), component)


def gaps(bundle: Bundle) -> Iterator[str]:
    if bundle.under(_FOLDER) or _FOLDER + checksums.SUFFIX in bundle.files:
        yield from checksums.gaps(bundle, _FOLDER)


def find(bundle: Bundle, key: str) -> Artifact | None:
    paths = bundle.under(f"{_FOLDER}/{key}")
    return Artifact(paths[0].rpartition("/")[2], bundle.files[paths[0]].sha256) if paths else None
