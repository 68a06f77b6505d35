"""Keras 3 on many ranks: fxstack run --ranks-per-node 4 -- python train.py

Run it again, and it goes on from its last checkpoint. Replace `examples` and `new_model` with your own.
"""

import argparse
import signal
from pathlib import Path

import horovod.keras as hvd
import keras
import numpy as np
import tensorflow as tf

BATCH = 32  # for each rank


def examples() -> tf.data.Dataset:
    random = np.random.default_rng(0)
    points = random.normal(size=(20_000, 16)).astype("float32")
    labels = np.argmax(points @ random.normal(size=(16, 10)), axis=1)
    return tf.data.Dataset.from_tensor_slices((points, labels))


def new_model(rate: float) -> keras.Model:
    layers = [keras.Input((16,)), keras.layers.Dense(128, "relu"), keras.layers.Dense(10, "softmax")]
    model = keras.Sequential(layers)
    optimizer = hvd.DistributedOptimizer(keras.optimizers.Adam(rate))  # averages the ranks' gradients
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"])
    return model


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--checkpoint", type=Path, default=Path("checkpoint.keras"))
    options = parser.parse_args()
    hvd.init()
    is_first, rate = hvd.rank() == 0, 0.001 * hvd.size()

    # Each rank takes its own share. All must take as many steps, or some would wait for ever.
    data = examples()
    steps = len(data) // (BATCH * hvd.size())
    shard = data.shard(hvd.size(), hvd.rank()).shuffle(10_000).repeat().batch(BATCH)

    # Only the first rank reads and writes the checkpoint. The others get its state by the broadcast.
    resumes = is_first and options.checkpoint.exists()
    model = hvd.load_model(options.checkpoint) if resumes else new_model(rate)
    done = int(hvd.broadcast(int(model.optimizer.iterations), 0))
    if resumes:
        print(f"Resuming after step {done}")

    def save(epoch: int, logs: object) -> None:
        if is_first:  # by way of another name, so that a kill leaves the last checkpoint whole
            unfinished = options.checkpoint.with_suffix(".unfinished.keras")
            model.save(unfinished)
            unfinished.replace(options.checkpoint)

    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))

    def stop_if_told(batch: int, logs: object) -> None:
        if signals:
            model.stop_training = True  # all ranks then end the epoch at the same step, and it is saved

    callbacks = [
        hvd.callbacks.BroadcastGlobalVariablesCallback(0),  # first, so that all ranks start alike
        hvd.callbacks.MetricAverageCallback(),  # before any that reads the metrics
        hvd.callbacks.LearningRateWarmupCallback(rate, warmup_epochs=2),
        keras.callbacks.LambdaCallback(on_train_batch_end=stop_if_told, on_epoch_end=save),
    ]
    model.fit(
        shard,
        shuffle=False,  # the shard does that
        steps_per_epoch=steps,
        initial_epoch=done // steps,
        epochs=options.epochs,
        callbacks=callbacks,
        verbose=2 if is_first else 0,
    )
    if is_first:
        print(f"{'Stopped' if signals else 'Finished'} after step {int(model.optimizer.iterations)}")


if __name__ == "__main__":
    main()
