"""Starting Horovod, and noticing when the ranks did not find each other."""

from __future__ import annotations

import json
import os
import socket
from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._runtime.launch import transport

_PROBE_BYTES = 4 << 20


def start() -> Json:
    hvd.init()
    asked = int(os.environ.get("FXSTACK_WORLD_SIZE", hvd.size()))
    if hvd.size() != asked:
        raise FxstackError(
            f"{asked} ranks were asked for, but this one sees {hvd.size()}. "
            "The launcher is not from the MPI that Horovod was built with; run `fxstack doctor`."
        )
    return {
        "ranks": hvd.size(),
        "hosts": gather("hosts", socket.gethostname()),
        "backend": "mpi" if hvd.mpi_enabled() else "gloo",
        "transport": _transport(),
    }


def _transport() -> Json:
    """Seen in one of Horovod's own allreduces, which must bring all of its result into every node."""
    watch = transport.Watch()
    gather("watching", True)  # so that no rank's part arrives before it counts
    hvd.allreduce(tf.ones(_PROBE_BYTES // 4), op=hvd.Sum).numpy()
    return transport.summarize(gather("transport", [socket.gethostname(), watch.seen()]), _PROBE_BYTES)


def gather(name: str, value: object) -> list[Any]:
    """Every rank's JSON value, in the ranks' order. Horovod 0.19 has no allgather_object."""
    line = tf.constant(list(json.dumps(value).encode() + b"\n"), tf.uint8)
    return [json.loads(text) for text in hvd.allgather(line, name=name).numpy().tobytes().splitlines()]


def is_first() -> bool:
    return bool(hvd.rank() == 0)
