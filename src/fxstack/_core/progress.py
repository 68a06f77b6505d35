"""Lines of progress from a long call, which a scheduler's executor passes on."""

import contextlib
import threading
from typing import Callable, Iterator

from fxstack._core.boot import PROGRESS


@contextlib.contextmanager
def reporting(describe: Callable[[], str], seconds: float) -> Iterator[None]:
    """Print what `describe` gives whenever it has changed, and at the end."""
    done = threading.Event()

    def report() -> None:
        shown, last = "", False
        while not last:
            last = done.wait(seconds)
            line = describe()
            if line and line != shown:
                print(f"{PROGRESS}{line}")
                shown = line

    thread = threading.Thread(target=report)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
