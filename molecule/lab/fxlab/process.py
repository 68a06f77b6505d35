"""Runs the programs that the lab is made with."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path


class LabError(Exception):
    """The lab could not do as asked; the message says why."""


def require(program: str, remedy: str) -> None:
    if shutil.which(program) is None:
        raise LabError(f"{program} is not installed: {remedy}")


def run(
    *argv: str | Path, env: Mapping[str, str] | None = None, stdin: str = "", cwd: Path | None = None
) -> str:
    """Return a command's output. A failure carries the end of what it printed."""
    done = subprocess.run(argv, env=env, cwd=cwd, input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        tail = "\n".join(done.stdout.splitlines()[-30:] + done.stderr.splitlines()[-30:])
        command = shlex.join("..." if "\n" in str(word) else str(word) for word in argv)
        raise LabError(f"`{command}` exited with {done.returncode}:\n{tail}")
    return done.stdout


def progress(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)
