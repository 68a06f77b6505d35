"""Which of MNIST's or Fashion-MNIST's images each step and each rank gets."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np
import tensorflow as tf

from fxstack._core.files import Json
from fxstack._runtime.samples.job import Job


class Images:
    """Images are 28 x 28 bytes, and labels 0 to 9.

    All ranks shuffle alike, so the step's number alone says which images it takes. That keeps the ranks'
    shares apart, and lets a resumed job go on with the very batch that was next.
    """

    def __init__(self, job: Job, first_step: int) -> None:
        self._job, self._first_step = job, first_step
        self._arrays = {
            name: np.frombuffer(content, np.uint8).reshape(shape)
            for name, (shape, content) in job.input.content.items()
        }
        self.example = self._arrays["t10k-images"][:100]

    def whole(self, batch: int) -> Any:
        """An endless tf.data.Dataset of what all ranks together train on, in batches of images and labels."""
        return self._batches(slice(None), batch)

    def share(self, batch: int) -> Any:
        """The same with only this rank's part of each step."""
        return self._batches(slice(self._job.rank, self._job.rank + 1), batch)

    def score(self, predict: Callable[[Any], Any]) -> Json:
        answers = [np.argmax(predict(images), axis=1) for images in np.split(self._arrays["t10k-images"], 20)]
        return {"test_accuracy": float(np.mean(np.concatenate(answers) == self._arrays["t10k-labels"]))}

    def _batches(self, ranks: slice, batch: int) -> Any:
        job, steps = self._job, self._job.input.steps_per_epoch
        examples, seed = job.values["examples"], tf.constant(job.values["seed"], tf.int64)
        images = tf.constant(self._arrays["train-images"][:examples])
        labels = tf.constant(self._arrays["train-labels"][:examples].astype(np.int32))

        def numbers_of(epoch: Any) -> Any:
            shuffled = tf.argsort(tf.random.stateless_uniform([examples], [seed, epoch]), stable=True)
            table = tf.reshape(shuffled[: steps * job.examples_per_step], [steps, job.ranks, -1])
            return tf.data.Dataset.from_tensor_slices(tf.reshape(table[:, ranks], [steps, -1]))

        epoch, step = divmod(self._first_step, steps)
        numbers = tf.data.Dataset.range(epoch, 1 << 40).flat_map(numbers_of).skip(step).unbatch().repeat()
        batches = numbers.batch(batch, drop_remainder=True)
        return batches.map(lambda chosen: (tf.gather(images, chosen), tf.gather(labels, chosen)))


def scaled(images: Any) -> Any:
    """Bytes as numbers from 0 to 1."""
    return tf.cast(images, tf.float32) / 255


def totals(labels: Any, logits: Any) -> tuple[Any, Any]:
    """The cross-entropy summed over a batch, and how many of its answers are right."""
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    right = tf.equal(tf.argmax(logits, axis=1, output_type=tf.int32), labels)
    return tf.reduce_sum(losses), tf.reduce_sum(tf.cast(right, tf.float32))
