"""Data parallelism by hand: softmax regression with Horovod.

Every rank holds the whole model, and trains it on other images. Two operations keep the copies equal:

1. a broadcast, once, so that all start from the same weights;
2. an allreduce in each step, so that all apply the same gradient: the mean of theirs.

The mean of two gradients over B images each is the gradient over all 2B. So two ranks with batch B compute
what one rank does with batch 2B.
"""

from __future__ import annotations

from typing import Any

import horovod.tensorflow as hvd
import tensorflow as tf

from fxstack._core.files import Json
from fxstack._runtime.samples.communicators import HorovodCommunicator
from fxstack._runtime.samples.images import Images, scaled, totals
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.training import Training


def run(job: Job) -> Json:
    hvd.init()
    comm = HorovodCommunicator(job)
    training = Training(job, comm, "train")
    data = Images(job, training.first_step)
    batch, rate = job.values["batch"], job.values["rate"]

    tf.random.set_seed(job.values["seed"] + hvd.rank())  # each rank draws other weights
    weights = tf.Variable(tf.random.normal([784, 10], stddev=0.01))
    bias = tf.Variable(tf.zeros([10]))
    variables = [weights, bias]

    def predict(images: Any) -> Any:
        return tf.reshape(scaled(images), [-1, 784]) @ weights + bias

    def train_step(images: Any, labels: Any) -> tuple[Any, Any]:
        with tf.GradientTape() as tape:
            loss, right = totals(labels, predict(images))
            loss /= batch
        for variable, gradient in zip(variables, tape.gradient(loss, variables)):
            variable.assign_sub(rate * hvd.allreduce(gradient, op=hvd.Average))  # 2. the same step for all
        return hvd.allreduce(loss, op=hvd.Average), hvd.allreduce(right / batch, op=hvd.Average)

    training.track(variables)  # rank 0 loads its last checkpoint, if it has one
    hvd.broadcast_variables(variables, root_rank=0)  # 1. the same start for all

    compiled_step, batches = tf.function(train_step), iter(data.share(batch))
    for _ in training.steps():
        loss, accuracy = compiled_step(*next(batches))
        training.record(loss=loss, accuracy=accuracy)
    return comm.result({"train": training.finish(predict, variables, data)})
