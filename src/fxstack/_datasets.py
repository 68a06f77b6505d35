"""Data sets, declared by checksum, from the first source that has them."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from fxstack import _yaml
from fxstack._artifacts import Artifact, Store
from fxstack._download import Downloader
from fxstack._errors import FxstackError
from fxstack._node.packages import repository_urls

DEFAULT = ("fashion-mnist",)  # what deployment trains on; a site has the others only if it asks


@dataclass(frozen=True)
class Dataset:
    name: str
    files: list[Artifact]
    debian_package: str  # empty if there is none
    package_folder: str
    publisher: str
    size: int = 0  # of all its files, in bytes


def declared() -> dict[str, Dataset]:
    datasets = {}
    for name, entry in _yaml.load(Path(__file__).with_name("datasets.yml")).entries().items():
        fields = entry.mapping(["files", "publisher", "size"], ["debian_package", "package_folder"])
        files = [Artifact(file, sha256.text()) for file, sha256 in fields.pop("files").entries().items()]
        size = int(fields.pop("size").text())
        datasets[name] = Dataset(
            name, files, size=size, **{key: field.text() for key, field in fields.items()}
        )
    return datasets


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
    raise FxstackError(
        "\n".join([f"No source has {dataset.name}.", *failures])
        + f"\nPut {names} (plain or .gz) in a folder on the controller and set fxstack_data_source."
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
    if _take_folder(dataset, Path("/", dataset.package_folder), store, downloader):
        return
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise FxstackError(f"The package {dataset.debian_package} needs apt, which the controller lacks.")
    with tempfile.TemporaryDirectory() as folder, downloader.environment(*repository_urls()) as environment:

        def run(*command: str) -> None:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True, check=False
            )
            if done.returncode:
                raise FxstackError(downloader.proxy.redact(f"{command[0]} failed: {done.stderr.strip()}"))

        run("apt-get", "download", dataset.debian_package)  # neither step needs root
        run("dpkg-deb", "--extract", str(next(Path(folder).glob("*.deb"))), "unpacked")
        if not _take_folder(dataset, Path(folder, "unpacked", dataset.package_folder), store, downloader):
            raise FxstackError(f"The package {dataset.debian_package} lacks some of the files.")


def _take_publisher(dataset: Dataset, store: Store, downloader: Downloader) -> None:
    for artifact in dataset.files:
        downloader.fetch(artifact, f"{dataset.publisher}/{artifact.file}.gz", store, gunzip=True)
