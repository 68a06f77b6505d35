"""A bundle's files by path, from its own archive and those of the bundles that it is a delta of."""

import hashlib
import io
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any, Dict, List, Optional, Tuple

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, children
from fxstack._core.os_release import OsRelease
from fxstack._node.bundle.bundle_archive import (
    ARTIFACTS,
    BLOCK,
    COPY_AGAIN,
    MANIFEST,
    SIGNATURE,
    START,
    Archive,
    Entry,
    preamble,
)

_CHUNK = 1 << 20
_MOST_HASHERS = 4


class Bundle:
    def __init__(self, path: Path, bases_in: Optional[Path] = None) -> None:
        self.path, self.archive = path, Archive(path)
        self.files: Dict[str, Entry] = self.archive.files
        self.manifest: Json = self.archive.manifest
        self.stack, self.arch = str(self.manifest["stack"]), str(self.manifest["arch"])
        self.parts: Dict[str, Json] = self.manifest["parts"]
        self.archives = [self.archive]
        while self.archives[-1].manifest.get("base") and not self.archives[-1].damage:
            self.archives.append(_base_of(self.archives[-1], bases_in or path.parent))

    def under(self, folder: str) -> List[str]:
        return [path for path in self.files if path.startswith(folder + "/")]

    def open(self, path: str) -> IO[bytes]:
        """Seekable, and not checked: for use after `damage`."""
        place = self._place(path)
        if not place:
            raise FxstackError(self._lacks(path))
        return io.BufferedReader(_Slice(place[0].path, *place[1:]), 1 << 16)

    def read(self, path: str) -> bytes:
        content = io.BytesIO()
        self.copy(path, content)
        return content.getvalue()

    def copy(self, path: str, target: IO[bytes]) -> None:
        digest = hashlib.sha256()
        with self.open(path) as source:
            for chunk in iter(lambda: source.read(_CHUNK), b""):
                digest.update(chunk)
                target.write(chunk)
        if digest.hexdigest() != self.files[path].sha256:
            raise FxstackError(self._altered(path))

    def damage(self) -> List[str]:
        """What differs from the manifest. Reads every byte."""
        return [*self.framing_damage(), *self.content_damage()]

    def framing_damage(self) -> List[str]:
        return [text for archive in self.archives for text in archive.damage]

    def content_damage(self) -> List[str]:
        once = {entry.sha256: path for path, entry in self.files.items() if path != START}
        listed = {START, MANIFEST, SIGNATURE, *(ARTIFACTS + digest for digest in once)}
        found = [
            f"{self.path} holds {name}, which its manifest does not list. {COPY_AGAIN}"
            for name in self.archive.members
            if name not in listed
        ]
        paths = sorted([START, *once.values()], key=lambda path: -self.files.get(path, Entry("", 0)).size)
        count = min(_MOST_HASHERS, len(os.sched_getaffinity(0)))
        with ThreadPoolExecutor(count) as pool:
            shares = pool.map(self._check, [paths[first::count] for first in range(count)])
        return found + sorted(text for share in shares for text in share)

    def _check(self, paths: List[str]) -> List[str]:
        found, buffer = [], memoryview(bytearray(_CHUNK))
        streams = {archive.path: archive.path.open("rb", buffering=0) for archive in self.archives}
        try:
            for path in paths:
                place = self._place(path)
                if not place:
                    found.append(self._lacks(path))
                elif _entry_at(streams[place[0].path], place[1], place[2], buffer) != self.files[path]:
                    found.append(self._altered(path))
        finally:
            for stream in streams.values():
                stream.close()
        return found

    def _place(self, path: str) -> Optional[Tuple[Archive, int, int]]:
        if path in self.files:
            name = START if path == START else ARTIFACTS + self.files[path].sha256
            for archive in self.archives:
                if name in archive.members:
                    offset, size = archive.members[name]
                    return archive, offset, size
        return None

    def _lacks(self, path: str) -> str:
        return f"{path} is missing from {self.path}. {COPY_AGAIN}"

    def _altered(self, path: str) -> str:
        holder = (self._place(path) or (self.archive,))[0]
        return f"{path} in {holder.path} was altered: it does not have the hash on record. {COPY_AGAIN}"


def _entry_at(stream: io.FileIO, offset: int, size: int, buffer: memoryview) -> Optional[Entry]:
    digest, left = hashlib.sha256(), size
    stream.seek(offset)
    while left:
        count = stream.readinto(buffer[: min(left, len(buffer))])
        if not count:
            return None
        digest.update(buffer[:count])
        left -= count
    return None if any(stream.read(-size % BLOCK)) else Entry(digest.hexdigest(), size)


def rpm_mismatch(record: Json, system: OsRelease) -> str:
    """Why a bundle's RPMs are not for a host, by its os-release. CentOS names no minor release there."""
    own = record["release"].split(".")
    if system["id"] == record["distribution"] and system["release"].split(".")[:2] in (own, own[:1]):
        return ""
    theirs = f"{record['distribution']} {record['release']}"
    return f"The bundle's RPMs are for {theirs}, and this is {system['id']} {system['release']}."


def looks_like_one(path: Path) -> bool:
    if not path.is_file() or not os.access(str(path), os.R_OK):
        return False
    with path.open("rb") as stream:
        return stream.read(16) == preamble(0)[:16]


def _base_of(delta: Archive, folder: Path) -> Archive:
    """It may have any name."""
    base = delta.manifest["base"]
    for path in sorted(children(folder), key=lambda path: path.name != base["file"]):
        if path != delta.path and looks_like_one(path):
            try:
                archive = Archive(path)
            except FxstackError:
                continue
            if archive.id == base["id"]:
                archive.files, archive.manifest_bytes = {}, b""  # the delta's manifest lists all
                return archive
    raise FxstackError(
        f"{delta.path} holds only what changed since {base['file']} (ID {base['id'][:12]}), which is not "
        f"beside it. Put that bundle, or a link to it, in {folder.resolve()}."
    )


class _Slice(io.RawIOBase):
    def __init__(self, path: Path, start: int, size: int) -> None:
        self._stream, self._start, self._size, self._at = path.open("rb", buffering=0), start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._at = max(0, offset + (0, self._at, self._size)[whence])
        return self._at

    def readinto(self, buffer: Any) -> int:
        self._stream.seek(self._start + self._at)
        count = self._stream.readinto(memoryview(buffer)[: max(0, self._size - self._at)]) or 0
        self._at += count
        return count

    def close(self) -> None:
        self._stream.close()
        super().close()
