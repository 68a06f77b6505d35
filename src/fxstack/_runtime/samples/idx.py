"""MNIST's IDX files, which Fashion-MNIST has too."""

from __future__ import annotations

import gzip
import hashlib
import struct
import zlib
from pathlib import Path
from typing import Dict, Tuple

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples.job import Input
from fxstack._stacks import dataset_catalog

Arrays = Dict[str, Tuple[Tuple[int, ...], bytes]]


def read(folder: Path, artifact: Artifact) -> tuple[tuple[int, ...], bytes]:
    """The shape and the unsigned bytes of a file, plain or gzipped, which must be the declared one."""
    path, packed = folder / artifact.file, folder / f"{artifact.file}.gz"
    try:
        path = packed if packed.exists() and not path.exists() else path
        content = path.read_bytes()
    except OSError as error:
        raise BadInputError(
            f"Cannot read {path}: {error.strerror}. "
            "Run site.yml with the data set in fxstack_datasets, or give --data."
        ) from None
    try:
        content = gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
    except (OSError, EOFError, zlib.error):
        content = b""
    if hashlib.sha256(content).hexdigest() != artifact.sha256:
        raise BadInputError(
            f"{path} has the wrong checksum: it is damaged, or of another data set. "
            "Replace it, or delete it and run site.yml."
        )
    dimensions = content[3]
    return struct.unpack_from(f">{dimensions}I", content, 4), content[4 + 4 * dimensions :]


def read_all(folder: Path, dataset: str) -> Arrays:
    """By the names train-images, train-labels, t10k-images and t10k-labels."""
    files = dataset_catalog.declared()[dataset].files
    return {artifact.file.partition("-idx")[0]: read(folder, artifact) for artifact in files}


def load(values: Json, deployed: Path, ranks: int) -> Input:
    arrays = read_all(Path(values["data"] or deployed / values["dataset"]), values["dataset"])
    examples, (available,) = values["examples"], arrays["train-labels"][0]
    if examples > available:
        raise BadInputError(f"--examples is {examples}, but {values['dataset']} has {available}. Lower it.")
    per_epoch = examples // (values["batch"] * ranks)
    if not per_epoch:
        raise BadInputError(
            f"A step takes {ranks} x {values['batch']} images, but there are {examples}. "
            "Lower --batch, or raise --examples."
        )
    return Input(arrays, values.get("steps") or values["epochs"] * per_epoch, per_epoch)
