"""The sources of a list's entries, laid out on this host as Spack lays them out in a build."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, children
from fxstack._fetch import git
from fxstack._fetch.download import Downloader, file_name


class Stager:
    def __init__(self, downloader: Downloader, cache: Store) -> None:
        self.downloader, self.cache = downloader, cache

    def file(self, source: Json) -> Path:
        """For a git source, its archive."""
        if "git" in source:
            submodules = source.get("submodules", False)
            artifact = git.archive(source["git"], source["commit"], submodules, self.downloader, self.cache)
        else:
            artifact = Artifact(source.get("wheel") or file_name(source["url"]), source["sha256"])
            self.downloader.fetch(artifact, source.get("url", ""), self.cache)
        return self.cache.path(artifact)

    def copy(self, source: Json, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(self.file(source), folder)

    def unpack(self, source: Json, folder: Path) -> str:
        """An archive's single top folder becomes `folder`. Gives its name, or ""."""
        file = self.file(source)
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            named, tree = (
                Path(scratch, f"{file.name}.{source.get('extension', '')}".rstrip(".")),
                Path(scratch, ".tree"),
            )
            named.symlink_to(file)
            try:
                shutil.unpack_archive(named, tree)
            except shutil.ReadError:
                raise FxstackError(f"{file.name} is not a tar or zip archive") from None
            shown = [path for path in children(tree) if not path.name.startswith(".")]
            top = shown[0] if len(shown) == 1 and shown[0].is_dir() else tree
            top.rename(folder)
        return "" if top == tree else top.name
