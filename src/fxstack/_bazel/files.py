"""A repository's files, in memory only: read from archives, and changed by patches."""

from __future__ import annotations

import lzma
import posixpath
import re
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import Callable, Dict, Iterator, Union

from fxstack._bazel.values import UnknownError

Files = Dict[str, Union[bytes, UnknownError]]  # the error says why a file's content is not known

_READ = re.compile(r"(^|/)[^./]+$|BUILD|WORKSPACE|\.(bazel|bzl|cmake|diff|in|json|patch|tm?pl|txt)$")
_UNREAD = UnknownError("only Starlark, templates, patches and lists are read")
_LARGEST = 1 << 23
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+\d+(?:,(\d+))? @@")


def unpack(archive: Path, everything: bool = False) -> Files:
    files: Files = {}
    links = {}
    try:
        for name, size, link, read in _members(archive):
            name = posixpath.normpath(name)
            if link:
                links[name] = posixpath.normpath(link)
            else:
                files[name] = read() if size < _LARGEST and (everything or _READ.search(name)) else _UNREAD
    except (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, OSError) as error:
        raise UnknownError(f"{archive.name} cannot be unpacked: {' '.join(str(error).split())}") from None
    for name, target in links.items():
        place(files, name, below(files, target))
    return files


def _members(archive: Path) -> Iterator[tuple[str, int, str, Callable[[], bytes]]]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if is_zip:
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, "", lambda: zipped.read(entry)  # noqa: B023
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() or member.issym() or member.islnk():
                folder = posixpath.dirname(member.name) if member.issym() else ""
                link = member.linkname and posixpath.join(folder, member.linkname)
                yield member.name, member.size, link, lambda: tar.extractfile(member).read()  # type: ignore[union-attr] # noqa: B023


def below(files: Files, path: str) -> Files:
    """A folder's files by their names within it, or one file by the name ""."""
    if path in files:
        return {"": files[path]}
    start = f"{path}/" if path else ""
    return {name[len(start) :]: content for name, content in files.items() if name.startswith(start)}


def place(files: Files, path: str, new: Files) -> None:
    files.update({f"{path}/{name}".strip("/"): content for name, content in new.items()})


def top_folder(files: Files) -> str:
    """The one folder that holds all else, or ""."""
    tops = {name.partition("/")[0] if "/" in name else "" for name in files}
    return tops.pop() if len(tops) == 1 else ""


def text_of(files: Files, name: str, shown: str) -> str:
    content = files.get(name, UnknownError("there is no such file"))
    if isinstance(content, UnknownError):
        raise UnknownError(f"{shown} cannot be read: {content}")
    return content.decode("utf-8", "surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def patch(files: Files, diff: str, strip: int) -> None:
    """A file that the diff does not fit becomes unreadable, which matters only if it is read."""

    def name_in(line: str) -> str:
        name = line[4:].partition("\t")[0].split(" ")[0].strip()
        return "" if name == "/dev/null" else posixpath.normpath("/".join(name.split("/")[strip:]))

    lines, index, name, changed = diff.split("\n"), 0, "", False
    while index < len(lines):
        line, index = lines[index], index + 1
        header = _HUNK.match(line)
        if line.startswith("rename to ") and lines[index - 2][len("rename from ") :] in files:
            files[line[len("rename to ") :]] = files.pop(lines[index - 2][len("rename from ") :])
            changed = True
        elif line.startswith("+++ ") and lines[index - 2].startswith("--- "):
            old, name, changed = name_in(lines[index - 2]), name_in(line), True
            if not name:
                files.pop(old, None)
            elif name not in files and old in files:
                name = old
        elif header:
            hunk, counts = [], [int(count or 1) for count in header.groups()[1:]]
            while max(counts) > 0 and index < len(lines):
                line, index = lines[index] or " ", index + 1
                if line[0] in " +-":
                    hunk.append(line)
                    counts = [counts[0] - (line[0] != "+"), counts[1] - (line[0] != "-")]
            content = files.get(name, b"")
            if name and isinstance(content, bytes):
                files[name] = _patched(content, hunk, int(header.group(1)))
    if not changed and diff.strip():
        raise UnknownError("a patch is not a unified diff")


def _patched(content: bytes, hunk: list[str], near: int) -> bytes | UnknownError:
    lines = content.decode("utf-8", "surrogateescape").split("\n")
    for _ in range(3):  # as patch does, give up the outermost context twice
        old, new = ([line[1:] for line in hunk if line[0] != other] for other in "+-")
        places = [at for at in range(len(lines)) if lines[at : at + len(old)] == old]
        if places:
            at = min(places, key=lambda place: abs(place + bool(old) - near))
            return encoded("\n".join([*lines[:at], *new, *lines[at + len(old) :]]))
        hunk = hunk[hunk[0][0] == " " : len(hunk) - (hunk[-1][0] == " ")]
        if not any(line[0] != "+" for line in hunk):
            break
    return UnknownError("a patch does not fit it")
