"""Which samples there are, and what each can be told."""

from __future__ import annotations

from typing import NamedTuple

from fxstack._samples.parameters import DROPOUT, FOLDER, FRACTION, RATE, Parameter, one_of, whole

# What deployment runs. These two have no parameters beyond their three flags, and never write.
CHECKS = {
    "allreduce": "check a sum over all ranks",
    "fashion-mnist": "train a small CNN with Keras and Horovod, and test it",
}


class Sample(NamedTuple):
    name: str
    summary: str
    module: str  # its run(job) trains, and returns each run's figures by the run's name
    reader: str  # its load(values, deployed, ranks) checks the data without TensorFlow, and returns an Input
    parameters: tuple[Parameter, ...]
    runs: tuple[str, ...] = ("train",)
    uses_tf_config: bool = False  # its ranks meet by TF_CONFIG, not by Horovod


def _common(batch: int, rate: float, checkpoint_every: int, replicas: int = 1) -> tuple[Parameter, ...]:
    return (
        Parameter("size", one_of("full", "small"), "full", "small takes seconds"),
        Parameter("output", FOLDER, None, "write checkpoints, logs and the model here, and resume from here"),
        Parameter("data", FOLDER, None, "the data set's files, if not the deployed ones"),
        Parameter("batch", whole(replicas), batch, "examples in a step, for each rank", fixed=True),
        Parameter("rate", RATE, rate, "the learning rate", fixed=True),
        Parameter("seed", whole(0), 0, "for the first weights and the order of the data", fixed=True),
        Parameter("checkpoint_every", whole(1), checkpoint_every, "steps between checkpoints"),
        Parameter("warmup_steps", whole(0), 10, "steps after each start that are not timed"),
    )


_MNIST = (
    Parameter("dataset", one_of("fashion-mnist", "mnist"), "fashion-mnist", "what to learn", fixed=True),
    Parameter("examples", whole(1), 60000, "train on the first N images", small=5000, fixed=True),
    Parameter("min_accuracy", FRACTION, 0.0, "fail below this test accuracy"),
)

SAMPLES = {
    sample.name: sample
    for sample in (
        Sample(
            "mnist-allreduce",
            "softmax regression, with Horovod's broadcast and allreduce written out",
            module="mnist_allreduce",
            reader="idx",
            parameters=(
                *_common(batch=100, rate=0.5, checkpoint_every=200),
                *_MNIST,
                Parameter("steps", whole(1), 1000, "steps to train", small=100),
            ),
        ),
        Sample(
            "mnist-mirrored",
            "one network twice: plain, and under MirroredStrategy on two logical devices",
            module="mnist_mirrored",
            reader="idx",
            parameters=(
                *_common(batch=25, rate=0.001, checkpoint_every=2400, replicas=2),
                *_MNIST,
                Parameter("epochs", whole(1), 10, "passes over the images", small=1),
                Parameter("dropout", DROPOUT, 0.2, "the share of hidden units to drop", fixed=True),
            ),
            runs=("plain", "mirrored"),
        ),
        Sample(
            "mnist-multiworker",
            "a small CNN under MultiWorkerMirroredStrategy",
            module="mnist_multiworker",
            reader="idx",
            parameters=(
                *_common(batch=64, rate=0.001, checkpoint_every=100),
                *_MNIST,
                Parameter("steps", whole(1), 1000, "steps to train", small=60),
                Parameter("auto_shard", one_of("on", "off"), "on", "off: each worker picks its own images"),
            ),
            uses_tf_config=True,
        ),
    )
}
