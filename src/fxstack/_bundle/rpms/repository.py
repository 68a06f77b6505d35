"""The repositories that a site names, and their files."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit, urlunsplit

from fxstack._bundle.request import Request
from fxstack._bundle.rpms import metadata
from fxstack._bundle.rpms.metadata import File
from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._fetch.download import without_login

REPOMD = "repodata/repomd.xml"
SYNC_AGAIN = "Copy or synchronise that repository again."
HALVES = ("BaseOS", "AppStream")
_LAYOUTS = ("{half}", "{half}/{arch}/os")  # a DVD, and a release's folder on a mirror or in a vault


class Place:
    """A URL or a path. As text it has no login."""

    def __init__(self, request: Request, address: str) -> None:
        self.request, self.address = request, address
        self.path = None if re.match("https?://", address) else Path(address)

    @classmethod
    def named(cls, request: Request, text: str) -> Place:
        text = re.sub(r"^\w+://", lambda found: found[0].lower(), text.strip())
        # A password's own # / ? or @ would end it early, and the rest would show as the host.
        if login := re.fullmatch(r"(\w+://)([^/:]*):(?!\d+/)(.*)@([^@]*)", text):
            user, password = (quote(unquote(part), safe="") for part in login.group(2, 3))
            text = f"{login[1]}{user}:{password}@{login[4]}"
        for name, value in (("basearch", request.arch), ("releasever", request.os_release)):
            variable = rf"\${name}\b|\$\{{{name}\}}"
            if re.search(variable, text) and not value:
                raise BadInputError(f"{without_login(text)} has ${name}. Give --os-release, such as 8.8.")
            text = re.sub(variable, value, text)
        if text.startswith("file:"):
            text = unquote(urlsplit(text).path)
        elif "://" in text and not re.match("https?://", text):
            raise BadInputError(f"Cannot read {without_login(text)}. Give an http or https URL, or a path.")
        return cls(request, text if "://" in text else str(Path(text).expanduser().absolute()))

    def __str__(self) -> str:
        return self.address if self.path else without_login(self.address).partition("?")[0]

    def __truediv__(self, name: str) -> Place:
        if self.path:
            return Place(self.request, str(self.path / name.lstrip("/")))
        parts = urlsplit(self.address)
        path = f"{parts.path.rstrip('/')}/{quote(name.lstrip('/'))}"
        return Place(self.request, urlunsplit(parts._replace(path=path)))

    def read(self) -> bytes | None:
        """None if there is no such file."""
        if self.path:
            with metadata.reading(str(self), "Check its permissions."):
                return self.path.read_bytes() if self.path.is_file() else None
        try:
            return self.request.downloader.read(self.address)[1]
        except FxstackError as error:
            if re.search(r"HTTP (Error )?40[34]\b", str(error)):  # object stores say 403 for both
                return None
            raise

    def fetch(self, file: File) -> Path:
        """The file on this host, checked against the repository's hash."""
        store, key = Store(self.request.cache.root / "rpms"), f"{file.algorithm}-{file.digest}"
        if self.path:
            path = self.path
        elif file.algorithm == "sha256":
            artifact = Artifact(re.sub(r"[^\w.+-]|^\.", "_", file.href.rpartition("/")[2]), file.digest)
            self.request.downloader.fetch(artifact, self.address, store)
            return store.path(artifact)
        else:
            artifact = store.recall(key) or self.request.downloader.fetch_unknown(self.address, store)
            path = store.path(artifact)
        digest = hashlib.new(file.algorithm)
        with metadata.reading(str(self), SYNC_AGAIN), path.open("rb") as stream:
            for block in iter(lambda: stream.read(1 << 20), b""):
                digest.update(block)
        if digest.hexdigest() != file.digest:
            raise FxstackError(f"{self} does not have the hash that its repository lists. {SYNC_AGAIN}")
        if not self.path:
            store.remember(key, artifact)
        return path


class Repository:
    def __init__(self, place: Place, top: Place, repomd: bytes) -> None:
        self.place, self.top = place, top
        with metadata.reading(str(place / REPOMD), "Check the address, and whether a proxy wants a login."):
            self.files = metadata.index(repomd)
        self._fetched: dict[str, Path] = {}

    def __str__(self) -> str:
        return str(self.place)

    def fetch(self, kind: str) -> Path:
        if kind not in self._fetched:
            self._fetched[kind] = (self.place / self.files[kind].href).fetch(self.files[kind])
        return self._fetched[kind]


def find(request: Request) -> list[Repository]:
    found: dict[str, Repository] = {}
    for text in request.rpm_repositories:
        for repository in _under(Place.named(request, text)):
            found.setdefault(str(repository).rstrip("/"), repository)
    return list(found.values())


def _under(top: Place) -> list[Repository]:
    if top.path and top.path.is_file():
        raise BadInputError(f"{top} is a file. If it is a DVD image, mount or unpack it and give the folder.")
    for layout in ("", *_LAYOUTS):
        folders = dict.fromkeys(layout.format(half=half, arch=top.request.arch) for half in HALVES)
        places = [top / folder if folder else top for folder in folders]
        read = [(place, (place / REPOMD).read()) for place in places]
        if found := [Repository(place, top, repomd) for place, repomd in read if repomd is not None]:
            return found
    raise BadInputError(
        f"{top} is no repository, or may not be read: found no {REPOMD} there, nor in BaseOS/ or AppStream/. "
        "Give --rpm-repo the baseurl of a node's .repo file, or the top folder of a mounted DVD."
    )
