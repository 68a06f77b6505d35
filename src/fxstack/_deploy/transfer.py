"""Moving artifacts: from their sources to the controller's cache, and between it and nodes."""

from __future__ import annotations

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fxstack._artifacts import Artifact, Store
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._index import Index
from fxstack._lock import Package

_GIB_PER_JOB = 2  # a compile with TensorFlow's headers takes over 1 GiB


def download(context: Context, packages: list[Package]) -> None:
    downloader = context.downloader
    index = Index(downloader, context.settings["index_url"])

    def fetch(package: Package) -> None:
        if not context.cache.has(package.artifact):
            url = "" if downloader.offline else index.find(package.name, package.file).url
            downloader.fetch(package.artifact, url, context.cache)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch, packages))


def ship(context: Context, artifacts: list[Artifact], store: Store | None = None) -> None:
    store = store or context.cache
    records = [artifact.record() for artifact in artifacts]
    wanted = context.call("shipping.expect", artifacts=records, sender_uid=context.copier.uid)
    if not wanted["lacking"]:
        return
    try:
        for artifact in map(Artifact.of, wanted["lacking"]):
            context.copier.put(store.path(artifact), f"{wanted['folder']}/{artifact.sha256}")
    except FxstackError as error:
        context.call("shipping.receive", folder=wanted["folder"], artifacts=[])
        raise FxstackError(f"Cannot copy to {context.prefix.root}. Is its disk full? {error}") from None
    context.call("shipping.receive", folder=wanted["folder"], artifacts=wanted["lacking"])


def build(context: Context, step: str, key: str, recipe: Json, inputs: list[Artifact]) -> None:
    """Have this node compile `key`, unless it has before, and bring the result to the controller."""
    record = context.call("shipping.built", key=key)
    if not record:
        ship(context, inputs)
        build_dir = context.facts["paths"]["build"]["real"]
        record = context.call(step, key=key, recipe=recipe, build_dir=build_dir, jobs=build_jobs(context))
    artifact = Artifact.of(record)
    bring(context, context.prefix.store.path(artifact), artifact, context.cache)
    context.cache.remember(key, artifact)


def build_jobs(context: Context) -> int:
    by_memory = context.facts["memory_available"] // (_GIB_PER_JOB << 30)
    return int(context.settings["build_jobs"] or max(1, min(context.facts["cpus"], by_memory)))


def bring(context: Context, on_node: Path, artifact: Artifact, store: Store) -> None:
    if store.has(artifact):
        return
    store.root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store.root) as folder:
        context.copier.get(str(on_node), Path(folder, "built"))
        store.add(artifact, Path(folder, "built"), context.host)


def built(context: Context, key: str) -> Artifact:
    artifact = context.cache.recall(key)
    if not artifact:
        raise FxstackError(f"{context.platform['builder']} did not deliver {key}. See its error above.")
    return artifact
