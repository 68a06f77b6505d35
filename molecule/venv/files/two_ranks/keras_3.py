"""What only Keras 3 has, and both Keras in one process. The other files run with either."""

import contextlib
import importlib
import io
import subprocess
import sys

import numpy as np
import tensorflow as tf
from support import (
    assert_close,
    assert_same_on_all_ranks,
    batches,
    broadcast,
    compiled,
    fit,
    folder,
    gathered,
    hvd,
    hvd_keras,
    keras,
    make_model,
    printed_errors,
    raises,
    slow,
)


def in_a_sequence(normalization):
    return keras.Sequential([make_model(sparse=False), normalization])


def in_a_graph(normalization):
    inner = make_model(sparse=False)
    return keras.Model(inner.input, normalization(inner.output))


def in_a_list(normalization):
    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.parts = [make_model(sparse=False)]
            self.parts.append(normalization)

        def call(self, words, training=False):
            return self.parts[1](self.parts[0](words))

    return Own()


def synchronizes(place, name):
    def trained(normalization, wrap, mine):
        model = globals()[place](normalization)
        model.compile(wrap(keras.optimizers.SGD(0.1)), "mse")
        fit(model, mine=mine)
        assert len(model.trainable_weights) == 6
        return model

    whole = trained(keras.layers.BatchNormalization(momentum=0.5), lambda plain: plain, False)
    if name == "horovods":
        layer = hvd.SyncBatchNormalization(momentum=0.5)
    else:
        layer = keras.layers.BatchNormalization(momentum=0.5, synchronized=True)
    assert_close(trained(layer, hvd.DistributedOptimizer, True), whole.get_weights())
    assert abs(float(layer.moving_mean[0])) > 1e-3


def generated(full):
    for place in ("in_a_sequence", "in_a_graph", "in_a_list"):
        yield synchronizes, place, "horovods"
    yield synchronizes, "in_a_graph", "keras"


def test_statistics_are_exact_for_unequal_batches_a_mask_and_a_large_mean():
    whole = np.float32(1000 + np.random.RandomState(0).normal(size=(8, 3, 1)))
    mask = np.arange(24).reshape(8, 3) % 5 > 0
    share = slice(2, None) if hvd.rank() else slice(2)
    for masks in (False, True):
        layer = keras.layers.BatchNormalization(momentum=0.0, synchronized=True)
        layer(whole[share], training=True, mask=tf.constant(mask[share]) if masks else None)
        kept = np.float64(whole[mask] if masks else whole)
        np.testing.assert_allclose([layer.moving_mean[0], layer.moving_variance[0]], [kept.mean(), kept.var()], 1e-3)


def test_the_rate_warms_up_and_then_follows_the_schedule():
    model = compiled(keras.optimizers.SGD(0.5, momentum=0.5))
    callbacks = [
        hvd_keras.callbacks.LearningRateWarmupCallback(0.5, warmup_epochs=2, verbose=1),
        hvd_keras.callbacks.LearningRateScheduleCallback(0.5, multiplier=0.5, start_epoch=2),
    ]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        history = fit(model, epochs=4, callbacks=callbacks).history
    assert history["lr"] == [0.375, 0.5, 0.5, 0.25], history
    assert ("learning rate of 0.5" in printed.getvalue()) == (hvd.rank() == 0)


def test_groups_of_variables_whose_names_are_equal():
    whole, model = make_model(sparse=False), make_model(sparse=False)
    whole.compile(keras.optimizers.SGD(0.1), "mse")
    fit(whole, mine=False)
    groups = [model.trainable_variables[::2], model.trainable_variables[1::2]]
    model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD(0.1), groups=groups), "mse")
    fit(model)
    assert_close(model, whole.get_weights())


def test_apply_without_variables_and_local_layers():
    model, (words, targets) = make_model(), next(batches(1))
    optimizer = hvd.DistributedOptimizer(keras.optimizers.SGD(0.1))
    for weight in model.layers[-2].weights:
        optimizer.register_local_var(weight)
    optimizer.build(model.trainable_variables)
    for tape_of in (lambda tape: tape, lambda tape: hvd.PartialDistributedGradientTape(tape, local_layers=model.layers[-2])):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(words) - targets))
        optimizer.apply(tape_of(tape).gradient(loss, model.trainable_variables))
        assert_same_on_all_ranks(model.get_weights()[:-2])
        assert len(set(gathered(float(model.weights[-1][0])))) == 2


