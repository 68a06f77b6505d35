"""ResNet-50 by official/r1/resnet/imagenet_main.py: an Estimator trains, and then evaluates."""

from __future__ import annotations

import os
from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json, fingerprint
from fxstack._runtime.samples.job import Input, Job
from fxstack._runtime.samples.upstream import code
from fxstack._runtime.samples.vision import folder, order, pictures

_CLASSES = 1001


def load(values: Json, deployed: Path, ranks: int) -> Input:
    code.RESNET.find()
    if not values["data"]:
        return Input(None, values["steps"], 1, {"data": "synthetic"})
    images = folder.scan(Path(values["data"]))
    if len(images.classes) > _CLASSES:
        raise BadInputError(
            f"--data has {len(images.classes)} classes, but upstream's ResNet has {_CLASSES} outputs. "
            "Give fewer, or run this sample on tf2.20."
        )
    per_epoch = order.steps_per_epoch(len(images.files), values, ranks)
    for number in order.spot_checks(len(images.files)):
        pictures.read(images.path(number))
    identity = f"{len(images.files)} images ({fingerprint(images[1:])})"
    return Input(images, values["steps"], per_epoch, {"data": identity})


def run(job: Job) -> Json:
    code.default_threads(job.values, openmp=12 if job.ranks == 1 else 11, inter=1, intra=12)
    os.environ.setdefault("HOROVOD_MPI_THREADS_DISABLE", "1")
    code.RESNET.enter()
    from fxstack._runtime.samples.upstream import estimator

    return estimator.run(job)
