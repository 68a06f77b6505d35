"""A small CNN on Fashion-MNIST, by Keras `fit` and hvd.DistributedOptimizer."""

from __future__ import annotations

import hashlib
import random
import time
from typing import Any

import horovod.tensorflow.keras as hvd
import numpy as np
import tensorflow as tf

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._runtime.samples import idx, ranks

BATCH = 64  # per rank


def run(files: idx.Arrays, steps: int, show_progress: bool) -> Json:
    arrays = {name: np.frombuffer(raw, np.uint8).reshape(shape) for name, (shape, raw) in files.items()}
    mine = slice(hvd.rank(), None, hvd.size())
    # Each rank has its own seed, so only the broadcast and the averaging can make the weights agree.
    random.seed(hvd.rank())
    tf.random.set_seed(hvd.rank())
    labels = arrays["train-labels"][mine]
    shard = tf.data.Dataset.from_tensor_slices((arrays["train-images"][mine], labels))

    model = _model(steps)
    started = time.monotonic()
    model.fit(
        shard.shuffle(len(labels)).repeat().batch(BATCH),
        steps_per_epoch=steps,  # not epochs: those shrink to a few steps on many ranks
        callbacks=[hvd.callbacks.BroadcastGlobalVariablesCallback(0)],
        verbose=int(show_progress),
    )
    seconds = time.monotonic() - started

    digest = hashlib.sha256(b"".join(weights.tobytes() for weights in model.get_weights())).hexdigest()
    digests = set(ranks.gather("digests", digest))
    if len(digests) > 1:
        raise FxstackError(f"The ranks ended with {len(digests)} different sets of weights. Check the MPI.")
    predicted = model.predict(arrays["t10k-images"][mine], batch_size=500, verbose=0).argmax(axis=1)
    correct = np.concatenate(ranks.gather("correct", (predicted == arrays["t10k-labels"][mine]).tolist()))
    return {
        "steps": steps,
        "seconds": round(seconds, 1),
        "test_images": len(correct),
        "test_accuracy": float(correct.mean()),
        "weights_sha256": digest,
    }


def _model(steps: int) -> Any:
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            tf.keras.Input((28, 28)),
            layers.Reshape((28, 28, 1)),
            layers.Lambda(lambda pixels: pixels * (1 / 255)),
            layers.Conv2D(16, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(64, activation="relu"),
            layers.Dense(10),
        ]
    )
    schedules = tf.keras.experimental if tf.__version__.startswith("2.2.") else tf.keras.optimizers.schedules
    rate = schedules.CosineDecay(0.006, steps)
    model.compile(
        optimizer=hvd.DistributedOptimizer(tf.keras.optimizers.Adam(rate)),
        loss=tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    return model
