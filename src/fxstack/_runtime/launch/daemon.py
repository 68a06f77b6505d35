"""Starts Open MPI's daemon on a Slurm node: python -m fxstack._runtime.launch.daemon ARGUMENT...

When Slurm cancels or preempts a job, every process gets SIGTERM. The daemon would end at that, and take all
the ranks along before they have saved.
"""

import os
import signal
import sys

from fxstack._runtime.launch import signals

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, signals.KEPT_FROM_LAUNCHERS)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them
        signal.signal(number, signal.SIG_DFL)
    name = "prted" if any(word.startswith("--prtemca") for word in sys.argv) else "orted"  # Open MPI 5 or 4
    os.execvp(name, [name, *sys.argv[1:]])  # noqa: S606
