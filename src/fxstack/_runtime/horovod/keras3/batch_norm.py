"""Batch normalization by the statistics of all ranks' batches together."""

from __future__ import annotations

import functools
from typing import Any, Callable

import horovod.tensorflow as hvd
import keras
import tensorflow as tf
from keras.src.utils.tracking import Tracker

from .. import ranks
from ..gradients import refuse_xla
from .saving import save_as


class SyncBatchNormalization(keras.layers.BatchNormalization):  # type: ignore[misc]
    def __init__(self, fused: bool = False, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "synchronized": True})


save_as(SyncBatchNormalization, keras.layers.BatchNormalization)


def across_ranks(moments: Callable[..., Any]) -> Callable[..., Any]:
    """Keras's own `synchronized=True` knows only of tf.distribute."""

    @functools.wraps(moments)
    def together(layer: Any, inputs: Any, mask: Any) -> Any:
        if not layer.synchronized or not ranks.is_started() or not ranks.Ranks().may_be_several:
            return moments(layer, inputs, mask)
        refuse_xla()
        axes = layer._reduction_axes
        if mask is None:
            own = tf.nn.moments(inputs, axes)
            count = tf.reduce_prod(tf.gather(tf.shape(inputs, tf.int64), axes))
        else:
            own, count = moments(layer, inputs, mask), tf.math.count_nonzero(mask)
        # In float64, since the variance is a difference of squares. Batches may differ in size.
        mean, variance = (tf.cast(tf.reshape(each, [-1]), tf.float64) for each in own)
        terms = tf.stack([tf.ones_like(mean), mean, variance + tf.square(mean)])
        sums = hvd.mpi_ops._allreduce(tf.cast(count, tf.float64) * terms, op=hvd.Sum)
        mean, square = (tf.math.divide_no_nan(sums[row], sums[0]) for row in (1, 2))
        return tf.cast(mean, inputs.dtype), tf.cast(tf.maximum(square - tf.square(mean), 0), inputs.dtype)

    return together


def convert_on_first_use(keras2_class: Any) -> None:
    """Where tf.keras is Keras 2, hvd.SyncBatchNormalization() cannot know which Keras it is for.

    It becomes a layer of Keras 3 when a model of Keras 3 takes it, or when it is called on such a tensor.
    """
    initialize, call, add, track = (
        keras2_class.__init__,
        keras2_class.__call__,
        keras.Sequential.add,
        Tracker.track,
    )

    def converted(value: Any) -> Any:
        if type(value) is keras2_class:
            layer = SyncBatchNormalization(**value._horovod_arguments())
            object.__setattr__(value, "__class__", SyncBatchNormalization)
            object.__setattr__(value, "__dict__", vars(layer))
        return value

    @functools.wraps(initialize)
    def remembering(layer: Any, *args: Any, **kwargs: Any) -> None:
        initialize(layer, *args, **kwargs)
        vars(layer)["_horovod_arguments"] = lambda: kwargs  # a function, which Keras 2 does not track

    def calling(layer: Any, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(inputs, keras.KerasTensor):
            return converted(layer)(inputs, *args, **kwargs)
        return call(layer, inputs, *args, **kwargs)

    keras2_class.__init__, keras2_class.__call__ = remembering, calling
    keras.Sequential.add = lambda model, layer, *args, **kwargs: add(model, converted(layer), *args, **kwargs)
    Tracker.track = lambda tracker, value: track(tracker, converted(value))
