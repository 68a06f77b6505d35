"""descend.py FOLDER [FAULT]: gradient descent over real MPI, with checkpoints, that starts in an instant.

Each rank pulls one weight towards its own number. In the first attempt, rank 1 meets FAULT at step 10.
"""

import ctypes
import json
import os
import signal
import sys
from pathlib import Path

FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda: ctypes.string_at(0),
    "memory": lambda: [b"x" * (1 << 26) for _ in range(32)],  # 2 GiB
    "none": lambda: None,
}
mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)


def total(value):
    own, result = ctypes.c_double(value), ctypes.c_double()
    handles = mpi.ompi_mpi_double, mpi.ompi_mpi_op_sum, mpi.ompi_mpi_comm_world
    assert mpi.MPI_Allreduce(ctypes.byref(own), ctypes.byref(result), 1, *handles) == 0
    return result.value


def main(folder, fault="none"):
    mpi.MPI_Init(None, None)
    rank, attempt = int(os.environ["FXSTACK_RANK"]), int(os.environ["FXSTACK_ATTEMPT"])
    checkpoint = Path(folder, "checkpoint")
    first, weight = json.loads(checkpoint.read_text()) if checkpoint.exists() else (0, 100.0)
    size = total(1)
    for step in range(first, 20):
        if rank == 0:
            checkpoint.with_suffix(".new").write_text(json.dumps([step, weight]))
            checkpoint.with_suffix(".new").rename(checkpoint)
        total(0)  # the checkpoint is written
        if (rank, attempt, step) == (1, 1, 10):
            FAULTS[fault]()
        weight -= 0.25 * total(weight - rank) / size
    print(json.dumps({"host": os.uname().nodename, "size": size, "first": first, "weight": weight}))
    mpi.MPI_Finalize()


main(*sys.argv[1:])
