"""Reading a repository's metadata, one package at a time.

Like libsolv, this goes by the elements' literal names. Cutting the text saves building a tree of a file
of several hundred MB, and lets a package's entry go into the bundle as the vendor wrote it.
"""

from __future__ import annotations

import bz2
import contextlib
import gzip
import html
import importlib
import lzma
import re
import zlib
from functools import cached_property
from typing import IO, Any, Callable, Iterator, NamedTuple

from fxstack._bundle.rpms.dependencies import SIGNS, Capability, Dependency, Version, names, parse_rich
from fxstack._core.errors import FxstackError

_END = b"</package>"
_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
_ENTRY = re.compile(r"<rpm:entry\s([^>]*)>")
_FILE = re.compile(r"<file(?:\s[^>]*)?>([^<]*)<")
_PLAIN = re.compile(r"[\w+][\w.+~^-]*", re.ASCII)
_HASHES = ("sha1", "sha224", "sha256", "sha384", "sha512")


class File(NamedTuple):
    href: str
    algorithm: str
    digest: str


def attributes(text: str) -> dict[str, str]:
    return {name: html.unescape(one or other) for name, one, other in _ATTRIBUTE.findall(text)}


def element(xml: str, name: str) -> tuple[dict[str, str], str]:
    """The attributes and the text of the first element of that name."""
    found = re.search(rf"<{name}(\s[^>]*|/)?>([^<]*)", xml)
    return (attributes(found[1] or ""), html.unescape(found[2]).strip()) if found else ({}, "")


def _file(xml: str) -> File:
    checksum, digest = element(xml, "checksum")
    algorithm = {"sha": "sha1"}.get(checksum["type"], checksum["type"])
    if algorithm not in _HASHES or not re.fullmatch(r"[0-9a-fA-F]{40,128}", digest):
        raise ValueError(f"a checksum of type {algorithm} cannot be used")
    return File(element(xml, "location")[0]["href"], algorithm, digest.lower())


def index(repomd: bytes) -> dict[str, File]:
    """The files that repomd.xml lists, by type."""
    entries = re.findall(r"(?s)<data\s([^>]*)>(.*?)</data>", repomd.decode())
    files = {attributes(head)["type"]: _file(body) for head, body in entries}
    if "primary" not in files:
        raise ValueError("it names no list of packages")
    return files


@contextlib.contextmanager
def reading(what: str, fix: str) -> Iterator[None]:
    """Turns the ways in which foreign data can be malformed into a message."""
    try:
        yield
    except (ValueError, LookupError, EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FxstackError(f"Cannot read {what}: {cause}. {fix}") from None


def unpacked(stream: IO[bytes]) -> Iterator[bytes]:
    start = stream.read(4)
    stream.seek(0)
    openers: dict[bytes, Callable[[Any], Any]] = {
        b"\x1f\x8b": gzip.open,
        b"BZh": bz2.open,
        b"\xfd7zX": lzma.open,
        b"\x28\xb5\x2f\xfd": _open_zstd,
    }
    source = next((opener(stream) for magic, opener in openers.items() if start.startswith(magic)), stream)
    return iter(lambda: source.read(1 << 20), b"")


def _open_zstd(stream: IO[bytes]) -> Any:
    for module in ("compression.zstd", "zstandard"):
        with contextlib.suppress(ImportError):
            return importlib.import_module(module).open(stream, "rb")
    raise FxstackError("This repository's metadata is compressed with zstd. Run: pip install zstandard")


def pieces(stream: IO[bytes], separator: bytes) -> Iterator[bytes]:
    rest = b""
    for block in unpacked(stream):
        *whole, rest = (rest + block).split(separator)
        yield from whole
    yield rest


def entries(stream: IO[bytes]) -> Iterator[str]:
    """Each <package> of primary.xml or filelists.xml."""
    for piece in pieces(stream, _END):
        start = piece.rfind(b"<package ")
        if start >= 0:
            yield (piece[start:] + _END).decode(errors="replace")


def files(xml: str) -> list[str]:
    return [html.unescape(path) for path in _FILE.findall(xml)]


def _capabilities(xml: str, kind: str) -> Iterator[Capability]:
    start, end = xml.find(f"<rpm:{kind}>"), xml.find(f"</rpm:{kind}>")
    for found in _ENTRY.finditer(xml, start, end) if start >= 0 else ():
        entry = attributes(found[1])
        if "flags" in entry:
            yield Capability(entry["name"], SIGNS[entry["flags"]], _version(entry))
        else:
            yield Capability(entry["name"])


def _version(entry: dict[str, str]) -> Version:
    return Version(int(entry.get("epoch") or 0), entry.get("ver", ""), entry.get("rel", ""))


class Package:
    """What is wanted of every package is held. The rest is read again, through `xml`, for the few."""

    def __init__(self, entry: str, xml: Callable[[], str], origin: int = 0) -> None:
        self.xml, self.origin = xml, origin
        self.name, self.arch = element(entry, "name")[1], element(entry, "arch")[1]
        self.version = _version(element(entry, "version")[0])
        self.source = element(entry, "rpm:sourcerpm")[1].rsplit("-", 2)[0]
        self.file = _file(entry)
        self.more_files: tuple[str, ...] = ()  # from filelists.xml, those that something requires
        if not all(map(_PLAIN.fullmatch, (self.name, self.arch, *self.version[1:]))):
            raise ValueError(f"{self.file_name!r} is no name for a package")

    def __str__(self) -> str:
        return f"{self.name}-{self.version.version}-{self.version.release}.{self.arch}"

    @property
    def file_name(self) -> str:
        return f"{self}.rpm"

    @property
    def artifact(self) -> str:
        """As a module lists it."""
        return "{}-{}:{}-{}.{}".format(self.name, *self.version, self.arch)

    @property
    def size(self) -> int:
        return int(element(self.xml(), "size")[0]["package"])

    def offered(self) -> Iterator[Capability]:
        xml = self.xml()
        yield Capability(self.name, "=", self.version)
        yield from _capabilities(xml, "provides")
        yield from map(Capability, files(xml))

    @cached_property
    def _provides(self) -> dict[str, list[Capability]]:
        by_name: dict[str, list[Capability]] = {}
        for capability in self.offered():
            by_name.setdefault(capability.name, []).append(capability)
        return by_name

    @cached_property
    def requires(self) -> list[Dependency]:
        return [
            parse_rich(need.name) if need.name.startswith("(") else need
            for need in _capabilities(self.xml(), "requires")
            if not need.name.startswith("rpmlib(")
        ]

    def obsoletes(self, other: Package) -> bool:
        itself = Capability(other.name, "=", other.version)
        obsolete = _capabilities(self.xml(), "obsoletes")
        return any(old.name == other.name != self.name and old.overlaps(itself) for old in obsolete)

    def meets(self, need: Dependency) -> bool:
        if isinstance(need, Capability):
            return need.name in self.more_files or any(map(need.overlaps, self._provides.get(need.name, ())))
        first, *others = map(self.meets, need.operands)
        if need.operator == "without":
            return first and not any(others)
        return (any if need.operator == "or" else all)([first, *others])


class PackageSet:
    """Packages by what they provide."""

    def __init__(self) -> None:
        self.packages: dict[Package, None] = {}
        self._by_capability: dict[str, list[Package]] = {}

    def add(self, package: Package) -> None:
        self.packages[package] = None
        for name in {*package._provides, *package.more_files}:
            self._by_capability.setdefault(name, []).append(package)

    def meets(self, need: Dependency) -> bool:
        return any(p.meets(need) for name in names(need) for p in self._by_capability.get(name, ()))
