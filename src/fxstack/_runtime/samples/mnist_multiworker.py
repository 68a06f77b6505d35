"""A small CNN on many processes by TensorFlow alone: MultiWorkerMirroredStrategy.

Each worker learns from the variable TF_CONFIG where the others are, and which one it is. They sum their
gradients over gRPC in every step, so when one dies, none can go on. Start them all again with the same
--output: worker 0 loads its last checkpoint, and hands it to the others.

With auto-sharding, every worker reads the same batches, and TensorFlow keeps its part of each. Without, a
worker trains on all that it reads. It must then read only its own share, or all would do the same work.
"""

from __future__ import annotations

import os
from typing import Any

import tensorflow as tf

from fxstack._core import proxy
from fxstack._core.files import Json
from fxstack._runtime.samples.communicators import StrategyCommunicator
from fxstack._runtime.samples.images import Images, scaled, totals
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.training import Training, state_of

# In TensorFlow 2.2 the strategy is still experimental.
api = tf.distribute if hasattr(tf.distribute, "MultiWorkerMirroredStrategy") else tf.distribute.experimental


def run(job: Job) -> Json:
    for name in [name for name in os.environ if name.lower() in proxy.VARIABLES]:
        del os.environ[name]  # gRPC would ask the proxy for the other workers
    strategy = api.MultiWorkerMirroredStrategy()  # must come before TensorFlow's first operation
    comm = StrategyCommunicator(job, strategy)
    training = Training(job, comm, "train")
    data = Images(job, training.first_step)
    global_batch = job.examples_per_step

    with strategy.scope():  # variables made in here have a copy on each worker
        model = network(job.values["seed"])
        optimizer = tf.keras.optimizers.Adam(job.values["rate"])

    # Either way the strategy wants global batches, and cuts them into pieces of one worker's size.
    options, policies = tf.data.Options(), tf.data.experimental.AutoShardPolicy
    if job.values["auto_shard"] == "on":
        options.experimental_distribute.auto_shard_policy = policies.DATA
        dataset = data.whole(global_batch)
    else:
        options.experimental_distribute.auto_shard_policy = policies.OFF
        dataset = data.share(global_batch)
    batches = iter(strategy.experimental_distribute_dataset(dataset.with_options(options)))

    def worker_step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss, right = totals(labels, model(scaled(images), training=True))
            loss /= global_batch  # not this worker's batch: the workers' gradients are summed
        gradients = tape.gradient(loss, model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))  # the allreduce is in here
        metrics = tf.stack([loss, right / global_batch])
        return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, metrics)

    def train_step() -> Any:
        return strategy.run(worker_step, next(batches))

    compiled_step = tf.function(train_step).get_concrete_function()  # this also makes Adam's variables
    variables = [*model.weights, *state_of(optimizer)]
    training.track(variables)  # worker 0 loads its last checkpoint, if it has one
    comm.broadcast(variables)

    for _ in training.steps():
        loss, accuracy = compiled_step().numpy()
        training.record(loss=loss, accuracy=accuracy)
    figures = training.finish(lambda images: model(scaled(images), training=False), model.weights, data)
    return comm.result({"train": figures})


def network(seed: int) -> Any:
    layers = tf.keras.layers
    start = [tf.keras.initializers.GlorotUniform(seed + layer) for layer in (1, 2, 3)]
    return tf.keras.Sequential(
        [
            tf.keras.Input((28, 28)),
            layers.Reshape((28, 28, 1)),
            layers.Conv2D(16, 3, activation="relu", kernel_initializer=start[0]),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(64, activation="relu", kernel_initializer=start[1]),
            layers.Dense(10, kernel_initializer=start[2]),
        ]
    )
