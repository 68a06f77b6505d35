"""The compute node's end of a step that runs as a job."""

import importlib
import os
import signal
import sys
from typing import Any, Dict, List

from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._node import batch, packages, probe
from fxstack._node.prefix import Prefix

_WARNINGS = (signal.SIGTERM, signal.SIGXCPU)  # what Slurm and PJM send before they kill


def run(prefix: Prefix, name: str, arguments: Json) -> Any:
    node = os.uname()
    if node.machine != prefix.arch:
        raise FxstackError(
            f"This job ran on {node.nodename}, which is {node.machine}, but the probe ran on {prefix.arch}. "
            "Keep jobs to one kind of node with fxstack_scheduler_queue or fxstack_scheduler_options."
        )
    # By lines, so that progress shows while the job runs.
    sys.stdout = open(sys.stdout.fileno(), "w", 1, encoding="utf-8", closefd=False)  # noqa: SIM115
    for number in _WARNINGS:
        signal.signal(number, _leave)
    os.chdir(os.environ["FXSTACK_JOB_FOLDER"])  # Fujitsu MPI writes files where it is started
    batch.refresh(prefix)
    module, _, function = name.partition(".")
    return getattr(importlib.import_module("fxstack._node." + module), function)(prefix, **arguments)


def _leave(number: int, _: object) -> None:
    """Unwind, so that no scratch folder stays on a node that the next job may not get."""
    for warning in _WARNINGS:
        signal.signal(warning, signal.SIG_IGN)
    sys.exit(128 + number)


def survey(prefix: Prefix, wanted: Json, candidates: Dict[str, List[str]]) -> Json:
    """All that a run asks of a compute node before it changes anything, for one wait in the queue."""
    facts = probe.facts(prefix, **wanted)
    family = facts["os"]["family"]
    names = candidates.get(family, [])
    absent = packages.missing(prefix, family, names) if names else []
    return {"facts": facts, "has_package": {name: name not in absent for name in names}}
