"""Putting the additions in place in Keras 3."""

from __future__ import annotations

import horovod.tensorflow as hvd
import keras
import tensorflow as tf

from .. import fit
from ..versions import tf_variable
from . import batch_norm, optimizer


def install() -> None:
    # Horovod's own code identifies variables by this method of TensorFlow's.
    keras.src.backend.Variable.ref = lambda variable: tf_variable(variable).ref()
    keras.Model.fit = fit.keeping_ranks_together(keras.Model.fit)
    scaling = keras.optimizers.LossScaleOptimizer
    scaling.apply = optimizer.reducing_first(scaling.apply)
    plain = keras.layers.BatchNormalization
    plain._moments = batch_norm.across_ranks(plain._moments)
    if tf.keras.layers.BatchNormalization is plain:
        hvd.SyncBatchNormalization = batch_norm.SyncBatchNormalization
    else:
        batch_norm.convert_on_first_use(hvd.SyncBatchNormalization)
