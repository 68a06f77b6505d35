"""MNIST's IDX files."""

from __future__ import annotations

import hashlib
import struct
from pathlib import Path

from fxstack._artifacts import Artifact
from fxstack._errors import BadInputError


def read(folder: Path, artifact: Artifact) -> tuple[tuple[int, ...], bytes]:
    """The shape and the unsigned bytes of a file, which must be the declared one."""
    path = folder / artifact.file
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}. Run site.yml, or give --data.") from None
    if hashlib.sha256(content).hexdigest() != artifact.sha256:
        raise BadInputError(f"{path} has the wrong checksum. Delete it and run site.yml.")
    dimensions = content[3]
    return struct.unpack_from(f">{dimensions}I", content, 4), content[4 + 4 * dimensions :]
