"""The one way in which the large samples train and are measured."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

import tensorflow as tf

from fxstack._files import Json
from fxstack._samples.job import Job
from fxstack._samples.teams import HorovodTeam, Solo, Team
from fxstack._samples.training import Training


class Task(NamedTuple):
    model: Any  # built, with all its variables
    optimizer: Any
    # From a batch, with training on: means such as "loss", and counts such as "source_words".
    measure: Callable[[Any], tuple[Json, Json]]
    batches: Callable[[int], Any]  # this rank's endless tf.data.Dataset, from that step on
    predict: Callable[[Any], Any]
    test: Any  # see Training.finish


def start(job: Job) -> Team:
    """Call before the model is built."""
    team = Solo(job) if job.ranks == 1 else HorovodTeam.start(job)
    tf.keras.utils.set_random_seed(job.values["seed"] + job.rank)  # dropout differs; weights are broadcast
    return team


def train(job: Job, team: Team, task: Task, name: str = "train") -> Json:
    """The run's figures, on rank 0."""
    model, optimizer, training = task.model, task.optimizer, Training(job, team, name)
    trained = model.trainable_variables
    optimizer.build(trained)
    variables = [*model.variables, *optimizer.variables]
    training.track(variables)
    team.broadcast(variables)

    def step(batch: Any) -> tuple[Json, Json]:
        with tf.GradientTape() as tape:
            means, counts = task.measure(batch)
        gradients = tape.gradient(means["loss"], trained)
        used = [(team.mean(g), variable) for g, variable in zip(gradients, trained) if g is not None]
        optimizer.apply_gradients(used)
        totals = {key: team.mean(tf.cast(count, tf.float32)) * job.ranks for key, count in counts.items()}
        return {key: team.mean(value) for key, value in means.items()}, totals

    batches = iter(task.batches(training.first_step).prefetch(1))
    compiled = tf.function(step, input_signature=[batches.element_spec])
    for _ in training.steps():
        means, counts = compiled(next(batches))
        training.record(counts, **means)
    team.broadcast(model.non_trainable_variables)  # each rank has batch statistics of its own
    return training.finish(task.predict, model.variables, task.test)
