"""What Horovod adds to a step of Keras 3, against what it adds to the same model in Keras 2.

`make benchmark-keras` starts this on two ranks of a tf2.20 release. The four kinds of `fit` take turns, so
that all see the same machine.
"""

from __future__ import annotations

import statistics
import time
from typing import Any, Callable

import horovod.tensorflow.keras as hvd
import keras
import tensorflow as tf

_ROUNDS, _STEPS, _BATCH = 7, 15, 64


def _dense(api: Any) -> Any:
    layers = [api.layers.Dense(1024, "relu") for _ in range(3)]
    return api.Sequential([api.Input((784,)), *layers, api.layers.Dense(10)])


def _convolutions(api: Any) -> Any:
    layers = [api.Input((32, 32, 3))]
    for width in (16, 32, 64):
        layers += [api.layers.Conv2D(width, 3, activation="relu"), api.layers.MaxPooling2D()]
    return api.Sequential([*layers, api.layers.Flatten(), api.layers.Dense(10)])


def _timer(api: Any, make: Callable[[Any], Any], is_distributed: bool) -> Callable[[], float]:
    """Gives the median seconds of a step in one more `fit`."""
    model, optimizer, times = make(api), api.optimizers.Adam(), []
    model.compile(hvd.DistributedOptimizer(optimizer) if is_distributed else optimizer, "mse")
    batch = tf.random.uniform((_BATCH, *model.input_shape[1:])), tf.random.uniform((_BATCH, 10))
    callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)] * is_distributed
    callbacks.append(
        api.callbacks.LambdaCallback(on_batch_end=lambda batch, logs: times.append(time.perf_counter()))
    )

    def timed() -> float:
        times.clear()
        hvd.allreduce(0.0)  # so that the ranks share the memory bus in plain fits too
        data = tf.data.Dataset.from_tensors(batch).repeat()
        model.fit(data, steps_per_epoch=_STEPS, callbacks=callbacks, verbose=0)
        return statistics.median(later - earlier for earlier, later in zip(times, times[1:]))

    return timed


def main() -> None:
    hvd.init()
    for name, make in (("dense", _dense), ("convolutions", _convolutions)):
        timers = [_timer(api, make, wrapped) for api in (tf.keras, keras) for wrapped in (False, True)]
        rounds = [[timer() for timer in timers] for _ in range(_ROUNDS)]
        plain2, horovod2, plain3, horovod3 = (1000 * statistics.median(each) for each in zip(*rounds))
        if hvd.rank() == 0:
            print(
                f"{name}: Keras 2 {plain2:.1f} ms alone, {horovod2:.1f} with Horovod; Keras 3 {plain3:.1f} "
                f"and {horovod3:.1f}. Beyond Keras's own difference, Keras 3 takes "
                f"{(horovod3 - (plain3 - plain2)) / horovod2:.3f} times Keras 2's step.",
                flush=True,
            )


if __name__ == "__main__":
    main()
