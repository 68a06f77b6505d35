"""The prefix's modulefile, and its link where every user's `module` command looks."""

import os
from pathlib import Path
from typing import List

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import write_atomically
from fxstack._core.prefix import Prefix


def install(prefix: Prefix, content: str, link_dir: str, check: bool) -> List[Diff]:
    """Empty `content` leaves the file to another host, and an empty `link_dir` means no link."""
    changes = diffs.of_file(prefix.modulefile, content) if content else []
    if changes and not check:
        with prefix.lock("modulefile"):
            prefix.claim(prefix.modulefile)
            changes = changes if write_atomically(prefix.modulefile, content.encode()) else []
    return changes + (_link(prefix, Path(link_dir, "fxstack"), check) if link_dir else [])


def unlink(prefix: Prefix, link_dir: str, check: bool) -> List[str]:
    link = Path(link_dir, "fxstack")
    if not _is_ours(prefix, link):
        return []
    if not check:
        link.unlink()
    return [str(link)]


def _link(prefix: Prefix, link: Path, check: bool) -> List[Diff]:
    if _is_ours(prefix, link):
        return []
    if os.path.lexists(str(link)):
        raise FxstackError(
            f"{link} exists and is not this prefix's. Move it, or set fxstack_modulefile_link_dir to "
            'another folder, or to "" for no link.'
        )
    if not check:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(prefix.modulefile)
    return diffs.of_lines(link, [], [f"a link to {prefix.modulefile}"])


def _is_ours(prefix: Prefix, link: Path) -> bool:
    return link.is_symlink() and os.readlink(str(link)) == str(prefix.modulefile)
