"""Getting a data set from the first source that has it."""

from __future__ import annotations

import contextlib
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import Callable, Iterator

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import FxstackError
from fxstack._core.repositories import repository_urls
from fxstack._fetch.download import Downloader
from fxstack._stacks.dataset_catalog import Dataset

_APT_HELPER = "/usr/lib/apt/apt-helper"


def gather(dataset: Dataset, store: Store, downloader: Downloader, local_folder: str = "") -> None:
    """Fill `store` from a local folder, else the OS package, else the publisher."""
    if all(store.has(artifact) for artifact in dataset.files):
        return
    if local_folder and _take_folder(dataset, Path(local_folder).expanduser(), store, downloader):
        return
    if downloader.offline:
        for artifact in dataset.files:
            downloader.fetch(artifact, "", store)
        return
    sources = [_take_package, _take_publisher] if dataset.debian_package else [_take_publisher]
    failures = [f"{local_folder} does not hold all of its files."] if local_folder else []
    for source in sources:
        try:
            source(dataset, store, downloader)
            return
        except FxstackError as error:
            failures.append(str(error))
    names = ", ".join(artifact.file for artifact in dataset.files)
    origin = f" from {dataset.publisher}" if dataset.archive else ""
    raise FxstackError(
        "\n".join([f"No source has {dataset.name}.", *failures])
        + f"\nPut {names} (plain or .gz){origin} in a folder on the controller and set fxstack_data_source."
    )


def _take_folder(dataset: Dataset, folder: Path, store: Store, downloader: Downloader) -> bool:
    """Whether the folder has every file. One with the wrong hash is an error, not a miss."""
    found = {
        artifact: path.resolve()
        for artifact in dataset.files
        for place in (folder, folder / dataset.name)
        for path in (place / f"{artifact.file}.gz", place / artifact.file)
        if path.is_file()
    }
    for artifact, path in found.items():
        with path.open("rb") as stream:
            gzipped = stream.read(2) == b"\x1f\x8b"
        downloader.fetch(artifact, path.as_uri(), store, gunzip=gzipped)
    return len(found) == len(dataset.files)


def _take_package(dataset: Dataset, store: Store, downloader: Downloader) -> None:
    if dataset.archive:
        with _apt(dataset, downloader) as (folder, run):
            # A package's source lies beside it on the mirror, and needs no deb-src line there.
            package = run("apt-get", "download", "--print-uris", dataset.debian_package).partition("' ")[0]
            source = f"{package[1:].rpartition('/')[0]}/{dataset.archive.file}"
            run(
                _APT_HELPER,
                "download-file",
                source,
                str(folder / "source"),
                f"SHA256:{dataset.archive.sha256}",
            )
            _take_archive(dataset, dataset.archive, (folder / "source").as_uri(), store, downloader)
    elif not _take_folder(dataset, Path("/", dataset.package_folder), store, downloader):
        with _apt(dataset, downloader) as (folder, run):
            run("apt-get", "download", dataset.debian_package)
            run("dpkg-deb", "--extract", str(next(folder.glob("*.deb"))), "unpacked")
            if not _take_folder(dataset, folder / "unpacked" / dataset.package_folder, store, downloader):
                raise FxstackError(f"The package {dataset.debian_package} lacks some of the files.")


@contextlib.contextmanager
def _apt(dataset: Dataset, downloader: Downloader) -> Iterator[tuple[Path, Callable[..., str]]]:
    """An empty folder, and a way to run apt's programs in it. None of those needs root."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise FxstackError(f"The package {dataset.debian_package} needs apt, which the controller lacks.")
    with tempfile.TemporaryDirectory() as folder, downloader.environment(*repository_urls()) as environment:

        def run(*command: str) -> str:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, check=False
            )
            if done.returncode:
                said = downloader.proxy.redact(done.stderr.strip())
                raise FxstackError(
                    f"{command[0]} failed: {said}\n"
                    "If apt's lists are missing or old, run apt-get update as root."
                )
            return done.stdout

        yield Path(folder), run


def _take_publisher(dataset: Dataset, store: Store, downloader: Downloader) -> None:
    if dataset.archive:
        _take_archive(dataset, dataset.archive, dataset.publisher, store, downloader)
        return
    for artifact in dataset.files:
        url = dataset.publisher.replace("{file}", artifact.file)
        downloader.fetch(artifact, url, store, gunzip=url.endswith(".gz"))


def _take_archive(
    dataset: Dataset, archive: Artifact, url: str, store: Store, downloader: Downloader
) -> None:
    downloader.fetch(archive, url, store)
    with tempfile.TemporaryDirectory() as folder, tarfile.open(store.path(archive)) as tar:
        wanted = {f"{dataset.package_folder}/{artifact.file}": artifact.file for artifact in dataset.files}
        for member in tar:
            stream = tar.extractfile(member) if member.name in wanted else None
            if stream:
                Path(folder, wanted[member.name]).write_bytes(stream.read())
        if not _take_folder(dataset, Path(folder), store, downloader):
            raise FxstackError(f"{archive.file} lacks some of the files.")
