"""A release's bytecode. Users cannot write there, so what is not compiled now is compiled at every import."""

import contextlib
import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Callable, Iterator, List, Set

from fxstack._core.process import Log

# uv cannot leave files out. compileall fails on a package's stray Python 2 file just as on a full disk.
_WORKER = (
    "import os, py_compile, sys; names = open(sys.argv[1], 'rb').read().split(bytes(1)); "
    "[py_compile.compile(os.fsdecode(name), doraise=False) for name in names]"
)


@contextlib.contextmanager
def compiling(venv: Path, folders: List[Path], scratch: Path, log: Log) -> Iterator[Callable[[], None]]:
    """Each call of the function that this gives starts on the modules that are new in `folders`.

    They are compiled on every core, by the venv's Python. Leaving waits for all of them.
    """
    cores = len(os.sched_getaffinity(0))
    begun: Set[str] = set()
    shares: "List[Future[None]]" = []

    def start() -> None:
        new = sorted(
            {module for folder in folders for module in _modules(folder)} - begun, key=os.path.getsize
        )
        begun.update(new)
        for first in range(min(cores, len(new))):
            names = scratch / f"modules-{len(shares)}"
            names.write_bytes(b"\0".join(map(os.fsencode, new[first::cores])))
            shares.append(pool.submit(log.run, venv / "bin/python", "-ISB", "-Wignore", "-c", _WORKER, names))

    with ThreadPoolExecutor(cores) as pool:
        yield start
        for share in shares:
            share.result()


def _modules(top: Path) -> Iterator[str]:
    """All but the packages' own tests, which no job imports."""
    for folder, folders, files in os.walk(str(top)):
        folders[:] = [name for name in folders if name not in ("tests", "__pycache__")]
        for name in files:
            if name.endswith(".py") and not name.endswith("_test.py"):
                yield os.path.join(folder, name)
