"""The packages that a repository must hold for dnf to install the wanted ones on any node of the release.

A solver plans one transaction for one known set of installed packages. The nodes' sets are unknown here, so
this walk takes more: the consequences of conditions that a node might meet, and several versions of what
must match an installed library. On the node, dnf does the solving.
"""

from __future__ import annotations

import re
from collections import deque
from typing import Iterable, Iterator

from fxstack._bundle.rpms import distribution
from fxstack._bundle.rpms.catalog import Catalog
from fxstack._bundle.rpms.dependencies import Capability, Dependency, Rich, holds, is_single, names, singles
from fxstack._bundle.rpms.metadata import Package, PackageSet
from fxstack._node.system.dnf_transaction import is_protected

_KERNEL = r"kernel(-(64k|rt|uek))?(-debug)?(-(core|modules.*|uki.*))?"
_GLIBC = r"glibc(-(common|minimal-langpack|all-langpacks|langpack-.*))?"


def stays_on_node(name: str) -> bool:
    """The kernel and glibc are never carried, so that dnf cannot upgrade them."""
    return bool(re.fullmatch(f"{_KERNEL}|{_GLIBC}", name))


class Closure:
    def __init__(self, catalog: Catalog, system: distribution.Distribution) -> None:
        self._catalog, self._system = catalog, system
        self._broken: dict[Package, Dependency] = {}
        self._start()

    def _start(self) -> None:
        self._taken = PackageSet()  # with those that stay on the node
        self._unfound: set[str] = set()
        self._needs: deque[tuple[Dependency, Package | None]] = deque()
        self._choices: deque[tuple[Dependency, Package | None]] = deque()

    @property
    def packages(self) -> list[Package]:
        return sorted((p for p in self._taken.packages if not stays_on_node(p.name)), key=str)

    def has(self, name: str) -> bool:
        return self._taken.meets(Capability(name))

    def from_node(self) -> list[str]:
        """The dependencies that the node's own kernel and glibc meet."""
        own = [package for package in self._taken.packages if stays_on_node(package.name)]
        needs = {part for package in self.packages for need in package.requires for part in singles(need)}
        return sorted(str(need) for need in needs if any(package.meets(need) for package in own))

    def walk(self, wanted: Iterable[str]) -> None:
        """Take what can be had of `wanted`. A package with an unmet need gives way to the next best."""
        roots = [Capability(name) for name in wanted]
        while True:
            self._start()
            for root in roots:
                self._take_best(root, None)
            while self._needs or self._choices:
                # Choices wait, as what is needed anyway settles most of them.
                self._follow(*(self._needs or self._choices).popleft(), may_choose=not self._needs)
            if self._catalog.search(self._unfound):
                continue
            unmet = {
                package: need
                for package in self.packages
                for need in package.requires
                if not holds(need, self._taken.meets)
            }
            if not unmet:
                return
            self._broken.update(unmet)

    def why_not(self, name: str) -> str:
        need: Dependency = Capability(name)
        chain: dict[Package, str] = {}
        while package := next((p for p in self._broken_providers(need) if p not in chain), None):
            need = self._broken[package]
            chain[package] = f"{package} needs {need}"
        hidden = (
            f"{package} {why}"
            for package, why in self._catalog.hidden.items()
            if not set(names(need)).isdisjoint(offer.name for offer in package.offered())
        )
        return "; ".join([*chain.values(), next(hidden, f"no repository has {need}")])

    def _broken_providers(self, need: Dependency) -> Iterator[Package]:
        return (package for part in singles(need) for package in self._broken if package.meets(part))

    def _follow(self, need: Dependency, asker: Package | None, may_choose: bool) -> None:
        if isinstance(need, Rich) and need.operator in ("and", "if", "unless"):
            # The node may meet a condition or not, so both outcomes are provided for.
            parts = need.operands if need.operator == "and" else need.operands[::2]
            self._needs.extend((part, asker) for part in parts)
        elif holds(need, self._taken.meets):
            return
        elif not may_choose and (not is_single(need) or len(self._catalog.providers(need)) > 1):
            self._choices.append((need, asker))
        elif isinstance(need, Rich) and need.operator == "or":
            possible = (part for part in need.operands if holds(part, lambda one: bool(self._options(one))))
            self._needs.append((next(possible, need.operands[0]), asker))
        else:
            self._take_best(need, asker)

    def _options(self, need: Dependency) -> list[Package]:
        usable = (
            (p for p in versions if p not in self._broken) for versions in self._catalog.providers(need)
        )
        options = [package for versions in usable if (package := next(versions, None))]
        if not options:
            self._unfound.update(names(need))
        return options

    def _take_best(self, need: Dependency, asker: Package | None) -> None:
        options = self._options(need)

        def rank(package: Package) -> tuple[object, ...]:
            return (
                not stays_on_node(package.name),
                package.name not in names(need),
                any(other.obsoletes(package) for other in options if other is not package),
                not asker or package.source != asker.source,
                package.origin != self._system.package.origin,
                len(package.name),  # coreutils, not coreutils-single
            )

        if options:
            self._take(min(options, key=rank))

    def _take(self, package: Package) -> None:
        versions = [package]
        if self._must_match_node(package) or re.fullmatch(_GLIBC, package.name):
            versions += distribution.within_release(
                self._catalog.versions[package.name], self._system.release
            )
        for version in versions:
            if version not in self._taken.packages and version not in self._broken:
                self._taken.add(version)
                needs = version.requires
                if stays_on_node(version.name):  # its needs are met, but an install may fulfil a condition
                    needs = [need for need in needs if isinstance(need, Rich) and need.operator == "if"]
                self._needs.extend((need, version) for need in needs)

    def _must_match_node(self, package: Package) -> bool:
        """Whether it is tied to one build of glibc, or is an add-on to a library that the node keeps."""
        is_add_on = package.source == "gcc" or bool(re.search("^ucx-|-devel$|-headers$", package.name))
        return not stays_on_node(package.name) and any(
            stays_on_node(other.name)
            or (is_add_on and (other.origin == self._system.package.origin or is_protected(other.name)))
            for need in package.requires
            if isinstance(need, Capability) and need.sign == "=" and need.version.release
            for other in self._options(need)
        )
