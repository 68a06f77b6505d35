"""Moving artifacts: from their sources to the controller's cache, and between it and nodes."""

from __future__ import annotations

import contextlib
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Protocol

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._deploy.context import Context
from fxstack._fetch.index import Index
from fxstack._node.build import builds
from fxstack._node.release import shipping
from fxstack._stacks.locks import Package

_GIB_PER_JOB = 2  # a compile with TensorFlow's headers takes over 1 GiB
BATCH_BYTES = 16 << 20
_PROGRESS_SECONDS = 30.0


class Compile(Protocol):
    __name__: str

    def __call__(self, prefix: Prefix, key: str, recipe: Json, build_dir: str, jobs: int) -> Json: ...


def download(context: Context, packages: list[Package]) -> None:
    downloader = context.downloader
    index = Index(downloader, context.index_url)

    def fetch(package: Package) -> None:
        if not context.cache.has(package.artifact):
            url = "" if downloader.offline else index.find(package.name, package.file).url
            downloader.fetch(package.artifact, url, context.cache)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch, packages))


def ship(context: Context, artifacts: list[Artifact], store: Store | None = None) -> None:
    store = store or context.cache
    records = [artifact.record() for artifact in artifacts]
    wanted = context.remote.call(shipping.expect, artifacts=records, sender_uid=context.copier.uid)
    if not wanted["lacking"]:
        return
    batches = _batches(wanted["lacking"], store)
    try:
        for number, batch in enumerate(batches):
            with _as_one_file([store.path(Artifact.of(record)) for record in batch]) as file:
                context.copier.put(file, f"{wanted['folder']}/{number}")
    except (FxstackError, OSError) as error:
        context.remote.call(shipping.receive, folder=wanted["folder"], batches=[])
        if isinstance(error, OSError):
            raise FxstackError(
                f"The controller cannot pack files: {error}. Correct that, or set TMPDIR."
            ) from None
        raise FxstackError(f"Cannot copy to {context.prefix.root}. Is its disk full? {error}") from None
    context.remote.call(shipping.receive, folder=wanted["folder"], batches=batches)


def _batches(records: list[Json], store: Store) -> list[list[Json]]:
    """Small files travel together, as starting a copy takes as long as sending megabytes."""
    sized = [{**record, "size": store.path(Artifact.of(record)).stat().st_size} for record in records]
    batches: list[list[Json]] = []
    for record in sorted(sized, key=lambda record: record["size"]):
        if not batches or sum(each["size"] for each in (*batches[-1], record)) > BATCH_BYTES:
            batches.append([])
        batches[-1].append(record)
    return batches


@contextlib.contextmanager
def _as_one_file(files: list[Path]) -> Iterator[Path]:
    if len(files) == 1:
        yield files[0]
        return
    with tempfile.NamedTemporaryFile(prefix="fxstack-batch-") as joined:
        joined.writelines(file.read_bytes() for file in files)
        joined.flush()
        yield Path(joined.name)


def build(
    context: Context, compile_there: Compile, key: str, recipe: Json, inputs: list[Artifact], jobs: int
) -> None:
    """Have this node compile `key`, unless it has before, and bring the result to the controller."""
    record = context.remote.call(shipping.built, key=key)
    if not record:
        ship(context, inputs)
        build_dir, jobs = context.facts["paths"]["build"]["real"], build_jobs(context, jobs)
        with _showing_progress(context, key.partition("-")[0]):
            record = context.remote.call(
                compile_there, key=key, recipe=recipe, build_dir=build_dir, jobs=jobs
            )
    artifact = Artifact.of(record)
    bring(context, context.prefix.store.path(artifact), artifact, context.cache)
    context.cache.remember(key, artifact)


@contextlib.contextmanager
def _showing_progress(context: Context, job: str) -> Iterator[None]:
    """Say now and then how far the build is. A scheduler's job reports by itself."""
    done, began = threading.Event(), time.monotonic()

    def watch() -> None:
        while not context.runs_jobs and not done.wait(_PROGRESS_SECONDS):
            with contextlib.suppress(Exception):  # if the node is lost, the build's own call says so
                percent, minutes = (
                    context.remote.call(builds.percent_done, job=job),
                    (time.monotonic() - began) / 60,
                )
                context.say(
                    f"Compiling {job} for {minutes:.1f} min" + ("" if percent is None else f": {percent}%")
                )

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def build_jobs(context: Context, setting: int) -> int:
    by_memory = context.facts["memory_available"] // (_GIB_PER_JOB << 30)
    return setting or max(1, min(context.facts["cpus"], by_memory))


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
