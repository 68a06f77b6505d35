"""One network trained twice by the same code: plain, and under MirroredStrategy.

MirroredStrategy works inside one process. It keeps a copy of each variable on each device, splits every batch
among these replicas, and sums their gradients. Here the devices are two logical halves of one CPU, so expect
the same accuracy both ways, and no gain in speed.

The strategy knows nothing of other processes. On several ranks, Horovod averages between them.
"""

from __future__ import annotations

from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf

from fxstack._core.files import Json
from fxstack._runtime.samples.communicators import Communicator, HorovodCommunicator
from fxstack._runtime.samples.images import Images, scaled, totals
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.training import Training, state_of


def run(job: Job) -> Json:
    # Devices can be split only before TensorFlow's first operation.
    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    hvd.init()
    comm = HorovodCommunicator(job)
    strategies = {
        "plain": tf.distribute.get_strategy(),  # the default one: a single replica, and nothing to sum
        "mirrored": tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"], tf.distribute.ReductionToOneDevice()),
    }
    return comm.result({name: train(job, comm, name, strategy) for name, strategy in strategies.items()})


def train(job: Job, comm: Communicator, name: str, strategy: Any) -> Json:
    training = Training(job, comm, name)
    data = Images(job, training.first_step)
    layers, batch, seed = tf.keras.layers, job.values["batch"], job.values["seed"]
    tf.random.set_seed(seed + job.rank)
    start = [tf.keras.initializers.GlorotUniform(seed + layer) for layer in (1, 2)]  # alike both ways

    with strategy.scope():  # variables made in here are mirrored
        model = tf.keras.Sequential(
            [
                tf.keras.Input((28, 28)),
                layers.Flatten(),
                layers.Dense(128, activation="relu", kernel_initializer=start[0]),
                layers.Dropout(job.values["dropout"]),
                layers.Dense(10, kernel_initializer=start[1]),
            ]
        )
        optimizer = tf.keras.optimizers.Adam(job.values["rate"])

    batches = iter(strategy.experimental_distribute_dataset(data.share(batch)))

    def replica_step(images: Any, labels: Any) -> Any:
        with tf.GradientTape() as tape:
            loss, right = totals(labels, model(scaled(images), training=True))
            loss /= batch  # the whole batch, not this replica's part: the replicas' gradients are summed
        gradients = [mean_of_ranks(gradient) for gradient in tape.gradient(loss, model.trainable_variables)]
        optimizer.apply_gradients(zip(gradients, model.trainable_variables))
        return tf.stack([loss, right / batch])

    def train_step() -> Any:
        each = strategy.run(replica_step, next(batches))
        return mean_of_ranks(strategy.reduce(tf.distribute.ReduceOp.SUM, each, axis=None))

    compiled_step = tf.function(train_step).get_concrete_function()  # this also makes Adam's variables
    variables = [*model.weights, *state_of(optimizer)]
    training.track(variables)
    comm.broadcast(variables)

    for _ in training.steps():
        loss, accuracy = compiled_step().numpy()
        training.record(loss=loss, accuracy=accuracy)
    figures = training.finish(lambda images: model(scaled(images), training=False), model.weights, data)
    return {"replicas": strategy.num_replicas_in_sync, **figures}


def mean_of_ranks(tensor: Any) -> Any:
    return hvd.allreduce(tensor, op=hvd.Average) if hvd.size() > 1 else tensor
