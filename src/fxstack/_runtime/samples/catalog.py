"""Which samples there are, and what each can be told."""

from __future__ import annotations

from fxstack._runtime.samples import text, vision
from fxstack._runtime.samples.parameters import DROPOUT, FRACTION, Parameter, one_of, whole
from fxstack._runtime.samples.sample import Sample, common

# What deployment runs. These two have no parameters beyond their three flags, and never write.
CHECKS = {
    "allreduce": "check a sum over all ranks",
    "fashion-mnist": "train a small CNN with Keras and Horovod, and test it",
}

# What takes too long to be a part of a sample's run.
PREPARATIONS = {"maskrcnn-data": "convert COCO to the records that maskrcnn reads"}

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
                *common(batch=100, rate=0.5, checkpoint_every=200),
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
                *common(batch=25, rate=0.001, checkpoint_every=2400, replicas=2),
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
                *common(batch=64, rate=0.001, checkpoint_every=100),
                *_MNIST,
                Parameter("steps", whole(1), 1000, "steps to train", small=60),
                Parameter("auto_shard", one_of("on", "off"), "on", "off: each worker picks its own images"),
            ),
            uses_tf_config=True,
        ),
        *vision.SAMPLES,
        *text.SAMPLES,
    )
}
