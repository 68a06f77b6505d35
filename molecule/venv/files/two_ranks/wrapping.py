"""Wrapping an optimizer keeps all of its state, and leaves the original alone."""

import copy
import importlib

import numpy as np
import tensorflow as tf
from support import (
    IS_KERAS3,
    IS_OLD,
    WHOLE_MODEL,
    assert_same_on_all_ranks,
    fit,
    folder,
    hvd,
    hvd_keras,
    keras,
    keras2,
    legacy,
    make_model,
    new_stack,
    scale_of,
    with_loss_scale,
)

FAMILIES = (legacy,) if IS_OLD or IS_KERAS3 else (legacy, keras.optimizers)


def step(optimizer, *weights, gradient=1.0):
    optimizer.apply_gradients([(tf.constant([gradient]) * scale_of(optimizer), weight) for weight in weights])


@new_stack
def test_exclusions_from_weight_decay_stay():
    named, listed, other = (tf.Variable([1.0], name=name) for name in ("bias", "scale", "kernel"))
    plain = keras.optimizers.AdamW(0.1, weight_decay=0.5)
    plain.exclude_from_weight_decay([listed], ["bias"])
    step(hvd.DistributedOptimizer(plain), named, listed, other, gradient=0.0)
    np.testing.assert_allclose([named[0], listed[0], other[0]], [1, 1, 0.95])


def test_slots_and_the_step_count_stay_and_are_the_wrappers_own():
    for family in FAMILIES:
        for outside in (lambda plain: plain, with_loss_scale):
            weight, plain = tf.Variable([0.0]), outside(family.SGD(1.0, momentum=0.5))
            step(plain, weight)
            wrapped = hvd_keras.DistributedOptimizer(plain)
            step(wrapped, weight)
            assert (weight.numpy(), int(wrapped.iterations), int(plain.iterations)) == (-2.5, 2, 1)
            wrapped.learning_rate = 0.25
            assert float(plain.learning_rate) == 1
            slots = [each for each in (plain.variables if IS_KERAS3 else plain.variables()) if each.shape.rank]
            assert [float(each[0]) for each in slots] == [-1]


def test_a_checkpoint_that_waits_for_the_slots_still_restores_them_and_the_wrapper_saves_its_own():
    for family in FAMILIES:
        weight, optimizer = tf.Variable([0.0]), family.SGD(1.0, momentum=0.5)
        step(optimizer, weight)
        for expected in (-2.5, -4.25):
            with folder() as path:
                saved = tf.train.Checkpoint(weight=weight, optimizer=optimizer).save(f"{path}/checkpoint")
                weight, plain = tf.Variable([0.0]), family.SGD(1.0, momentum=0.5)
                tf.train.Checkpoint(weight=weight, optimizer=plain).restore(saved).expect_partial()
                optimizer = hvd.DistributedOptimizer(plain)
                step(optimizer, weight)
            assert weight.numpy() == expected, (family, weight)


@keras2
def test_a_rate_that_the_program_sets_and_a_setting_outside_the_config_stay():
    class Scaled(legacy.SGD):
        def __init__(self, scale, **options):
            super().__init__(**options)
            self.scale = scale

        def _resource_apply_dense(self, grad, var, apply_state=None):
            return super()._resource_apply_dense(grad * self.scale, var, apply_state)

    rate, weight = tf.Variable(1.0, trainable=False), tf.Variable([0.0])
    optimizer = hvd.DistributedOptimizer(Scaled(3.0, learning_rate=rate))
    rate.assign(0.5)
    step(optimizer, weight)
    assert weight.numpy() == -1.5


def test_wrapping_twice_sums_once():
    weight, optimizer = tf.Variable([0.0]), keras.optimizers.SGD(1.0)
    step(hvd.DistributedOptimizer(hvd.DistributedOptimizer(optimizer, op=hvd.Sum), op=hvd.Sum), weight)
    assert weight.numpy() == -2


def test_horovod_keras_serves_tf_keras():
    other = importlib.import_module("horovod.keras")
    model = make_model(hvd.rank())
    model.compile(other.DistributedOptimizer(keras.optimizers.SGD(momentum=0.5)), "mse")
    callbacks = [other.callbacks.BroadcastGlobalVariablesCallback(0), other.callbacks.MetricAverageCallback()]
    fit(model, callbacks=[*callbacks, other.callbacks.LearningRateWarmupCallback(initial_lr=0.1)])
    assert_same_on_all_ranks(model.get_weights())
    with folder() as path:
        model.save(f"{path}/{WHOLE_MODEL}")
        assert int(other.load_model(f"{path}/{WHOLE_MODEL}").optimizer.iterations) == 2


@new_stack
@keras2
def test_a_deep_copy_is_distributed_too():
    weight = tf.Variable([0.0])
    step(copy.deepcopy(hvd.DistributedOptimizer(legacy.SGD(1.0))), weight, gradient=1.0 + 2 * hvd.rank())
    assert weight.numpy() == -2
