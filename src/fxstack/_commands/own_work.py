"""`fxstack venv`, `fxstack example` and `fxstack backtrace`: for users' own packages, scripts and jobs."""

from __future__ import annotations

import argparse
import os
import shlex
from pathlib import Path

from fxstack._commands.arguments import Commands
from fxstack._core.errors import BadInputError


def add_to(commands: Commands) -> None:
    venv = commands.add_parser("venv", help="make a venv on this release, for your own packages")
    venv.add_argument("folder", type=_folder, metavar="DIR")
    venv.add_argument("--upgrade", action="store_true", help="move the venv to this release")
    venv.add_argument("--kernel", action="store_true", help="register it with Jupyter")
    venv.set_defaults(handler=_venv)

    example = commands.add_parser("example", help="write a training script and a job script to start from")
    example.add_argument(
        "folder", type=_folder, nargs="?", default=".", metavar="DIR", help="default: this one"
    )
    example.add_argument("--scheduler", choices=("slurm", "pjm"), help="default: pjm if this host has pjsub")
    example.set_defaults(handler=_example)

    backtrace = commands.add_parser("backtrace", help="show the Python stack of each rank of a running job")
    backtrace.add_argument(
        "folder", type=_folder, nargs="?", metavar="LOGS", help="default: your latest job's"
    )
    backtrace.set_defaults(handler=_backtrace)


def _folder(text: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(text)))


def _venv(options: argparse.Namespace) -> int:
    from fxstack._core import own_release
    from fxstack._runtime import venvs

    folder, release, problems = options.folder, own_release.required(), []
    before = venvs.release_of(folder)
    if options.upgrade and not before:
        raise BadInputError(f"{folder} is not a venv on a release. Leave out --upgrade to make one.")
    if options.upgrade:
        newer = venvs.successor(release) if before == release.path else None
        if newer:  # an activated venv's own fxstack is that of its release
            words = [
                str(newer / "bin/fxstack"),
                "venv",
                "--upgrade",
                *["--kernel"] * options.kernel,
                str(folder),
            ]
            os.execv(words[0], words)  # noqa: S606
        problems = venvs.upgrade(folder, release)
        verdict = "This no longer fits:" if problems else "All its packages fit."
        print(f"{folder} is on {release.path.name}. {verdict}", *problems, sep="\n  ")
    elif not (before and options.kernel):
        venvs.create(folder, release)
        print(f"{folder} is on {release.path.name}. Next: source {shlex.quote(str(folder / 'bin/activate'))}")
    if options.kernel:
        venvs.register_kernel(folder)
    return 1 if problems else 0


def _example(options: argparse.Namespace) -> int:
    from fxstack._core import own_release
    from fxstack._runtime import example

    for file in example.write(options.folder, own_release.required(), options.scheduler):
        print(f"Wrote {file}")
    print("Try it there with: fxstack run --ranks-per-node 2 -- python train.py")
    return 0


def _backtrace(options: argparse.Namespace) -> int:
    from fxstack._runtime.launch import backtraces

    print(backtraces.ask(options.folder or backtraces.latest_running()), end="")
    return 0
