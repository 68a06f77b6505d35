"""The download path behind an air gap: a bundle and local files, and never a socket."""

from __future__ import annotations

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any, Callable

from fxstack._core.artifacts import Artifact, Store
from fxstack._core.errors import FxstackError
from fxstack._fetch.download import Downloader, without_login
from fxstack._node.bundle.reader import Bundle


class BundleDownloader(Downloader):
    offline = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    @cached_property
    def bundle(self) -> Bundle:
        return Bundle(self._path)

    @cached_property
    def _paths(self) -> dict[str, str]:
        return {entry.sha256: path for path, entry in self.bundle.files.items()}

    def fetch(
        self,
        artifact: Artifact,
        url: str,
        store: Store,
        gunzip: bool = False,
        again: bool = False,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        if store.has(artifact):
            return
        if artifact.sha256 in self._paths:
            (store.root / "partial").mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=store.root / "partial") as folder:
                with Path(folder, "file").open("wb") as file:
                    self.bundle.copy(self._paths[artifact.sha256], file)
                store.add(artifact, Path(folder, "file"), str(self._path))
        elif url.startswith("file:"):
            super().fetch(artifact, url, store, gunzip, again, progress)
        else:
            raise self._lacks(artifact.file)

    def _open(self, url: str, *rest: Any, **options: Any) -> Any:
        if not url.startswith("file:"):
            raise self._lacks(without_login(url))
        return super()._open(url, *rest, **options)

    def _lacks(self, what: str) -> FxstackError:
        return FxstackError(
            f"{self._path} does not hold {what}, and with fxstack_bundle nothing is downloaded. "
            "Make a bundle that has it; with --since, it holds only what is new."
        )
