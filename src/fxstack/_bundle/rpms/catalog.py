"""All that the site's repositories offer to one architecture."""

from __future__ import annotations

import contextlib
import os
import zlib
from collections import Counter
from functools import cmp_to_key, partial
from typing import IO, Iterable, Iterator

from fxstack._bundle.rpms import metadata
from fxstack._bundle.rpms.dependencies import Dependency, Version, names
from fxstack._bundle.rpms.metadata import Package
from fxstack._bundle.rpms.modules import Modules
from fxstack._bundle.rpms.repository import SYNC_AGAIN, Repository
from fxstack._core.errors import BadInputError

_ORDER = cmp_to_key(Version.compare)


class Catalog:
    """Packages' entries wait in `spool`, a temporary file, so that memory holds little of each."""

    def __init__(self, repositories: list[Repository], arch: str, spool: IO[bytes]) -> None:
        self.repositories, self.modules, self._spool = repositories, Modules(arch), spool
        self.contents: list[list[Package]] = []
        self.vendors: list[Counter[str]] = []
        for repository in repositories:
            self._read(repository, arch)
        spool.flush()
        once = {package.file_name: package for listed in reversed(self.contents) for package in listed}
        self.hidden = self.modules.hidden(once.values())
        self.versions: dict[str, list[Package]] = {}  # the newest first
        for package in once.values():
            if package not in self.hidden:
                self.versions.setdefault(package.name, []).append(package)
        self._providers: dict[str, tuple[str, ...]] = {}  # a capability's name to packages' names
        self._searched: set[str] = set()
        for name, versions in self.versions.items():
            versions.sort(key=lambda package: _ORDER(package.version), reverse=True)
            self._index(name, (capability.name for capability in versions[0].offered()))

    def _read(self, repository: Repository, arch: str) -> None:
        packages = []
        vendors: Counter[str] = Counter()
        arches: Counter[str] = Counter()
        with _opened(repository, "primary") as stream:
            for entry in metadata.entries(stream):
                found = metadata.element(entry, "arch")[1]
                arches[found] += 1
                if found in (arch, "noarch"):
                    packed = zlib.compress(entry.encode(), 1)
                    xml = partial(self._entry, self._spool.tell(), len(packed))
                    self._spool.write(packed)
                    packages.append(Package(entry, xml, len(self.contents)))
                    vendors[metadata.element(entry, "rpm:vendor")[1]] += 1
        others = [name for name, _ in arches.most_common() if name not in ("noarch", "src")]
        if others and arch not in others:
            raise BadInputError(
                f"{repository} has packages for {others[0]}, and none for {arch}. Give --rpm-repo the "
                f"repository or DVD for {arch}; $basearch in a URL stands for it."
            )
        if "modules" in repository.files:
            with _opened(repository, "modules") as stream:
                self.modules.read(stream)
        self.contents.append(packages)
        self.vendors.append(vendors)

    def _entry(self, offset: int, size: int) -> str:
        return zlib.decompress(os.pread(self._spool.fileno(), size, offset)).decode()

    def _index(self, package: str, capabilities: Iterable[str]) -> None:
        alone = (package,)
        for capability in capabilities:
            known = self._providers.get(capability, ())
            if package not in known:
                self._providers[capability] = known + alone

    def providers(self, need: Dependency) -> list[Iterator[Package]]:
        """For each package's name, its versions that meet `need`."""
        found = sorted({package for name in names(need) for package in self._providers.get(name, ())})
        return [(package for package in self.versions[name] if package.meets(need)) for name in found]

    def search(self, wanted: set[str]) -> bool:
        """Look for these capabilities in older versions and the full file lists too. Says if any is new."""
        wanted = wanted - self._searched
        self._searched |= wanted
        if not wanted:
            return False
        for name, versions in self.versions.items():
            for package in versions[1:]:
                if any(map(package.xml().__contains__, wanted)):
                    self._index(name, wanted.intersection(offer.name for offer in package.offered()))
        if paths := [name for name in wanted if name.startswith("/")]:
            visible = (package for versions in self.versions.values() for package in versions)
            for package, entry in self.file_lists(visible):
                if any(path in entry for path in paths):
                    package.more_files += tuple(wanted.intersection(metadata.files(entry)))
                    self._index(package.name, package.more_files)
        return True

    def file_lists(self, packages: Iterable[Package]) -> Iterator[tuple[Package, str]]:
        by_id = {(package.origin, package.file.digest): package for package in packages}
        for origin in sorted({origin for origin, _ in by_id}):
            if "filelists" in self.repositories[origin].files:
                with _opened(self.repositories[origin], "filelists") as stream:
                    for entry in metadata.entries(stream):
                        digest = metadata.element(entry, "package")[0]["pkgid"].lower()
                        if package := by_id.get((origin, digest)):
                            yield package, entry


@contextlib.contextmanager
def _opened(repository: Repository, kind: str) -> Iterator[IO[bytes]]:
    path, shown = repository.fetch(kind), repository.place / repository.files[kind].href
    with metadata.reading(str(shown), SYNC_AGAIN), path.open("rb") as stream:
        yield stream
