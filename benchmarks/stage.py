"""Counts the file operations on a prefix while ranks import TensorFlow, with and without --stage.

As an ordinary user, with strace: python benchmarks/stage.py PREFIX [RANKS]
"""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def operations(prefix: Path, ranks: int, scratch: Path, *options: str) -> int:
    """System calls that name a path in the prefix, or list or examine something open there."""
    fxstack, log = prefix / os.uname().machine / "current/bin/fxstack", scratch / "calls"
    trace = ["strace", "-f", "--seccomp-bpf", "-qq", "-y", "-s4096", "-o", str(log)]
    trace += ["-e", "trace=%file,%fstat,getdents64", "-e", "abbrev=all", "-e", "verbose=none"]
    job = [f"--ranks-per-node={ranks}", "--oversubscribe", "--log-dir=", *options]
    job += ["--", "python", "-c", "import horovod.tensorflow"]
    environment = {**os.environ, "FXSTACK_STAGE_CACHE": str(scratch), "TF_CPP_MIN_LOG_LEVEL": "2"}
    subprocess.run([*trace, str(fxstack), "run", *job], cwd=scratch, env=environment, check=True)
    with log.open(errors="replace") as calls:
        return sum(str(prefix) in call for call in calls)


def main(prefix: str, count: str = "4") -> None:
    root, ranks = Path(prefix).resolve(), int(count)
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        stage = ("--stage", f"--stage-dir={folder}")
        plain = operations(root, ranks, Path(folder))
        first, later = (operations(root, ranks, Path(folder), *stage) for _ in range(2))
    print(f"{ranks} ranks without --stage: {plain} operations")
    print(f"with it, the first job, which packs the release: {first}")
    print(f"with it, each later job: {later}, which is {plain / later:.0f} times fewer")


if __name__ == "__main__":
    main(*sys.argv[1:])
