"""The Model Garden's ResNet-50 (v1.5): training, then inference."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from fxstack._core.files import Json
from fxstack._runtime.samples import garden, large
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.vision.feed import Feed

_SYNTHETIC_CLASSES = 1001  # ImageNet's, and one for the background
_MEANS, _DEVIATIONS = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)  # of ImageNet's colours
_WEIGHT_DECAY = 1e-4


def run(job: Job) -> Json:
    garden.load()
    comm = large.start(job)
    folder, side = job.input.content, job.values["image_size"]
    model = _model(side, len(folder.classes) if folder else _SYNTHETIC_CLASSES)

    def logits_of(images: Any, training: bool = False) -> Any:
        return model((tf.cast(images, tf.float32) - _MEANS) / _DEVIATIONS, training=training)

    def measure(batch: Any) -> tuple[Json, Json]:
        images, labels = batch
        logits = logits_of(images, training=True)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        return {"loss": loss, "accuracy": _accuracy(logits, labels)}, {}

    def examine(batch: Any) -> Json:
        images, labels = batch
        return {"accuracy": _accuracy(logits_of(images), labels)}

    # Decay by the optimizer keeps its large, nearly constant term out of the loss that is shown. Momentum
    # does not multiply it there, hence the factor.
    optimizer = tf_keras.optimizers.SGD(job.values["rate"], momentum=0.9, weight_decay=10 * _WEIGHT_DECAY)
    optimizer.exclude_from_weight_decay(var_names=["gamma", "beta"])
    unscored = large.UnscoredExample(_noise(job, 1)[0], {"data": "folder" if folder else "synthetic"})
    with Feed() as feed:
        task = large.Task(
            model, optimizer, measure, lambda step: _batches(job, feed, step), logits_of, unscored
        )
        trained = large.train(job, comm, task)
        inferred = large.infer(job, comm, examine, _batches(job, feed, 0, augment=False))
    return comm.result({"train": trained, "infer": inferred})


def _model(side: int, classes: int) -> Any:
    from official.vision.modeling import backbones, classification_model

    inputs = tf_keras.layers.InputSpec(shape=[None, side, side, 3])
    backbone = backbones.ResNet(50, inputs, norm_momentum=0.9, norm_epsilon=1e-5)
    return classification_model.ClassificationModel(backbone, classes, inputs)


def _accuracy(logits: Any, labels: Any) -> Any:
    return tf.reduce_mean(
        tf.cast(tf.equal(tf.argmax(logits, axis=1, output_type=tf.int32), labels), tf.float32)
    )


def _noise(job: Job, count: int) -> tuple[Any, Any]:
    chance, side = np.random.default_rng([job.values["seed"], job.rank]), job.values["image_size"]
    images = chance.normal(127, 60, (count, side, side, 3)).clip(0, 255).astype(np.uint8)
    return images, chance.integers(_SYNTHETIC_CLASSES, size=count, dtype=np.int32)


def _batches(job: Job, feed: Feed, first_step: int, augment: bool = True) -> Any:
    folder, batch, side = job.input.content, job.values["batch"], job.values["image_size"]
    if not folder:  # as the vendor's: one batch over and over, so that reading costs nothing
        return tf.data.Dataset.from_tensors(_noise(job, batch)).repeat()
    shape = (batch, side, side, 3)
    batches = folder.batches(job.values, job.rank, job.ranks, first_step, augment)
    arrays = ((np.frombuffer(pixels, np.uint8).reshape(shape), labels) for pixels, labels in batches)
    return feed.dataset(arrays, (tf.TensorSpec(shape, tf.uint8), tf.TensorSpec([batch], tf.int32)))
