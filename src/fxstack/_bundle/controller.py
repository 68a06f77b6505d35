"""The part `controller`: fxstack itself, and ansible-core's wheels for each Python that may run it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Iterator

from fxstack import __version__
from fxstack._bundle import checksums
from fxstack._bundle.request import Component, Part, Request, from_index, local
from fxstack._core.artifacts import Artifact
from fxstack._core.files import read_record
from fxstack._node.bundle.bundle_start import CLONE, LOCK, WHEELS
from fxstack._node.bundle.reader import Bundle
from fxstack._stacks import shipped

LOCK_FILE = Path(__file__).with_name("controller-lock.json")


def gather(request: Request) -> Part:
    root, package = shipped.ROOT, shipped.PACKAGE
    own = [local(f"{CLONE}/{file.relative_to(root)}", file) for file in shipped.files(("airgap", "local"))]
    own += [local(f"{CLONE}/src/fxstack/{f.relative_to(package)}", f) for f in shipped.files_in(package)]
    wheels = [
        from_index(request, WHEELS, wheel["name"], wheel["version"], Artifact(file, wheel["sha256"]))
        for file, wheel in read_record(LOCK_FILE)["wheels"].items()
    ]
    component = Component("fxstack", __version__, kind="application")
    return Part([*checksums.listed(CLONE, own, component), local(LOCK, LOCK_FILE), *wheels], {})


def gaps(bundle: Bundle) -> Iterator[str]:
    yield from checksums.gaps(bundle, CLONE)
    yield from checksums.lacking(bundle, LOCK)
    if LOCK in bundle.files:
        for file, wheel in json.loads(bundle.read(LOCK))["wheels"].items():
            yield from checksums.lacking(bundle, f"{WHEELS}/{file}", wheel["sha256"])
