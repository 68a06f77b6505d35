"""Memory and time of `fxstack bundle create` and `verify`, against sha256sum over the same files.

The bundle is the real one for aarch64, filled up with a data set of random bytes.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

MEMORY_LIMIT_MB, RATIO_LIMIT = 200, 1.2
BUNDLE = [sys.executable, "-m", "fxstack", "bundle"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def measure(command: list[str], output: Path, folder: Path) -> Cost:
    start = time.monotonic()
    with output.open("wb") as file:
        child = subprocess.Popen(command, stdout=file, cwd=folder)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed:\n{output.read_text()[-2000:]}")
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def fill(folder: Path, count: int, size: int) -> None:
    """Half of the bytes in four shards, and half in small files, as images are."""
    block, small = os.urandom(1 << 20), size // 2 // count
    for number, length in enumerate([size // 8] * 4 + [small] * (count - 4)):
        file = folder / f"class-{number % 1000:04}" / f"sample-{number:08}.bin"
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as stream:
            stream.write(number.to_bytes(8, "big"))  # no two are alike, so each is stored
            for done in range(8, length, len(block)):
                stream.write(block[: length - done])


def forget(top: Path) -> None:
    """Both sides start with their files out of the page cache."""
    os.sync()
    for folder, _, names in os.walk(top):
        for name in names:
            with open(os.path.join(folder, name), "rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=10)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--folder", default="/var/tmp", help="needs room for twice the size")  # noqa: S108
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder, prefix="fxstack-benchmark-") as name:
        folder = Path(name)
        log, create = folder / "log", [*BUNDLE, "create", "--only=python,data,controller"]
        measure([*create, "-o", "plain.tar"], log, folder)  # the downloads are not what is measured
        measure([*BUNDLE, "unpack", "plain.tar", "files"], log, folder)
        (folder / "plain.tar").unlink()
        shutil.rmtree(folder / "files/simple")
        fill(folder / "files/set", options.files, int(options.gigabytes * 1e9))
        costs = {"create": measure([*create, "--data=files/set", "--json", "-o", "b.tar"], log, folder)}
        made = json.loads(log.read_text())
        forget(folder)
        costs["verify"] = measure([*BUNDLE, "verify", "b.tar"], log, folder)
        forget(folder)
        baseline = ["find", "files", "-type", "f", "-exec", "sha256sum", "{}", "+"]
        costs["sha256sum"] = measure(baseline, log, folder)
    print(f"{made['bytes'] / 1e9:.1f} GB, {made['files']} files")
    for title, cost in costs.items():
        print(f"{title:10} {cost.seconds:7.1f} s {cost.cpu_seconds:7.1f} CPU s {cost.peak_mb:6.0f} MB")
    ratio = costs["verify"].seconds / costs["sha256sum"].seconds
    by_cpu = costs["verify"].cpu_seconds / costs["sha256sum"].cpu_seconds
    peak = max(costs["create"].peak_mb, costs["verify"].peak_mb)
    print(f"verify / sha256sum: {ratio:.2f} in time (at most {RATIO_LIMIT}), {by_cpu:.2f} in CPU time")
    print(f"peak memory: {peak:.0f} MB (under {MEMORY_LIMIT_MB})")
    return int(ratio > RATIO_LIMIT or peak >= MEMORY_LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
