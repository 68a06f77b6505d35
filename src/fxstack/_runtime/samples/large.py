"""The training loop that the large samples share, and its measurements."""

from __future__ import annotations

import time
from typing import Any, Callable, NamedTuple

import tensorflow as tf
import tf_keras

from fxstack._core.files import Json
from fxstack._runtime.samples.communicators import Communicator, HorovodCommunicator, SingleRank
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.progress import Meter, Progress
from fxstack._runtime.samples.training import Training


class Task(NamedTuple):
    model: Any  # built, with all its variables
    optimizer: Any
    # From a batch, with training on: means such as "loss", and counts such as "source_words".
    measure: Callable[[Any], tuple[Json, Json]]
    batches: Callable[[int], Any]  # this rank's endless tf.data.Dataset, from that step on
    predict: Callable[[Any], Any]
    test: Any  # see Training.finish


class UnscoredExample(NamedTuple):
    """A Task's `test` where nothing is scored."""

    example: Any
    facts: Json  # for the result

    def score(self, _: object) -> Json:
        return self.facts


def start(job: Job) -> Communicator:
    """Call before the model is built."""
    comm = SingleRank(job) if job.ranks == 1 else HorovodCommunicator.start(job)
    tf_keras.utils.set_random_seed(job.values["seed"] + job.rank)  # dropout differs; weights are broadcast
    return comm


def train(job: Job, comm: Communicator, task: Task, name: str = "train") -> Json:
    """The run's figures, on rank 0."""
    model, optimizer, training = task.model, task.optimizer, Training(job, comm, name)
    trained = model.trainable_variables
    optimizer.build(trained)
    variables = [*model.variables, *optimizer.variables]
    training.track(variables)
    comm.broadcast(variables)

    def step(batch: Any) -> tuple[Json, Json]:
        with tf.GradientTape() as tape:
            means, counts = task.measure(batch)
        gradients = tape.gradient(means["loss"], trained)
        used = [(comm.mean(g), variable) for g, variable in zip(gradients, trained) if g is not None]
        optimizer.apply_gradients(used)
        totals = {key: comm.mean(tf.cast(count, tf.float32)) * job.ranks for key, count in counts.items()}
        return {key: comm.mean(value) for key, value in means.items()}, totals

    batches = iter(task.batches(training.first_step).prefetch(1))
    compiled = tf.function(step, input_signature=[batches.element_spec])
    for _ in training.steps():
        means, counts = compiled(next(batches))
        training.record(counts, **means)
    comm.broadcast(model.non_trainable_variables)  # each rank has batch statistics of its own
    return training.finish(task.predict, model.variables, task.test)


def infer(job: Job, comm: Communicator, measure: Callable[[Any], Json], batches: Any) -> Json:
    """The speed of --infer-steps forward passes. `measure` gives means to show, with training off."""
    steps, batches = job.values["infer_steps"], iter(batches.prefetch(1))
    meter = Meter(job.examples_per_step, steps, job.values["warmup_steps"], {})
    progress = Progress("infer", steps)

    def step(batch: Any) -> Json:  # averaged, so the ranks keep in step and the rate is that of all
        return {key: comm.mean(value) for key, value in measure(batch).items()}

    compiled = tf.function(step, input_signature=[batches.element_spec], autograph=False)
    try:
        for done in range(1, steps + 1):
            started = time.perf_counter()
            means = {key: float(value) for key, value in compiled(next(batches)).items()}
            meter.add(time.perf_counter() - started, means)
            if job.rank == 0:
                progress.show(done, meter)
    finally:
        progress.close()
    return {"steps": steps, **meter.speed()}
