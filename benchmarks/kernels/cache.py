"""What the benchmark builds once and keeps, each in a folder named by its inputs."""

from __future__ import annotations

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Mapping, Sequence

from fxstack._core.errors import FxstackError
from fxstack._core.files import fingerprint, locked, sha256_of

HERE = Path(__file__).resolve().parent
REPO = HERE.parents[1]
DEFAULT = REPO / ".lab/emulation"


def kept(cache: Path, name: str, inputs: Sequence[object], fill: Callable[[Path], object]) -> Path:
    """The folder that `fill` made from `inputs`, of which a Path stands for its content."""
    key = fingerprint([sha256_of(item) if isinstance(item, Path) else item for item in inputs])
    folder = cache / f"{name}-{key}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(cache / f"{name}.lock"):
        if not folder.exists():
            print(f"Making {folder}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                unfinished = Path(scratch, "new")
                unfinished.mkdir()
                fill(unfinished)
                unfinished.rename(folder)
    return folder


def run(*command: object, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """What `command` printed. If it fails, the error ends with that."""
    words = list(map(str, command))
    done = subprocess.run(
        words,
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise FxstackError(f"{shlex.join(words)} ended with status {done.returncode}:\n{done.stdout[-4000:]}")
    return done.stdout
