"""A copy of a stack in the cache, where the sources that it lacks are recorded. The clone stays clean."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Callable

from fxstack._core.artifacts import Store
from fxstack._core.errors import FxstackError
from fxstack._core.files import delete, fingerprint, locked
from fxstack._fetch.download import Downloader
from fxstack._stacks import pins
from fxstack._stacks.spack import inputs
from fxstack._stacks.stacks import Stack


def _copy(stack: Stack, cache: Store) -> Path:
    return cache.root / "pins" / fingerprint(inputs.texts(stack.folder / "sources", "")) / stack.name


def record(stack: Stack, arch: str, downloader: Downloader, cache: Store, say: Callable[[str], None]) -> None:
    copy = _copy(stack, cache)
    copy.parent.mkdir(parents=True, exist_ok=True)
    with locked(copy.parent / ".lock"):
        if not copy.exists():
            partial = copy.parent / ".partial"
            delete(partial)
            shutil.copytree(stack.folder, partial, ignore=shutil.ignore_patterns(".*"))
            partial.rename(copy)
        try:
            pins.record(copy, downloader, cache, say, arch)
        except FxstackError as error:
            raise FxstackError(
                f"{error}\nSome sources are not on record. If this controller is not "
                f"connected, run `fxstack pin {stack.name}` on one that is, and copy the stack here."
            ) from None


def recorded(stack: Stack, cache: Store) -> dict[str, str]:
    """By their paths in a clone."""
    return inputs.texts(_copy(stack, cache) / "sources", f"stacks/{stack.name}/sources")


def lacking(stack: Stack, names: list[str]) -> str:
    return (
        f"These are not on record: {', '.join(names)}. Run `fxstack pin {stack.name}` on a connected machine."
    )
