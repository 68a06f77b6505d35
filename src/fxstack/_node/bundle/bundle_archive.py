"""One bundle file: a tar file with a manifest, and artifacts named by hash. See docs/airgap.md."""

import hashlib
import json
import re
import tarfile
from pathlib import Path
from typing import IO, Dict, List, NamedTuple, Tuple

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json

FORMAT = 1
START, MANIFEST, SIGNATURE = "start.sh", "manifest.json", "manifest.json.sig"
ARTIFACTS = "artifacts/"
BLOCK = tarfile.BLOCKSIZE
COPY_AGAIN = "Copy the bundle again, or make it again."
_LARGEST_MANIFEST = 1 << 30
_SHA256 = re.compile(r"[0-9a-f]{64}")
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)


class Entry(NamedTuple):
    sha256: str
    size: int


def header(name: str, size: int, kind: bytes = tarfile.REGTYPE) -> bytes:
    """Not tarfile's, whose bytes differ between Pythons. From 8 GiB on, a size is in GNU's binary form."""
    length = b"%011o\0" % size if size < 8**11 else b"\x80" + size.to_bytes(11, "big")
    before = name.encode().ljust(100, b"\0") + b"0000644\0" + b"0000000\0" * 2 + length + b"00000000000\0"
    after = (kind + bytes(100) + tarfile.POSIX_MAGIC).ljust(356, b"\0")
    return before + b"%06o\0 " % (sum(before) + sum(after) + 8 * ord(" ")) + after


def preamble(start_size: int) -> bytes:
    """An empty pax header, which tar skips. Its name is the line that `sh FILE` runs."""
    line = f'eval "$(head -c {2 * BLOCK + start_size} "$0"|tail -c+{2 * BLOCK + 1})";exit 1\n'
    return header(line, 0, tarfile.XGLTYPE)


def is_safe(path: str) -> bool:
    return "\0" not in path and all(part not in ("", ".", "..") for part in path.split("/"))


class Archive:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.members: Dict[str, Tuple[int, int]] = {}  # offset and size
        self.damage: List[str] = []
        if not path.is_file():
            raise BadInputError(f"There is no bundle {path}. Give the path of the file itself.")
        with path.open("rb") as stream:
            self._scan(stream)
            if MANIFEST not in self.members:
                stream.seek(0)
                start = stream.read(16)
                if self.members or (start and preamble(0).startswith(start)):
                    raise FxstackError(f"{path} is cut short or damaged: it has no {MANIFEST}. {COPY_AGAIN}")
                raise BadInputError(f"{path} is not a bundle. Make one with `fxstack bundle create`.")
            self.manifest_bytes = self._read(stream, MANIFEST)
            self.signature = self._read(stream, SIGNATURE) if SIGNATURE in self.members else b""
            self.id = hashlib.sha256(self.manifest_bytes).hexdigest()
            self.manifest, self.files = self._parse()
            self.runs_only_start = self._runs_only_start(stream)

    def _runs_only_start(self, stream: IO[bytes]) -> bool:
        """Whether `sh` would run the manifest's start.sh and nothing else. Not so if tar packed it again."""
        entry = self.files.get(START)
        if not entry or self.members.get(START) != (2 * BLOCK, entry.size):
            return False
        stream.seek(0)
        head = stream.read(2 * BLOCK + min(entry.size, _LARGEST_MANIFEST))
        digest = hashlib.sha256(head[2 * BLOCK :]).hexdigest()
        return head.startswith(preamble(entry.size)) and digest == entry.sha256

    def _scan(self, stream: IO[bytes]) -> None:
        first, end = stream.read(BLOCK), 0
        length = stream.seek(0, 2)
        stream.seek(0)
        try:
            tar = tarfile.TarFile(fileobj=stream)
            for member in iter(tar.next, None):
                tar.members.clear()  # type: ignore[attr-defined]  # else it keeps every header
                if member.offset_data + member.size > length:
                    break
                if not end and not _is_sound_start(first, member):
                    self.damage.append(f"The first block of {self.path} was altered. {COPY_AGAIN}")
                self._admit(member)
                end = member.offset_data + member.size + -member.size % BLOCK
        except (tarfile.TarError, ValueError):
            pass  # what follows `end` shows it
        stream.seek(end)
        if length - end < 2 * BLOCK or any(any(rest) for rest in iter(lambda: stream.read(1 << 16), b"")):
            self.damage.append(f"{self.path} is cut short or damaged after byte {end}. {COPY_AGAIN}")

    def _admit(self, member: tarfile.TarInfo) -> None:
        name = member.name
        if member.isdir() and name + "/" == ARTIFACTS:  # as tar writes when it packs a folder
            return
        if not is_safe(name) or member.type not in (tarfile.REGTYPE, tarfile.AREGTYPE):
            raise FxstackError(
                f"Refused {self.path}: its member {name!r} is no plain file, or would land outside the "
                "folder. Make the bundle again, with `fxstack bundle create`."
            )
        if name in self.members:
            self.damage.append(f"{self.path} holds {name} twice. {COPY_AGAIN}")
        self.members[name] = member.offset_data, member.size

    def _read(self, stream: IO[bytes], name: str) -> bytes:
        offset, size = self.members[name]
        stream.seek(offset)
        content = stream.read(min(size, _LARGEST_MANIFEST))
        if len(content) < size or any(stream.read(-size % BLOCK)):
            raise FxstackError(f"{name} in {self.path} is damaged. {COPY_AGAIN}")
        return content

    def _parse(self) -> Tuple[Json, Dict[str, Entry]]:
        """`check` is a hash of the rest, so a changed byte shows without a signature too."""
        damaged = FxstackError(f"{MANIFEST} in {self.path} is damaged. {COPY_AGAIN}")
        try:
            manifest = json.loads(self.manifest_bytes.decode(), object_hook=_compact)
            if manifest["format"] > FORMAT:
                raise BadInputError(
                    f"{self.path} has format {manifest['format']}; this fxstack reads up to {FORMAT}. "
                    f"Update fxstack, or use the bundle's own: sh {self.path}"
                )
            files = manifest.pop("files")
            names = [manifest["stack"], manifest["arch"], *manifest["parts"]]
            if not all(map(_NAME.fullmatch, names)) or not all(
                _SHA256.fullmatch(entry.sha256) and entry.size >= 0 for entry in files.values()
            ):
                raise damaged
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise damaged from None
        for path in files:
            if not is_safe(path):
                raise FxstackError(
                    f"Refused {self.path}: its file {path!r} would land outside the folder. "
                    "Make the bundle again, with `fxstack bundle create`."
                )
        if manifest.pop("check", None) != check_value(manifest, files):
            self.damage.append(f"{MANIFEST} in {self.path} was altered. {COPY_AGAIN}")
        return manifest, files


def _compact(record: Json) -> object:
    return Entry(**record) if record.keys() == {"sha256", "size"} else record


def _is_sound_start(first: bytes, member: tarfile.TarInfo) -> bool:
    """As `create` writes it, or as tar does when it packs the members again."""
    if first.startswith(member.name.encode(errors="replace") + (b"/\0" if member.isdir() else b"\0")):
        return True
    return (member.name, member.offset_data, first) == (START, 2 * BLOCK, preamble(member.size))


def check_value(manifest: Json, files: Dict[str, Entry]) -> str:
    digest = hashlib.sha256(json.dumps(manifest, sort_keys=True).encode())
    for path in sorted(files):
        digest.update(f"{path!a} {files[path].sha256} {files[path].size}\n".encode())
    return digest.hexdigest()
