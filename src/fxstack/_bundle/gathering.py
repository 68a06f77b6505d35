"""From a request to the files that the bundle will hold, each with its size and its bytes at hand."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Callable

from fxstack._bundle import parts, sbom, stack, start_script
from fxstack._bundle.progress import Progress
from fxstack._bundle.request import Item, Request
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._stacks import os_packages

_AT_ONCE = 4


def listing(request: Request, names: list[str]) -> tuple[list[Item], Json]:
    """The items, and each part's record."""
    items: list[Item] = []
    records: Json = {}
    for name in names:
        if name == "python-source" and not request.only and _has_python(request, records):
            continue
        request.say(f"Listing {name}")
        part = parts.source(name).gather(request)
        items += part.items
        records[name] = part.record
    recorded = [item for item in items if item.path.startswith("stack/")]
    items = [item for item in items if not item.path.startswith("stack/")] + stack.gather(request, recorded)
    items.sort(key=lambda item: item.path)
    return [*items, sbom.item(request, items), start_script.item()], records


def _has_python(request: Request, records: Json) -> bool:
    name = os_packages.python_packages("el", request.stack.python)[0]
    return name in records.get("rpms", {}).get("provides", ())


def locate(request: Request, items: list[Item]) -> list[Item]:
    """Each item with its size if that can be known, and with its place if the cache has it."""

    def look(item: Item) -> Item:
        if request.cache.has(item.artifact):
            return _cached(request, item)
        urls = item.urls()
        size = request.downloader.size(urls[0]) if item.size is None and urls else item.size
        return item._replace(size=size, urls=lambda: urls)

    return _for_absent(items, look, Progress(request, "", 0))


def download(request: Request, items: list[Item]) -> list[Item]:
    total = sum(item.size or 0 for item in items if not is_at_hand(item))
    progress = Progress(request, "Downloading", total)

    def fetch(item: Item) -> Item:
        failures = []
        for url in item.urls():
            try:
                request.downloader.fetch(item.artifact, url, request.cache, progress=progress.add)
                return _cached(request, item)
            except FxstackError as error:
                failures.append(str(error))
        raise FxstackError("\n".join(failures) or "It has no address.")

    return _for_absent(items, fetch, progress)


def is_at_hand(item: Item) -> bool:
    return item.content is not None or bool(item.file)


def _cached(request: Request, item: Item) -> Item:
    file = request.cache.path(item.artifact)
    return item._replace(file=str(file), size=os.path.getsize(file))


def _for_absent(items: list[Item], work: Callable[[Item], Item], progress: Progress) -> list[Item]:
    """The first failure, or Ctrl-C, ends the others too."""

    def attempt(item: Item) -> Item:
        progress.add(0)
        try:
            return work(item)
        except FxstackError as error:
            spare = item.path.startswith("python-source/")
            hint = "\nIf the nodes have that Python, leave python-source out with --only." if spare else ""
            raise type(error)(f"Cannot get {item.path}.\n{error}{hint}") from None

    with ThreadPoolExecutor(_AT_ONCE) as pool, progress:
        tasks = [pool.submit(attempt, item) for item in items if not is_at_hand(item)]
        done = {item.path: item for item in (task.result() for task in as_completed(tasks))}
    return [done.get(item.path, item) for item in items]
