"""The shortest proof that TensorFlow, Keras and Horovod work together."""

from __future__ import annotations

import horovod
import horovod.tensorflow as hvd
import horovod.tensorflow.keras as hvd_keras
import tensorflow as tf

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json


def run() -> Json:
    total = float(hvd.allreduce(tf.constant(hvd.rank() + 1.0), op=hvd.Sum))
    expected = hvd.size() * (hvd.size() + 1) / 2
    if total != expected:
        raise FxstackError(f"An allreduce gave {total}, not {expected}. Check the MPI library.")
    hvd_keras.DistributedOptimizer(tf.keras.optimizers.SGD())  # raises under Keras 3
    return {"sum": total, "tensorflow": tf.__version__, "horovod": horovod.__version__}
