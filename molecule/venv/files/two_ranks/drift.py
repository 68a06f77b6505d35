"""fit stops when the shared weights differ, and only then."""

import os
from unittest import mock

import numpy as np
import tensorflow as tf
from support import (
    assert_same_on_all_ranks,
    broadcast,
    compiled,
    fit,
    gathered,
    hvd,
    hvd_keras,
    keras,
    legacy,
    make_model,
    new_stack,
    raises,
)


def on_last_rank(**hooks):
    return [keras.callbacks.LambdaCallback(**hooks)] * (hvd.rank() == hvd.size() - 1)


def with_own_step(tape_of, optimizer, apply=None):
    class Own(keras.Model):
        def train_step(self, batch):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.square(self(batch[0]) - batch[1]))
            gradients = tape_of(tape).gradient(loss, self.trainable_variables)
            (apply or self.optimizer).apply_gradients(zip(gradients, self.trainable_variables))
            return {"loss": loss}

    plain = make_model()
    model = Own(plain.inputs, plain.outputs)
    model.compile(optimizer)
    return model


def test_a_missing_broadcast_stops_fit_before_its_first_step():
    model = compiled(seed=hvd.rank())
    with raises("before the first step", "embedding/embeddings:0 on rank 1", "BroadcastGlobalVariablesCallback"):
        fit(model)
    assert int(model.optimizer.iterations) == 0


def test_weights_that_a_callback_changes_are_found_before_a_checkpoint_has_them():
    model, saved = compiled(), []
    change = on_last_rank(on_epoch_begin=lambda epoch, logs: model.weights[-1].assign_add([1e-3 * epoch]))
    save = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: saved.append(epoch))
    with raises("dense_1/bias:0 on rank 1", "A callback"):
        fit(model, epochs=3, callbacks=[save, *change])
    assert saved == [0]
    with raises("A callback"):
        fit(model, callbacks=[broadcast(), *on_last_rank(on_train_end=lambda logs: model.weights[-1].assign([np.nan]))])


def test_unequal_learning_rates_are_named():
    with raises("after step 1 ", "learning rates differ (0.25, 0.5)"):
        fit(compiled(keras.optimizers.SGD(0.25 * (1 + hvd.rank()))), 50)


def test_a_train_step_that_does_not_average_is_named():
    with raises("train_step", "hvd.DistributedOptimizer"):
        fit(with_own_step(lambda tape: tape, "sgd", apply=legacy.SGD(0.1)), callbacks=[broadcast()])


def test_a_distributed_tape_alone_makes_fit_data_parallel():
    model = with_own_step(hvd.DistributedGradientTape, keras.optimizers.SGD(0.1))
    assert_same_on_all_ranks([fit(model).history["loss"]])
    model.weights[-1].assign([hvd.rank()])
    with raises("dense_1/bias:0 on rank 1"):
        fit(model)


def test_a_difference_of_rounding_is_evened_out():
    model = compiled()
    nudge = on_last_rank(on_epoch_end=lambda *_: model.weights[0].assign(np.nextafter(model.weights[0].numpy(), 9, dtype="f")))
    fit(model, epochs=2, callbacks=nudge)
    assert_same_on_all_ranks(model.get_weights())


def test_batch_statistics_may_differ():
    model = keras.Sequential([make_model(), keras.layers.BatchNormalization()])
    model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD()), "mse")
    fit(model, epochs=2)
    assert len(set(gathered(float(model.layers[1].moving_mean[0])))) == 2


def test_a_local_variable_is_neither_broadcast_nor_compared_and_may_have_its_own_shape():
    model = keras.Sequential([make_model(hvd.rank()), keras.layers.Dense(1 + hvd.rank())])
    model.compile(hvd_keras.DistributedOptimizer(keras.optimizers.Adam()), "mse")
    for weight in model.layers[1].weights:
        model.optimizer.register_local_var(weight)
    fit(model, epochs=2, callbacks=[broadcast()])
    assert_same_on_all_ranks(model.layers[0].get_weights())


@new_stack
def test_a_variable_that_is_local_to_the_broadcast_is_not_compared():
    model = compiled(seed=hvd.rank())
    fit(model, callbacks=[broadcast(local_variables=model.weights[-1:])])
    assert len(set(gathered(float(model.weights[-1][0])))) == 2


def test_ranks_that_are_declared_independent_are_left_alone():
    model = make_model()
    model.compile(keras.optimizers.SGD(0.1), "mse")
    with mock.patch.dict(os.environ, HOROVOD_INDEPENDENT_RANKS="1"):
        fit(model, callbacks=[broadcast()])
    assert len(set(gathered(float(model.weights[-1][0])))) == 2
