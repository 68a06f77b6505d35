"""`fxstack init`, `lock`, `pin` and `import-env`: the commands that write a site's inputs."""

from __future__ import annotations

import argparse
import os
import shlex
import sys
from pathlib import Path

from fxstack._commands.arguments import Commands
from fxstack._stacks import shipped


def add_to(commands: Commands) -> None:
    init = commands.add_parser("init", help="write a site's folder, to run ansible-playbook in")
    init.add_argument("folder", type=Path, metavar="DIR")
    init.add_argument(
        "--inventory", choices=shipped.EXAMPLES, default="local", help="to start from; default: this machine"
    )
    init.set_defaults(handler=_init)

    lock = commands.add_parser("lock", help="rewrite a stack's locks")
    lock.add_argument("--upgrade", action="store_true", help="take the newest versions, not the locked ones")
    lock.set_defaults(handler=_lock)
    summary = "record the checksums, commits and downloads that a stack's sources still lack"
    pin = commands.add_parser("pin", help=summary, description=f"{summary}; needs a network")
    pin.add_argument(
        "--arch", choices=("x86_64", "aarch64"), help="record bazel's downloads for this one; default: each"
    )
    pin.set_defaults(handler=_pin)
    for writing in (lock, pin):
        writing.add_argument(
            "stack", metavar="STACK", help="a shipped stack's name, or the path of a stack's folder"
        )

    importing = commands.add_parser("import-env", help="print the vendor's env.src as inventory variables")
    importing.add_argument("file", type=Path, metavar="FILE", help="it is read, never run")
    importing.set_defaults(handler=_import_env)


def _init(options: argparse.Namespace) -> int:
    from fxstack._stacks import site_folder

    site_folder.write(options.folder, options.inventory)
    edit = "read" if options.inventory == "local" else "edit"
    print(
        f"Next: cd {shlex.quote(str(options.folder))}, {edit} hosts.yml, and run: ansible-playbook site.yml"
    )
    return 0


def _lock(options: argparse.Namespace) -> int:
    from fxstack._stacks import locks, resolve, stacks

    stack = stacks.find(options.stack)
    for (arch, provider), lock in resolve.resolve(stack, options.upgrade).items():
        file = locks.path(stack, arch, provider)
        before = locks.versions(file)
        state = "written" if locks.write(stack, arch, lock, provider) else "unchanged"
        print(f"{file}: {len(lock.packages)} packages, {state}")
        for line in locks.changes(before, locks.versions(file)) if before else []:
            print(f"  {line}")
    return 0


def _pin(options: argparse.Namespace) -> int:
    from fxstack._stacks import pins, stacks

    return pins.main(stacks.find(options.stack), options.arch)


def _import_env(options: argparse.Namespace) -> int:
    from fxstack._stacks import import_env

    text = import_env.convert(options.file, os.environ)
    print(text, end="")
    if import_env.CHECK in text:
        print(f"fxstack: read the comments that start with {import_env.CHECK[:-1]}.", file=sys.stderr)
    return 0
