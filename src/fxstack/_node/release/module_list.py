"""The links that make each published release a module, and give each stack its newest promoted one."""

import os
from typing import List

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.files import children, delete, link_atomically
from fxstack._core.prefix import Prefix

TO_MODULEFILE = "../modulefile"


def add(prefix: Prefix, name: str) -> None:
    if prefix.modules.is_dir():
        link_atomically(prefix.modules / name, TO_MODULEFILE)


def update(prefix: Prefix, listed: List[str], promoted: List[str], check: bool) -> List[Diff]:
    """`promoted` has the newest first. Modules of the other architectures stay."""
    if not prefix.modules.is_dir():
        return []
    newest = {name.rpartition("-")[0] or name: name for name in reversed(promoted)}
    wanted = {prefix.modules / name: TO_MODULEFILE for name in listed}
    wanted.update({prefix.stacks / stack: f"../releases/{name}" for stack, name in newest.items()})
    foreign = {path.name for path in prefix.root.glob("*/releases/*") if path.parent != prefix.releases}
    present = {
        link: os.readlink(str(link))
        for link in (*children(prefix.modules), *children(prefix.stacks))
        if link.is_symlink() and link.name[0] != "." and (link in wanted or link.name not in foreign)
    }
    if present != wanted and not check:
        if newest:
            prefix.claim(prefix.stacks)
            prefix.stacks.mkdir(exist_ok=True)
        for link, target in wanted.items():
            link_atomically(link, target)
        for link in set(present) - set(wanted):
            delete(link)
    lines = [sorted(f"{link} -> {target}" for link, target in links.items()) for links in (present, wanted)]
    return diffs.of_lines("Modules", *lines)
