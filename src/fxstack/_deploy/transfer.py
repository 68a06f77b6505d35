"""Moving artifacts: from their sources to the controller's cache, and between it and nodes."""

from __future__ import annotations

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from fxstack._artifacts import Artifact, Store
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._index import Index
from fxstack._lock import Package

_GIB_PER_JOB = 2  # a compile with TensorFlow's headers takes over 1 GiB
PARCEL_BYTES = 16 << 20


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
    parcels = _parcels(wanted["lacking"], store)
    try:
        for number, parcel in enumerate(parcels):
            with _as_one_file([store.path(Artifact.of(record)) for record in parcel]) as file:
                context.copier.put(file, f"{wanted['folder']}/{number}")
    except (FxstackError, OSError) as error:
        context.call("shipping.receive", folder=wanted["folder"], parcels=[])
        if isinstance(error, OSError):
            raise FxstackError(
                f"The controller cannot pack files: {error}. Correct that, or set TMPDIR."
            ) from None
        raise FxstackError(f"Cannot copy to {context.prefix.root}. Is its disk full? {error}") from None
    context.call("shipping.receive", folder=wanted["folder"], parcels=parcels)


def _parcels(records: list[Json], store: Store) -> list[list[Json]]:
    """Small files travel together, as starting a copy takes as long as sending megabytes."""
    sized = [{**record, "size": store.path(Artifact.of(record)).stat().st_size} for record in records]
    parcels: list[list[Json]] = []
    for record in sorted(sized, key=lambda record: record["size"]):
        if not parcels or sum(each["size"] for each in (*parcels[-1], record)) > PARCEL_BYTES:
            parcels.append([])
        parcels[-1].append(record)
    return parcels


@contextlib.contextmanager
def _as_one_file(files: list[Path]) -> Iterator[Path]:
    if len(files) == 1:
        yield files[0]
        return
    with tempfile.NamedTemporaryFile(prefix="fxstack-parcel-") as joined:
        joined.writelines(file.read_bytes() for file in files)
        joined.flush()
        yield Path(joined.name)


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
