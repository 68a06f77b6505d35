"""Finding the keys that sign the RPMs."""

from __future__ import annotations

import re

from fxstack._bundle.request import Request
from fxstack._bundle.rpms import metadata, signatures
from fxstack._bundle.rpms.distribution import Distribution
from fxstack._bundle.rpms.repository import HALVES, Place, Repository
from fxstack._bundle.rpms.signatures import Key
from fxstack._core.errors import BadInputError

FIX = "Give --rpm-key the file that gpgkey= names in a node's .repo file; it is in /etc/pki/rpm-gpg."
_NAMES = {  # a web server need not list its folders
    "rhel": ("redhat-release",),
    "centos": ("centosofficial", "CentOS-Official"),
    "rocky": ("rockyofficial", "Rocky-{major}"),
    "almalinux": ("AlmaLinux", "AlmaLinux-{major}"),
    "ol": ("oracle", "oracle-ol{major}"),
}


def named(request: Request) -> list[Key]:
    found = []
    for text in request.rpm_keys:
        place = Place.named(request, text)
        content = place.read()
        if content is None:
            raise BadInputError(f"There is no key at {place}. {FIX}")
        if not (keys := _parse(place, content)):
            raise BadInputError(f"{place} holds no armoured public key. {FIX}")
        found += keys
    return found


def beside(repositories: list[Repository], system: Distribution) -> list[Key]:
    places: dict[str, Place] = {}
    for repository in repositories:
        tops = [repository.top, repository.place]
        if repository.top.path and repository.top.path.name in HALVES:
            tops.append(Place(repository.top.request, str(repository.top.path.parent)))
        for top in tops:
            names = [f"RPM-GPG-KEY-{name.format(major=system.major)}" for name in _NAMES[system.name]]
            if top.path:
                names = sorted(path.name for path in top.path.glob("RPM-GPG-KEY*"))
            places.update({str(top / n): top / n for n in names if not re.search("(?i)beta|test", n)})
    found = [key for place in places.values() for key in _parse(place, place.read() or b"")]
    if not found:
        raise BadInputError(f"Found no RPM-GPG-KEY file at the top of {repositories[0].top}. {FIX}")
    return found


def _parse(place: Place, content: bytes) -> list[Key]:
    with metadata.reading(str(place), FIX):
        return signatures.keys(content)
