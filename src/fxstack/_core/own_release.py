"""The release that this process runs in."""

import os
from pathlib import Path
from typing import NamedTuple, Optional

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json, read_record
from fxstack._core.prefix import MANIFEST, Prefix

STAGED_FROM = "etc/staged-from"  # in a node's own copy: the prefix, which has the data


class Release(NamedTuple):
    path: Path
    manifest: Json

    @property
    def prefix(self) -> Prefix:
        if self.is_staged:
            return Prefix(Path(os.fsdecode((self.path / STAGED_FROM).read_bytes())), self.manifest["arch"])
        root = self.path.parents[2] if self.is_deployed else Prefix.at("").root
        return Prefix(root, self.manifest["arch"])

    @property
    def is_staged(self) -> bool:
        return (self.path / STAGED_FROM).is_file()

    @property
    def is_deployed(self) -> bool:
        """False for what `spack install` made by itself."""
        return self.path.parent.name == "releases"


def running() -> Optional[Release]:
    # By this file's place, not sys.prefix, which may be a user's venv on top of the release.
    # Links stay unresolved: the prefix has the same name on every node, but maybe not the same target.
    for folder in list(Path(__file__).parents)[5:6]:
        ours = folder.parent.name == "releases" or (folder / "etc/search-paths").is_file()
        if ours and (folder / MANIFEST).is_file():
            return Release(folder, read_record(folder / MANIFEST))
    return None


def required() -> Release:
    release = running()
    if not release:
        raise BadInputError(
            "This command runs from an installed release. Type `module load fxstack`, or "
            "`source PREFIX/ARCH/current/bin/activate`, first."
        )
    return release
