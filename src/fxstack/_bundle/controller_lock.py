"""`make controller-lock`: resolves what a bundle's controller runs on."""

from __future__ import annotations

from dataclasses import replace

from fxstack._bundle.controller import LOCK_FILE
from fxstack._core.files import Json, write_record
from fxstack._fetch.download import Downloader
from fxstack._fetch.index import Index
from fxstack._stacks import resolve, stacks

# In the order of preference. 2.16 is the last that manages EL8 nodes with no newer Python on them.
ANSIBLE_CORE = {
    **dict.fromkeys(("3.12", "3.11", "3.10"), "ansible-core==2.16.*"),
    **dict.fromkeys(("3.13", "3.14"), "ansible-core"),
}
OTHERS = ["packaging", "PyYAML", "tomli; python_version < '3.11'", "pip"]


def main() -> None:
    index, default = Index(Downloader()), stacks.find(stacks.DEFAULT)
    wheels: Json = {}
    sets: Json = {}
    for python, ansible_core in ANSIBLE_CORE.items():
        stack = replace(default, python=python, packages=[ansible_core, *OTHERS], build_packages=[])
        for arch in stacks.ARCHITECTURES:
            packages = resolve.wheels(stack, arch, index)
            sets.setdefault(python, {})[arch] = [package.file for package in packages]
            wheels.update(
                {p.file: {"name": p.name, "version": p.version, "sha256": p.sha256} for p in packages}
            )
    write_record(LOCK_FILE, {"pythons": sets, "wheels": dict(sorted(wheels.items()))})


if __name__ == "__main__":
    main()
