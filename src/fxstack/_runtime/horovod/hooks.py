"""Putting the additions in place. The last lines of horovod.tensorflow call this."""

from __future__ import annotations

import horovod.tensorflow as hvd
import tensorflow as tf

from . import broadcast, fit, gradients, optimizer, v1_optimizer


def install() -> None:
    hvd._make_allreduce_grads_fn = gradients.taking_any_gradient(hvd._make_allreduce_grads_fn)
    for name in {"allreduce", "grouped_allreduce"} & set(vars(hvd)):
        setattr(hvd, name, gradients.marking_results(getattr(hvd, name)))
    hvd._DistributedGradientTape.gradient = gradients.marking_tape(hvd._DistributedGradientTape.gradient)
    v1_optimizer.reduce_when_applying(hvd._DistributedOptimizer)
    hvd._DistributedAdasumOptimizer = v1_optimizer.refuse_adasum
    for module in (hvd, getattr(hvd, "functions", hvd), getattr(hvd, "elastic", hvd)):
        module.broadcast_variables = broadcast.broadcast_variables
    if not hasattr(tf.keras.optimizers.Optimizer, "stateless_apply"):  # else tf.keras is Keras 3
        tf.keras.Model.fit = fit.keeping_ranks_together(tf.keras.Model.fit)
    if tf.__version__.startswith("2.2."):
        scaling = tf.keras.mixed_precision.experimental.LossScaleOptimizer
        scaling.apply_gradients = optimizer.aggregating_first(scaling.apply_gradients)
