"""The part `data`: the samples' data sets, and folders of the site's own."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from fxstack._bundle import checksums
from fxstack._bundle.progress import Progress
from fxstack._bundle.request import Component, Item, Part, Request
from fxstack._core.errors import BadInputError, suggest
from fxstack._core.files import sha256_of
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import dataset_catalog, datasets

_HASHERS = 4


def gather(request: Request) -> Part:
    declared = dataset_catalog.declared()
    for name in request.datasets:
        if name not in declared:
            raise BadInputError(f"There is no data set {name!r}. {suggest(name, declared)}")
    sets = {name: _declared(request, declared[name]) for name in request.datasets}
    for text in request.data_folders:
        folder = Path(os.path.abspath(os.path.expanduser(text)))
        if not folder.is_dir() or not folder.name:
            raise BadInputError(f"The data set {text} is not a folder. Give the folder that holds its files.")
        if folder.name in {*sets, *declared} or folder.name.endswith(checksums.SUFFIX):
            raise BadInputError(f"The name of the data set {text} is taken. Rename it, or give a link to it.")
        sets[folder.name] = _own(request, folder)
    items = [
        item
        for name, files in sets.items()
        for item in checksums.listed(f"data/{name}", files, Component(name, kind="data"))
    ]
    return Part(items, {"sets": sorted(sets)})


def gaps(bundle: Bundle) -> Iterator[str]:
    names = {path.split("/")[1] for path in bundle.under("data")} | set(bundle.parts["data"].get("sets", ()))
    for name in sorted(names):
        if not name.endswith(checksums.SUFFIX):
            yield from checksums.gaps(bundle, f"data/{name}")


def _declared(request: Request, dataset: dataset_catalog.Dataset) -> list[Item]:
    if request.dry_run and not all(map(request.cache.has, dataset.files)):
        sizes = [dataset.size, *[0] * len(dataset.files)]  # only their sum is on record
        return [Item(f"data/{dataset.name}/{a.file}", a.sha256, n) for a, n in zip(dataset.files, sizes)]
    datasets.gather(dataset, request.cache, request.downloader, request.data_source)
    return [Item(f"data/{dataset.name}/{artifact.file}", artifact.sha256) for artifact in dataset.files]


def _own(request: Request, folder: Path) -> list[Item]:
    files = list(_walk(str(folder), ()))
    if not files:
        raise BadInputError(f"The data set {folder} is empty. Is its file system mounted?")
    progress = Progress(request, f"Reading {folder.name}", sum(map(os.path.getsize, files)))

    def describe(file: str) -> Item:
        path, size = f"data/{folder.name}/{file[len(str(folder)) + 1 :]}", os.path.getsize(file)
        # A dry run reads no file, so it counts one that is there twice twice.
        item = Item(path, path if request.dry_run else sha256_of(Path(file)), size, file=file)
        progress.add(0 if request.dry_run else size)
        return item

    def share(first: int) -> list[Item]:
        return [describe(file) for file in files[first::_HASHERS] if not progress.stopped]

    with ThreadPoolExecutor(_HASHERS) as pool, progress:
        return [item for items in pool.map(share, range(_HASHERS)) for item in items]


def _walk(folder: str, above: tuple[str, ...]) -> Iterator[str]:
    """Links are followed, since they would lead nowhere on the other side."""
    real = os.path.realpath(folder)
    if real in above:
        raise BadInputError(f"{folder} leads back to a folder that holds it. Remove that link.")
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir():
                yield from _walk(entry.path, (*above, real))
            elif entry.is_file():
                yield entry.path
            else:
                raise BadInputError(f"{entry.path} is a broken link or a special file. Remove it.")
