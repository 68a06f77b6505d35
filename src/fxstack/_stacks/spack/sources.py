"""The downloads that spack_repo/fxstack/describe.py lists."""

from __future__ import annotations

import re

from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._fetch import git
from fxstack._fetch.download import file_name


def require_hashes(downloads: list[Json]) -> None:
    for entry in downloads:
        pattern = git.COMMIT if "git" in entry else r"[0-9a-f]{64}"
        if not re.fullmatch(pattern, entry.get("commit") or entry.get("sha256") or ""):
            raise FxstackError(
                f"A source of {entry['package']} has no SHA-256 or full commit. Choose a release of it."
            )


def artifact(entry: Json) -> Artifact:
    """Not for git, whose archive's hash is known only once it is made."""
    return Artifact(entry.get("file") or file_name(entry["urls"][0]), entry["sha256"])


def identity(source: Json) -> str:
    """Equal for one source as describe.py, a stack and a bundle each write it."""
    if source.get("commit"):
        return f"{source['commit']}{'+submodules' if source.get('submodules') else ''}"
    return str(source["sha256"])
