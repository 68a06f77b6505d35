"""Data sets under PREFIX/share/fxstack/data."""

import os
from typing import List

from fxstack._core.artifacts import Artifact
from fxstack._core.files import Json, delete
from fxstack._core.prefix import Prefix


def present(prefix: Prefix, name: str, files: List[Json]) -> bool:
    return all((prefix.data / name / file["file"]).is_file() for file in files)


def install(prefix: Prefix, name: str, files: List[Json]) -> bool:
    with prefix.lock("data"):
        if present(prefix, name, files):
            return False
        folder = prefix.data / name
        prefix.claim(folder)
        folder.mkdir(exist_ok=True)
        for artifact in map(Artifact.of, files):
            delete(folder / artifact.file)
            os.link(str(prefix.store.require(artifact)), str(folder / artifact.file))
    return True
