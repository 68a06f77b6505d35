"""Every kind of variable is broadcast, and before the first step."""

import numpy as np
import tensorflow as tf
from support import (
    slow,
    IS_OLD,
    assert_close,
    assert_same_on_all_ranks,
    broadcast,
    compiled,
    fit,
    hvd,
    hvd_keras,
    keras,
    make_model,
    new_stack,
)

TYPES = ["bool", "int8", "int64", "float16", "bfloat16", "float64", "complex64", "complex128"]
TYPES += [] if IS_OLD else ["uint32", "uint64"]  # TensorFlow 2.2 cannot assign to those


def values_of(rank):
    numbers = [tf.cast([[rank, 1], [1, 3 * rank]], name) for name in TYPES]
    return [*numbers, tf.constant(["é" * (rank + 1), ""]), tf.constant(b"\xff" * rank), tf.ones([3 - rank])]


def test_every_type_of_variable_from_either_root():
    for root, wrap in ((0, tf.function), (1, lambda function: function)):
        *sized, growing = values_of(hvd.rank())
        variables = [*map(tf.Variable, sized), tf.Variable(growing, shape=[None])]

        def send(variables=variables, root=root):
            hvd.broadcast_variables(variables, root)

        wrap(send)()
        for variable, value in zip(variables, values_of(root)):
            assert np.array_equal(variable.numpy(), value.numpy()), variable


def test_variables_may_have_other_names_on_each_rank():
    variable = tf.Variable(float(hvd.rank() + 1), name=f"dense_{hvd.rank()}")
    hvd.broadcast_variables([variable], 0)
    assert variable.numpy() == 1


@new_stack
def test_in_place():
    variables = [tf.Variable([hvd.rank() + 1], dtype=name) for name in ("float32", "uint32")]
    hvd.broadcast_variables(variables, 0, inplace=True)
    assert [int(variable[0]) for variable in variables] == [1, 1]


@new_stack
def test_vocabularies_statistics_and_random_states_reach_the_first_step():
    class Noise(keras.layers.Layer):
        def call(self, inputs):
            return inputs

    def model_of(rank):
        lookup, normalization = keras.layers.IntegerLookup(), keras.layers.Normalization()
        lookup.adapt([5, 4, 4] + [rank] * 3 + [6] * rank)
        normalization.adapt(np.array([[0.0, 1.0], [2.0 + rank, 5.0]]))
        noise = Noise()
        noise.generator = tf.random.Generator.from_seed(rank)
        noise.counts = noise.add_weight(
            name="counts", shape=[2], dtype="uint32", initializer=lambda *_, **__: tf.constant([rank, 1], tf.uint32), trainable=False
        )
        dense = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(0.1 + rank))
        return keras.Sequential([keras.Input((2,), dtype="int64"), lookup, normalization, noise, dense])

    whole, model = model_of(0), model_of(hvd.rank())
    whole.compile(keras.optimizers.SGD(0.1), "mse")
    fit(whole, mine=False)
    model.compile(hvd_keras.DistributedOptimizer(keras.optimizers.SGD(0.1)), "mse")
    fit(model, callbacks=[broadcast()])
    assert model.layers[0].get_vocabulary() == whole.layers[0].get_vocabulary()
    assert_close(model, whole.get_weights())


def test_a_model_that_its_first_batch_builds_starts_from_the_roots_weights():
    class Late(keras.Model):
        def __init__(self, value):
            super().__init__()
            self.dense = keras.layers.Dense(1, kernel_initializer=keras.initializers.Constant(value))

        def call(self, words):
            return self.dense(tf.cast(words, tf.float32))

    whole = Late(0.1)
    whole.compile(keras.optimizers.SGD(0.01, momentum=0.9), "mse")
    fit(whole, mine=False)
    for eagerly in (False, True):
        model = Late(0.1 + hvd.rank())
        model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD(0.01, momentum=0.9)), "mse", run_eagerly=eagerly)
        fit(model, callbacks=[broadcast()])
        assert_close(model, whole.get_weights())


def test_the_roots_learning_rate_goes_along_and_the_callback_serves_a_second_model():
    callback = broadcast()
    for _ in range(2):
        model = compiled(keras.optimizers.SGD(0.25 + hvd.rank()), seed=hvd.rank())
        fit(model, callbacks=[callback])
        assert float(model.optimizer.learning_rate) == 0.25
        assert_same_on_all_ranks(model.get_weights())


def test_an_eager_fit_gets_the_state_of_an_optimizer_that_only_the_root_has_built():
    model, plain = make_model(), keras.optimizers.Adam()
    if hvd.rank() == 0:
        plain.apply_gradients([(tf.ones_like(weight), weight) for weight in model.trainable_variables])
    model.compile(hvd.DistributedOptimizer(plain), "mse", run_eagerly=True)
    fit(model, callbacks=[broadcast()])
    assert int(model.optimizer.iterations) == 3
    assert_same_on_all_ranks(model.get_weights())


@slow
def test_a_recurrent_model_with_dropout_fits_twice():
    layers = [keras.layers.Embedding(7, 3), keras.layers.GRU(2, dropout=0.5), keras.layers.Dense(1)]
    model = keras.Sequential(layers)
    model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD()), "mse")
    for _ in range(2):
        fit(model, callbacks=[broadcast()])
    assert_same_on_all_ranks(model.get_weights())
