"""Running a model in a process of its own: TensorFlow fixes its kernels at import, and one may crash."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
from typing import Mapping, Sequence

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.process import tail
from fxstack._runtime.launch import topology

STEP = ("-m", "fxstack._runtime.kernels.step")
_RESULT = '{"format"'


def run(
    command: Sequence[str],
    environment: Mapping[str, str],
    timeout: float | None,
    share: topology.Share | None = None,
) -> tuple[Json, str]:
    """Its last JSON line, and all of its standard output. Raises FxstackError with how it ended."""
    try:
        done = subprocess.run(
            command,
            env={"TF_CPP_MIN_LOG_LEVEL": "2", **environment},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            preexec_fn=(lambda: _bind(share)) if share else None,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise FxstackError(f"did not finish in {timeout:g} seconds") from None
    results = [line for line in done.stdout.splitlines() if line.startswith(_RESULT)]
    if done.returncode < 0:
        raise FxstackError(f"died of {signal.Signals(-done.returncode).name}. {tail(done.stderr, 1)}".strip())
    if done.returncode or not results:
        raise FxstackError(f"ended with status {done.returncode}. {tail(done.stderr, 1)}".strip())
    return dict(json.loads(results[-1])), done.stdout


def _bind(share: topology.Share) -> None:
    os.sched_setaffinity(0, share.cpus)
    if share.memory:
        with contextlib.suppress(OSError):  # as in a container; a rank goes on too
            topology.bind_memory(share.memory)
