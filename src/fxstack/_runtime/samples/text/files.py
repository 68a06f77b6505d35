"""Text files of users, and of the deployed data sets."""

from __future__ import annotations

import codecs
from pathlib import Path
from typing import Iterable

from fxstack._core.errors import BadInputError
from fxstack._core.files import sha256_of, write_atomically
from fxstack._stacks import dataset_catalog


def read_lines(path: Path) -> list[str]:
    """Only LF and CRLF end a line: str.splitlines knows more, and would shift one side of a corpus."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise BadInputError(f"Cannot read {path}: {error.strerror}. Correct --data.") from None
    lines = content[len(codecs.BOM_UTF8) * content.startswith(codecs.BOM_UTF8) :].split(b"\n")
    return [_decode(line, path, number) for number, line in enumerate(lines if lines[-1] else lines[:-1], 1)]


def _decode(line: bytes, path: Path, number: int) -> str:
    try:
        text = line.decode()
        if "\0" not in text:  # UTF-16 would pass otherwise
            return text.rstrip("\r")
    except UnicodeDecodeError:
        pass
    raise BadInputError(f"{path}, line {number}: this is not UTF-8 text. Unpack the file, or use iconv.")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, "".join(f"{line}\n" for line in lines).encode())


def deployed_file(deployed: Path, dataset: str, otherwise: str = "") -> Path:
    """The one file of `dataset`, checked. `otherwise` says how to do without it."""
    (artifact,) = dataset_catalog.declared()[dataset].files
    path = deployed / dataset / artifact.file
    try:
        whole = sha256_of(path) == artifact.sha256
    except OSError as error:
        raise BadInputError(
            f"Cannot read {path}: {error.strerror}. "
            f"Run site.yml with {dataset} in fxstack_datasets{otherwise}."
        ) from None
    if not whole:
        raise BadInputError(f"{path} has the wrong checksum: it is damaged. Delete it and run site.yml.")
    return path
