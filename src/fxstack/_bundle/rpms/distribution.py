"""Which distribution and minor release the repositories are, and that they are all the same one."""

from __future__ import annotations

import re
from collections import Counter
from typing import Iterable, NamedTuple

from fxstack._bundle.rpms.catalog import Catalog
from fxstack._bundle.rpms.dependencies import compare
from fxstack._bundle.rpms.metadata import Package
from fxstack._core.errors import BadInputError

_RELEASE_PACKAGES = {  # Oracle Linux also has a redhat-release, so that comes last
    "rocky-release": "rocky",
    "almalinux-release": "almalinux",
    "oraclelinux-release": "ol",
    "centos-stream-release": "centos",
    "centos-linux-release": "centos",
    "centos-release": "centos",
    "redhat-release": "rhel",
}
_VENDORS = {"red hat": "rhel", "centos": "centos", "rocky": "rocky", "almalinux": "almalinux", "oracle": "ol"}
_STRAYS = 500  # one source package in this many may carry a later release's tag
_ONE_KIND = "Give --rpm-repo only repositories of the nodes' own distribution and minor release."


class Distribution(NamedTuple):
    name: str
    release: str
    package: Package

    def __str__(self) -> str:
        return f"{self.name} {self.release}"

    @property
    def major(self) -> str:
        return self.release.partition(".")[0]


def of(packages: Iterable[Package]) -> Distribution | None:
    """By the newest release package: Satellite keeps those of all earlier releases."""
    found = [package for package in packages if package.name in _RELEASE_PACKAGES]
    for name, distribution in _RELEASE_PACKAGES.items():
        newest = None
        for package in found:
            if package.name == name and (not newest or package.version.compare(newest.version) > 0):
                newest = package
        if newest:
            parts = newest.version.version.split(".")[: 1 if "stream" in name else 2]
            return Distribution(distribution, ".".join(parts), newest)
    return None


def identify(catalog: Catalog, asked: str) -> Distribution:
    named = [(repo, found) for repo, found in zip(catalog.repositories, map(of, catalog.contents)) if found]
    if not named:
        raise BadInputError(
            "No repository has a release package, such as redhat-release, so the distribution is unknown. "
            "Add the nodes' BaseOS with --rpm-repo."
        )
    base, chosen = named[0]
    for repository, other in named:
        if str(other) != str(chosen):
            raise BadInputError(f"{base} is {chosen}, but {repository} is {other}. {_ONE_KIND}")
    if asked and asked not in (chosen.release, chosen.major):
        raise BadInputError(
            f"{base} is {chosen}, but --os-release is {asked}. Give the DVD or vault of {asked}, "
            f"or Satellite's repositories for {asked}."
        )
    for repository, packages, vendors in zip(catalog.repositories, catalog.contents, catalog.vendors):
        if problem := _foreign(chosen, packages, vendors):
            raise BadInputError(f"{base} is {chosen}, but {repository} {problem}. {_ONE_KIND}")
    return chosen


def _foreign(chosen: Distribution, packages: list[Package], vendors: Counter[str]) -> str:
    """AppStream has no release package, so its packages' vendor and tags must tell."""
    vendor = vendors.most_common(1)[0][0] if vendors else ""
    if any(word in vendor.lower() and name != chosen.name for word, name in _VENDORS.items()):
        return f"is from {vendor}"
    tags = {(p.source, *tag.groups("")) for p in packages if (tag := _tag(p))}
    majors = {major for _, major, _ in tags}
    if majors and chosen.major not in majors:
        return f"is for release {max(majors, key=int)}"
    minors = Counter(int(minor) for _, major, minor in tags if minor and major == chosen.major)
    common = [minor for minor, count in minors.items() if count * _STRAYS > len({tag[0] for tag in tags})]
    if not common or chosen.release == chosen.major:
        return ""
    newest = f"{chosen.major}.{max(common)}"
    # Each minor release rebuilds some of AppStream's modules. Other repositories may well lag.
    is_appstream = any(p.name == "git" for p in packages) and any(
        "module" in p.version.release for p in packages
    )
    order = compare(newest, chosen.release)
    return f"has the packages of {newest}" if order > 0 or (order < 0 and is_appstream) else ""


def _tag(package: Package) -> re.Match[str] | None:
    """el8, el8_6 in an update, or module+el8.6.0."""
    return re.search(r"(?<![a-z])el(\d+)(?:(?:_|\.(?=\d+\.\d+\+))(\d+))?", package.version.release)


def within_release(versions: list[Package], release: str) -> list[Package]:
    """Of versions from new to old, those that a node of `release` can have: its updates, and its first."""
    for count, package in enumerate(versions, 1):
        tag = _tag(package)
        if "." in release and (not tag or ".".join(tag.groups("")) != release):
            return versions[:count]
    return versions
