"""Work for a compute node. The tests of the executor send this file to their jobs."""

import os
import signal
import time

from fxstack._core.errors import FxstackError


def where(prefix, **_):
    return [os.environ.get("PJM_JOBID"), os.environ.get("SECRET"), "request" in os.listdir(".")]


def advance(prefix, total, says="unit {}", **_):
    """Does one unit of work in each job, and then waits to be ended."""
    counter = prefix.root.parent / "done"
    done = int(counter.read_text()) if counter.exists() else 0
    if done < total:
        with prefix.scratch("unit", str(prefix.root.parent)):
            counter.write_text(str(done + 1))
            print("noise\nFXSTACK-PROGRESS " + says.format(done + 1))
            time.sleep(600)
    return done


def fail(prefix):
    raise FxstackError("the compiler said no")


def die(prefix):
    print("last words")
    os.kill(os.getpid(), signal.SIGKILL)
