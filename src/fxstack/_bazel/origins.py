"""Fetches what a workspace names. Each address comes from a download, so none may be a local file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Callable

from fxstack import _git
from fxstack._artifacts import Artifact, Store
from fxstack._bazel import files
from fxstack._bazel.files import Files
from fxstack._bazel.repository import Download
from fxstack._bazel.values import UnknownError
from fxstack._download import Downloader, file_name
from fxstack._errors import FxstackError
from fxstack._files import Json, fingerprint


class Origins:
    def __init__(self, downloader: Downloader, cache: Store, say: Callable[[str], None]) -> None:
        self._downloader, self._cache, self._say = downloader, cache, say
        self._found: dict[Download, tuple[str, Artifact]] = {}
        self._unpacked: dict[Download, Files] = {}

    def fetch(self, download: Download) -> tuple[str, Artifact]:
        """From the first address that gives it. Mirrors in workspaces are often empty."""
        failures = []
        for url in [] if download in self._found else _remote(download.urls):
            try:
                self._found[download] = url, self._fetch(url, download.sha256)
                break
            except FxstackError as error:
                failures.append(str(error))
        if download not in self._found:
            raise FxstackError("\n    ".join(failures))
        return self._found[download]

    def file(self, download: Download) -> Path:
        return self._cache.path(self.fetch(download)[1])

    def unpacked(self, download: Download) -> Files:
        if download not in self._unpacked:
            self._unpacked[download] = files.unpack(self.file(download))
        return self._unpacked[download]

    def unchecked(self, download: Download) -> tuple[Json, Files]:
        """An archive for which the workspace has no checksum: its record, and all its files."""
        url, artifact = self.fetch(download)
        return {"url": url, "sha256": artifact.sha256}, files.unpack(self.file(download), everything=True)

    def git(self, url: str, ref: str, submodules: bool) -> tuple[Json, Files]:
        self._say(f"Fetching {_remote([url])[0]}")
        commit = _git.resolve(url, ref, self._downloader)
        archive = self._cache.path(_git.archive(url, commit, submodules, self._downloader, self._cache))
        source = {"git": url, "commit": commit, "submodules": submodules}
        return source, files.below(files.unpack(archive, everything=True), _git.TOP)

    def _fetch(self, url: str, sha256: str) -> Artifact:
        # Remembered by address, so that a file in the cache does not vouch for a dead one.
        key = f"url-{fingerprint([url, sha256])}"
        known = self._cache.recall(key) if sha256 else None
        if known:
            return known
        self._say(f"Fetching {url}")
        if not sha256:
            return self._downloader.fetch_unknown(url, self._cache)
        artifact = Artifact(file_name(url), sha256)
        self._downloader.fetch(artifact, url, self._cache, again=True)
        self._cache.remember(key, artifact)
        return artifact


def _remote(urls: tuple[str, ...] | list[str]) -> list[str]:
    usable = [url for url in urls if re.fullmatch(r"https?://[^/@\s]+/\S*", url)]
    if not usable:
        raise UnknownError("it has no http or https address")
    return usable
