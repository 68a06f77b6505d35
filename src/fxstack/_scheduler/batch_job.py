"""The compute node's end of a call that runs as a job."""

import importlib
import os
import signal
import sys
from typing import Any

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._scheduler import batch

_WARNINGS = (signal.SIGTERM, signal.SIGXCPU)  # what Slurm and PJM send before they kill


def run(prefix: Prefix, module: str, name: str, arguments: Json) -> Any:
    node = os.uname()
    if node.machine != prefix.arch:
        raise FxstackError(
            f"This job ran on {node.nodename}, which is {node.machine}, but an earlier one ran on "
            f"{prefix.arch}. "
            "Keep jobs to one kind of node with fxstack_scheduler_queue or fxstack_scheduler_options."
        )
    # By lines, so that progress shows while the job runs.
    sys.stdout = open(sys.stdout.fileno(), "w", 1, encoding="utf-8", closefd=False)  # noqa: SIM115
    for number in _WARNINGS:
        signal.signal(number, _leave)
    os.chdir(os.environ["FXSTACK_JOB_FOLDER"])  # Fujitsu MPI writes files where it is started
    batch.refresh(prefix)
    return getattr(importlib.import_module(module), name)(prefix, **arguments)


def _leave(number: int, _: object) -> None:
    """Unwind, so that no scratch folder stays on a node that the next job may not get."""
    for warning in _WARNINGS:
        signal.signal(warning, signal.SIG_IGN)
    sys.exit(128 + number)
