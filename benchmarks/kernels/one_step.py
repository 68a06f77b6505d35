"""One ResNet-50 training step in this process, then its resident bytes as JSON: BATCH THREADS [LIBRARY]."""

from __future__ import annotations

import json
import os
import resource
import sys

import tensorflow as tf

from benchmarks.kernels import models


def peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main(batch: int, threads: int, libraries: list[str]) -> None:
    os.environ["FXSTACK_KERNELS_VERBOSE"] = "1"
    for library in libraries:
        tf.load_op_library(library)
    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    tf.keras.utils.set_random_seed(1)
    step, arguments = models.resnet50_step(batch)
    traced = step.get_concrete_function(*arguments)
    before = peak()
    loss = float(traced(*arguments))
    print(json.dumps({"before": before, "peak": peak(), "loss": loss}))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