def test_the_roots_vocabulary_reaches_the_first_step():
    lookup = keras.layers.IntegerLookup(max_tokens=4, output_mode="tf_idf", pad_to_max_tokens=True)
    lookup.adapt([[5, 4], [4, hvd.rank()], [hvd.rank(), hvd.rank()], *[[6, 6]] * hvd.rank()])
    model = keras.Sequential([keras.Input((2,), dtype="int64"), lookup, keras.layers.Dense(1)])
    model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD(0.1)), "mse")
    fit(model, callbacks=[broadcast()])
    assert gathered(list(map(int, lookup.get_vocabulary()))) == [[-1, 0, 4, 5]] * 2
    assert_same_on_all_ranks([model(np.array([[0, 5], [1, 6]]))])


def test_a_setting_outside_the_config_and_a_schedule_stay():
    class Scaled(keras.optimizers.SGD):
        def __init__(self, scale, **options):
            super().__init__(**options)
            self.scale = scale

        def update_step(self, gradient, variable, learning_rate):
            super().update_step(gradient * self.scale, variable, learning_rate)

    plain = Scaled(3.0, learning_rate=keras.optimizers.schedules.PiecewiseConstantDecay([0], [0.5, 1.0]))
    for _ in range(2):  # one optimizer for two models
        weight, optimizer = keras.Variable([0.0]), hvd.DistributedOptimizer(plain)
        for _ in range(2):
            optimizer.apply([tf.constant([1.0 + 2 * hvd.rank()])], [weight])
        assert weight.numpy() == -9


def test_a_file_without_the_optimizers_state_says_so():
    model = compiled(keras.optimizers.Adam())
    fit(model)
    model.layers[1].trainable = False
    with folder() as path, printed_errors() as errors:
        model.save(f"{path}/model.keras")
        hvd_keras.load_model(f"{path}/model.keras")
    assert "starts again at step 0" in errors.getvalue()


def test_keras_own_backup_resumes_all_ranks_from_the_same_epoch():
    whole = make_model()
    whole.compile(keras.optimizers.Adam(0.02, epsilon=0.01), "mse")
    fit(whole, mine=False, epochs=3)

    def interrupt(epoch, logs):
        if epoch == 2:
            raise RuntimeError("interrupted")

    with folder() as path:
        model = compiled(keras.optimizers.Adam(0.02, epsilon=0.01))
        with raises("interrupted"):
            stop = keras.callbacks.LambdaCallback(on_epoch_begin=interrupt)
            fit(model, epochs=3, callbacks=[keras.callbacks.BackupAndRestore(path), stop])
        model = compiled(keras.optimizers.Adam(0.02, epsilon=0.01), seed=5)
        assert fit(model, epochs=3, callbacks=[keras.callbacks.BackupAndRestore(path), broadcast()]).epoch == [2]
    assert_close(model, whole.get_weights())


def test_keras_2_trains_in_the_same_process_where_it_is_tf_keras():
    if hasattr(tf.keras, "ops"):
        with raises("TF_USE_LEGACY_KERAS=1"):
            hvd_keras.DistributedOptimizer(importlib.import_module("tensorflow.python.keras.optimizer_v2.adam").Adam())
        return
    layers = [tf.keras.layers.Dense(2), hvd.SyncBatchNormalization(), tf.keras.layers.Dense(1)]
    model = tf.keras.Sequential(layers)
    model.compile(hvd_keras.DistributedOptimizer(tf.keras.optimizers.SGD()), "mse")
    fit(model, callbacks=[broadcast(), hvd_keras.callbacks.LearningRateWarmupCallback(0.01)])
    assert_same_on_all_ranks(model.get_weights())


@slow
def test_a_saved_model_loads_without_horovod():
    inputs = keras.Input((2,))
    model = keras.Model(inputs, hvd.SyncBatchNormalization()(keras.layers.Dense(1)(inputs)))
    model.compile(hvd.DistributedOptimizer(keras.optimizers.AdamW()), "mse")
    fit(model)
    code = "import keras, sys; m = keras.models.load_model(sys.argv[1]); print(int(m.optimizer.iterations), 'horovod' in sys.modules)"
    with folder() as path:
        model.save(f"{path}/model.keras")
        assert subprocess.check_output([sys.executable, "-c", code, f"{path}/model.keras"]) == b"2 False\n"
