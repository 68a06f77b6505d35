"""Whether a wheel will load on the target. Nothing in it is run."""

from __future__ import annotations

import zipfile
import zlib
from typing import IO, Iterable, Iterator

from fxstack._bundle import elf
from fxstack._node.bundle.reader import Bundle

_PAGE = {"aarch64": 65536, "x86_64": 4096}  # EL8's kernels


def problems(bundle: Bundle, paths: Iterable[str], glibc: str) -> Iterator[str]:
    for path in paths:
        if path.endswith(".whl") and not path.endswith("-any.whl") and path in bundle.files:
            with bundle.open(path) as wheel:
                cause = mismatch(wheel, bundle.arch, glibc)
            if cause:
                yield f"{path} will not load on the nodes: {cause}. Pin another version, and lock again."


def mismatch(wheel: IO[bytes], arch: str, glibc: str) -> str:
    try:
        found = binaries(wheel)
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
        return f"it cannot be read ({error})"
    own = {name: binary for name, binary in found.items() if binary.arch == arch}
    if found and not own:
        return f"it holds no code for {arch}"
    for name, binary in own.items():
        if not binary.loads_on(_PAGE[arch]):
            return f"{name} is not linked for {_PAGE[arch] // 1024} KiB pages"
        if binary.needs_beyond(glibc):
            return f"{name} needs glibc {binary.needs_beyond(glibc)[-1]}, and they have {glibc}"
    return ""


def binaries(wheel: IO[bytes]) -> dict[str, elf.Elf]:
    found = {}
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if member.filename.endswith((".py", ".h", "/")):
                continue
            with archive.open(member) as stream:
                binary = elf.read(stream)
            if binary:
                found[member.filename] = binary
    return found
