"""What keeping the ranks together costs `fit`: the time in its comparisons and exchanges, against its steps'.

Both times are from one run. `make benchmark-drift` starts this on two ranks of a release.
"""

from __future__ import annotations

import collections
import time
from typing import Any, Callable

import horovod.tensorflow.keras as hvd
import tensorflow as tf
from horovod._fxstack import fit

_EPOCHS = 2


def _dense(*widths: int) -> Any:
    layers = [tf.keras.layers.Dense(width, "relu") for width in widths]
    return tf.keras.Sequential([tf.keras.Input((784,)), *layers, tf.keras.layers.Dense(10)])


def _resnet() -> Any:
    return tf.keras.applications.ResNet50(weights=None, input_shape=(32, 32, 3), classes=10)


# Each with its steps in an epoch. Many weights on a small batch are the worst case for a digest.
_MODELS: dict[str, tuple[Callable[[], Any], int]] = {
    "dense, small": (lambda: _dense(128), 1000),
    "dense, wide": (lambda: _dense(2048, 2048), 100),
    "ResNet-50": (_resnet, 40),
}


class Clock:
    """Adds up the time in methods, from the end of a fit's first step, which traces."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = collections.defaultdict(float)
        self.calls: collections.Counter[str] = collections.Counter()
        self.started = 0.0
        self._depth = 0

    def watch(self, owner: type, name: str) -> None:
        method = getattr(owner, name)

        def timed(*args: Any) -> Any:
            self._depth += 1
            started = time.perf_counter()
            result = method(*args)
            self._depth -= 1
            self.seconds[name] += 0 if self._depth else time.perf_counter() - started
            self.calls[name] += 1
            return result

        setattr(owner, name, timed)

    def restart_after(self, owner: type, name: str) -> None:
        method = getattr(owner, name)

        def restarting(*args: Any) -> Any:
            result = method(*args)
            self.seconds.clear()
            self.calls.clear()
            self.started = time.perf_counter()
            return result

        setattr(owner, name, restarting)


def main() -> None:
    hvd.init()
    clock = Clock()
    clock.restart_after(fit._Fit, "_first_step")
    for name in ("after_step", "compare"):
        clock.watch(fit.Guard, name)
    for name in ("_end_batch", "_end_steps", "_end_epoch"):
        clock.watch(fit._Fit, name)
    for name, (make, steps) in _MODELS.items():
        model = make()
        model.compile(hvd.DistributedOptimizer(tf.keras.optimizers.SGD(0.001, momentum=0.9)), "mse")
        batch = tf.random.uniform((8, *model.input_shape[1:])), tf.random.uniform((8, 10))
        data = tf.data.Dataset.from_tensors(batch).repeat()
        callbacks = [hvd.callbacks.BroadcastGlobalVariablesCallback(0)]
        model.fit(data, steps_per_epoch=steps, epochs=_EPOCHS, callbacks=callbacks, verbose=0)
        whole, guard = time.perf_counter() - clock.started, sum(clock.seconds.values())
        shares = hvd.allgather([guard / (whole - guard)]).numpy()
        if hvd.rank() == 0:
            print(
                f"{name}: {model.count_params() / 1e6:.1f}M weights, {_EPOCHS} epochs of {steps} steps, "
                f"{1000 * (whole - guard) / (_EPOCHS * steps - 1):.1f} ms a step, {clock.calls['compare']} "
                f"comparisons, {max(shares):.2%} of the steps' time on the rank with the most",
                flush=True,
            )


if __name__ == "__main__":
    main()
