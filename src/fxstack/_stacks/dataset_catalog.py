"""The data sets that fxstack knows, each declared by its checksums in datasets.yml."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from fxstack._core.artifacts import Artifact
from fxstack._stacks import yaml_file

DEFAULT = ("fashion-mnist",)  # what deployment trains on; a site has the others only if it asks


@dataclass(frozen=True)
class Dataset:
    name: str
    files: list[Artifact]
    debian_package: str  # empty if there is none
    package_folder: str
    publisher: str  # the address of the archive, or of each {file}
    size: int = 0  # of all its files, in bytes
    archive: Artifact | None = None  # the tar file in which the files are published, if they are


def declared() -> dict[str, Dataset]:
    datasets = {}
    for name, entry in yaml_file.load(Path(__file__).with_name("datasets.yml")).entries().items():
        fields = entry.mapping(
            ["files", "publisher", "size"], ["debian_package", "package_folder", "archive"]
        )
        files, archives = (
            [Artifact(file, sha256.text()) for file, sha256 in fields.pop(key).entries().items()]
            for key in ("files", "archive")
        )
        size = int(fields.pop("size").text())
        texts = {key: field.text() for key, field in fields.items()}
        datasets[name] = Dataset(name, files, size=size, archive=next(iter(archives), None), **texts)
    return datasets
