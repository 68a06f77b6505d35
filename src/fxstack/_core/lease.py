"""A lock that holds between the jobs of a system with LLIO, where flock holds only within one job.

The lock is a folder, since mkdir does hold there. It has one file, which its holder keeps renaming. A waiter
that sees one name for a minute renames the file to its own. That fails if the name has changed meanwhile, so
neither a stale listing nor a second waiter can take the lock from a living holder.
"""

import contextlib
import os
import threading
import time
from pathlib import Path
from typing import Iterator, List, Optional

_RENEW_SECONDS = 5
_POLL_SECONDS = 1
_POLLS_TO_EXPIRE = 60


@contextlib.contextmanager
def held(folder: Path, scope: str, wait: bool = True) -> Iterator[None]:
    """The caller has the flock, which holds within `scope`. So a holder of the same scope has died.

    Without `wait`, raises BlockingIOError once the holder is seen to live.
    """
    stem = f"{scope}.{os.urandom(8).hex()}"
    name = folder / f"{stem}.0"
    _acquire(name, scope, wait)
    ending = threading.Event()

    def renew() -> None:
        nonlocal name
        count = 0
        while not ending.wait(_RENEW_SECONDS):
            count += 1
            with contextlib.suppress(OSError):  # the next try may get through
                name.rename(folder / f"{stem}.{count}")
                name = folder / f"{stem}.{count}"

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        ending.set()
        renewer.join()
        with contextlib.suppress(OSError):  # removing a prefix deletes its locks too
            name.unlink()
            folder.rmdir()


def _acquire(name: Path, scope: str, wait: bool) -> None:
    folder, unchanged = name.parent, 0
    seen: Optional[List[str]] = None
    while not _create(name):
        try:
            names = sorted(os.listdir(str(folder)))
        except FileNotFoundError:
            names = []
        if seen and names and names != seen and not wait:
            raise BlockingIOError(f"{folder} is held")
        seen, unchanged = names, unchanged + 1 if names == seen else 0
        if unchanged >= _POLLS_TO_EXPIRE or (names and names[0].partition(".")[0] == scope):
            if _take_over(name, names):
                return
            unchanged = 0
        time.sleep(_POLL_SECONDS)


def _create(name: Path) -> bool:
    try:
        name.parent.mkdir(0o700)
    except FileExistsError:
        return False
    name.touch()
    return True


def _take_over(name: Path, names: List[str]) -> bool:
    if not names:  # its holder died between the folder and the file
        with contextlib.suppress(OSError):
            name.parent.rmdir()
        return False
    try:
        (name.parent / names[0]).rename(name)
    except FileNotFoundError:
        return False
    return True
