"""Starting Horovod, and noticing when the ranks did not find each other."""

from __future__ import annotations

import os
import socket

import horovod.tensorflow as hvd

from fxstack._errors import FxstackError
from fxstack._files import Json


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
        "hosts": hvd.allgather_object(socket.gethostname()),
        "backend": "mpi" if hvd.mpi_enabled() else "gloo",
    }


def is_first() -> bool:
    return bool(hvd.rank() == 0)
