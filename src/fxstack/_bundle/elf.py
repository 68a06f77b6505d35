"""What the loader will ask of a 64-bit ELF file. It is read as a stream: a wheel's can be 700 MB."""

from __future__ import annotations

import struct
from typing import IO, Any, Iterator, NamedTuple

_MAGIC = b"\x7fELF\x02\x01"
_MACHINES = {62: "x86_64", 183: "aarch64"}
_PT_LOAD, _PT_DYNAMIC = 1, 2
_DT_STRTAB, _DT_VERNEED = 5, 0x6FFFFFFE
_MOST = 1 << 16  # of a table's bytes that are read


class Segment(NamedTuple):
    kind: int
    offset: int
    address: int
    size: int
    alignment: int


class Elf(NamedTuple):
    arch: str
    segments: list[Segment]
    glibc_needs: set[str]

    def loads_on(self, page: int) -> bool:
        return all(s.alignment % page == 0 and (s.address - s.offset) % page == 0 for s in self.segments)

    def needs_beyond(self, glibc: str) -> list[str]:
        """A need that is no number, such as ABI_DT_RELR, counts as too new."""
        return sorted(n for n in self.glibc_needs if not n[:1].isdigit() or _numbers(n) > _numbers(glibc))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def read(stream: IO[bytes]) -> Elf | None:
    """None for what is no x86_64 or aarch64 program or library. ValueError if it is malformed."""
    header = stream.read(64)
    if len(header) < 64 or not header.startswith(_MAGIC):
        return None
    machine, table, count = struct.unpack("<18xH12xQ16xH6x", header)
    if machine not in _MACHINES or not count:
        return None
    try:
        rows = struct.iter_unpack("<I4xQQ8xQ8xQ", _at(stream, table, 56 * count))
        segments = [Segment(*row) for row in rows]
        loads = [segment for segment in segments if segment.kind == _PT_LOAD]
        versions = [v for s in segments if s.kind == _PT_DYNAMIC for v in _versions(stream, s, loads)]
    except (struct.error, KeyError, IndexError) as error:
        raise ValueError("malformed ELF tables") from error
    return Elf(_MACHINES[machine], loads, {name[6:] for name in versions if name.startswith("GLIBC_")})


def _versions(stream: IO[bytes], dynamic: Segment, loads: list[Segment]) -> list[str]:
    def offset_of(address: int) -> int:
        return [s.offset + address - s.address for s in loads if 0 <= address - s.address < s.size][0]  # noqa: RUF015

    tags: dict[int, Any] = dict(struct.iter_unpack("<qQ", _at(stream, dynamic.offset, dynamic.size)))
    if _DT_VERNEED not in tags:
        return []
    table, library, names = _at(stream, offset_of(tags[_DT_VERNEED]), _MOST), 0, set()
    while True:
        count, entry, next_library = struct.unpack_from("<2xH4xII", table, library)
        for _ in range(count):
            name, step = struct.unpack_from("<8xII", table, library + entry)
            names.add(name)
            entry += step
        if not next_library:
            break
        library += next_library
    return list(_strings(stream, [offset_of(tags[_DT_STRTAB]) + name for name in sorted(names)]))


def _strings(stream: IO[bytes], offsets: list[int]) -> Iterator[str]:
    """Forward only, as going back in a compressed stream starts it again."""
    start, window = 0, b""
    for offset in offsets:
        window = window[offset - start :]
        start = offset
        window += _at(stream, start + len(window), 256 - len(window))
        yield window.partition(b"\0")[0].decode("ascii", "replace")


def _at(stream: IO[bytes], offset: int, size: int) -> bytes:
    if offset < stream.tell():
        stream.seek(0)
    while stream.tell() < offset and stream.read(min(offset - stream.tell(), 1 << 18)):
        pass  # zipfile's own seek holds several buffers of 16 MiB
    return stream.read(min(size, _MOST))
