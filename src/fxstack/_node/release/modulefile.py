"""The prefix's folder of modules, and its link where every user's `module` command looks."""

import os
from pathlib import Path
from typing import List

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import link_atomically, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._node.release import module_list, releases

_NO_RELEASE = ".none"  # a hidden module that fails, for a name that no release answers to


def write(prefix: Prefix, modulefile: str, modulerc: str, check: bool) -> List[Diff]:
    changes = _write(prefix, modulefile, modulerc, check=True)
    if check or not changes:
        return changes
    with prefix.lock("modulefile"), prefix.lock(f"install-{prefix.arch}"):
        return _write(prefix, modulefile, modulerc, check=False)


def _write(prefix: Prefix, modulefile: str, modulerc: str, check: bool) -> List[Diff]:
    texts = {prefix.modulefile: modulefile, prefix.modules / ".modulerc": modulerc}
    changes = [change for file, text in texts.items() for change in diffs.of_file(file, text)]
    links = {prefix.modules / _NO_RELEASE: module_list.TO_MODULEFILE}
    # Last, and in one rename: users load modules meanwhile, and an older prefix has a file there.
    links[prefix.modules_link] = os.path.relpath(prefix.modules, prefix.modules_link.parent)
    for link, target in links.items():
        changes += [] if link.is_symlink() else diffs.of_lines(link, [], [f"a link to {target}"])
    if check:
        return changes + releases.publish(prefix, check)
    for path in (prefix.modules_link, prefix.modulefile, prefix.modules):
        prefix.claim(path)
    prefix.modules.mkdir(exist_ok=True)
    for file, text in texts.items():
        write_atomically(file, text.encode())
    changes += releases.publish(prefix)
    for link, target in links.items():
        link_atomically(link, target)
    return changes


def unlink(prefix: Prefix, link_dir: str, check: bool) -> List[str]:
    link = Path(link_dir, "fxstack")
    if not _is_ours(prefix, link):
        return []
    if not check:
        link.unlink()
    return [str(link)]


def link(prefix: Prefix, link_dir: str, check: bool) -> List[Diff]:
    link = Path(link_dir, "fxstack")
    if _is_ours(prefix, link):
        return []
    if os.path.lexists(str(link)):
        raise FxstackError(
            f"{link} exists and is not this prefix's. Move it, or set fxstack_modulefile_link_dir to "
            'another folder, or to "" for no link.'
        )
    if not check:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(prefix.modules_link)
    return diffs.of_lines(link, [], [f"a link to {prefix.modules_link}"])


def _is_ours(prefix: Prefix, link: Path) -> bool:
    return link.is_symlink() and os.readlink(str(link)) == str(prefix.modules_link)
