"""A stack with a site's own packages added. The site keeps only their lock; the rest is made in the cache."""

from __future__ import annotations

import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable

from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError
from fxstack._core.files import fingerprint, locked, sha256_of, write_atomically, write_record
from fxstack._fetch.index import Index
from fxstack._stacks import locks, stacks

LOCKS = ".fxstack-locks"  # hidden, or Ansible would read it as part of an inventory folder


@dataclass(frozen=True)
class Site:
    locks: Path
    cache: Store
    index: Index
    say: Callable[[str], None]
    dry_run: bool


def folder(setting: str, inventory_dir: str = "") -> Path:
    """An inventory that is no file, such as `-i host,`, has no folder."""
    beside = Path(inventory_dir) if Path(inventory_dir).is_dir() else Path()
    return (Path(setting).expanduser() if setting else beside / LOCKS).absolute()


def requirements(given: list[str]) -> list[str]:
    """In one order, so that reordering them changes no release."""
    pattern, example = stacks.REQUIREMENT
    for text in map(str.strip, given):
        if not re.fullmatch(pattern, text):
            raise BadInputError(
                f"The extra package {text!r} is not {example}. In a YAML list, quote one that has a comma."
            )
    return sorted(set(map(str.strip, given)))


def extended(stack: stacks.Stack, packages: list[str], arch: str, provider: str, site: Site) -> stacks.Stack:
    """For one architecture, so that a package needs no wheel for another."""
    if not packages:
        return stack
    if provider == "spack" and stack.spack:
        raise BadInputError(
            f"Spack builds {stack.name} from pinned sources, so it takes no extra packages. Add them to the "
            "spack section of a copy of the stack, or to a venv."
        )
    own = {name: sha256_of(file) for name, file in stack.files().items()}
    site_lock = site.locks / stack.name / locks.path(stack, arch).name
    parent = site.cache.root / "stacks"
    parent.mkdir(parents=True, exist_ok=True)

    def place() -> Path:
        state = sha256_of(site_lock) if site_lock.is_file() else ""
        return parent / fingerprint([own, packages, arch, state]) / stack.name

    with locked(parent / ".lock"):  # every host asks, and one of them resolves
        made = place()
        before, is_new = (
            locks.versions(site_lock) or locks.versions(locks.path(stack, arch)),
            not made.is_dir(),
        )
        if is_new:
            with tempfile.TemporaryDirectory(dir=parent) as scratch:
                _write(stack, packages, arch, site, site_lock, Path(scratch, "stack", stack.name))
                Path(scratch, "stack").rename(made.parent)
        # Also when the cache has it from a check or another inventory. A check says it for one host only.
        changes = locks.changes(before, locks.versions(made / site_lock.name))
        if changes and (is_new or not site.dry_run):
            site.say(f"Locked {', '.join(packages)} for {stack.name} on {arch}: {', '.join(changes)}")
        if not site.dry_run:
            site_lock.parent.mkdir(parents=True, exist_ok=True)
            if write_atomically(site_lock, (made / site_lock.name).read_bytes()):
                site.say(f"Wrote {site_lock}. Keep it with the inventory.")
                if not place().is_dir():  # so that all hosts name one folder
                    made.parent.rename(place().parent)
                made = place()
    return stacks.find(str(made))


def _write(base: stacks.Stack, packages: list[str], arch: str, site: Site, site_lock: Path, to: Path) -> None:
    base.copy_to(to)
    write_record(to / stacks.EXTRAS, {"platforms": [arch], "packages": packages})
    stack, of_base = stacks.find(str(to)), locks.read(base, arch)
    base_key = fingerprint([(package.file, package.sha256) for package in of_base.packages])
    if locks.is_current(replace(stack, folder=site_lock.parent), arch, base_key):
        locks.write(stack, arch, locks.read(replace(stack, folder=site_lock.parent), arch), base=base_key)
        return
    from fxstack._stacks import resolve  # a controller with a current lock needs no resolver

    in_base, in_site = locks.versions(locks.path(base, arch)), locks.versions(site_lock)
    wheels = resolve.wheels(stack, arch, site.index, {**in_site, **in_base})
    locks.write(stack, arch, locks.Lock([*wheels, *of_base.used_for("sample", "source")]), base=base_key)
