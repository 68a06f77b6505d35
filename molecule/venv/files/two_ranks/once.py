"""Each gradient is reduced exactly once. Rank r has the gradient 1 + 2r, so two ranks have the mean 2."""

from unittest import mock

import numpy as np
import tensorflow as tf
from fxstack._runtime.samples import fashion_mnist
from support import (
    slow,
    IS_OLD,
    assert_close,
    batches,
    broadcast,
    compiled,
    fit,
    hvd,
    hvd_keras,
    keras,
    keras2,
    legacy,
    make_model,
    new_stack,
    raises,
    scale_of,
    set_policy,
    with_loss_scale,
)


def counting():
    """A compression that counts the reductions that run."""
    count = tf.Variable(0)

    class Counting(hvd.Compression.none):
        @staticmethod
        def compress(tensor):
            with tf.control_dependencies([count.assign_add(1)]):
                return tf.identity(tensor), None

    return Counting, count


def gradients(weights, tape_of=lambda tape: tape, factor=1.0):
    with tf.GradientTape() as tape:
        loss = tf.add_n([tf.reduce_sum(each) for each in tf.nest.flatten(weights)]) * (factor * (1 + 2 * hvd.rank()))
    return tape_of(tape).gradient(loss, weights)


def reduces_once(family, way, mode):
    compression, count = counting()
    plain = {"current": keras.optimizers, "legacy": legacy}.get(family)
    plain = plain.SGD(1.0) if plain else tf.compat.v1.train.GradientDescentOptimizer(1.0)
    optimizer = hvd.DistributedOptimizer(plain, compression=compression, op=hvd.Sum)
    weight = tf.Variable([0.0])

    def distributed(tape):
        return hvd.DistributedGradientTape(tape, compression=compression, op=hvd.Sum)

    ways = {
        "plain_tape": lambda: gradients([weight]),
        "distributed_tape": lambda: gradients([weight], distributed),
        "changed_after_tape": lambda: [tf.minimum(gradients([weight], distributed)[0], 99.0)],
        "allreduce": lambda: [hvd.allreduce(gradients([weight])[0], compression=compression, op=hvd.Sum)],
    }

    def step():
        optimizer.apply_gradients(zip(ways[way](), [weight]))

    step = tf.function(step) if mode == "graph" else step
    step()
    step()
    assert (weight.numpy().tolist(), count.numpy()) == ([-8.0], 2), (weight, count)


def generated(full):
    for family in ("current", "legacy", "v1"):
        for way in ("plain_tape", "distributed_tape", "changed_after_tape", "allreduce"):
            for mode in ("eager", "graph") if full or family == "current" else ("eager",):
                yield reduces_once, family, way, mode


def test_fit_reduces_each_gradient_once_with_and_without_a_loss_scale():
    for policy in ("float32", "mixed_float16"):
        set_policy(policy)
        compression, count = counting()
        model = make_model(sparse=False)
        model.compile(hvd_keras.DistributedOptimizer(keras.optimizers.SGD(), compression=compression), "mse")
        fit(model, 3)
        assert count.numpy() == 3 * len(model.trainable_variables), count


def test_a_local_gradient_is_reduced_though_a_distributed_tape_saw_its_variable():
    weight, optimizer = tf.Variable([0.0]), hvd.DistributedOptimizer(keras.optimizers.SGD(1.0))
    gradients([weight], hvd.DistributedGradientTape)
    optimizer.apply_gradients(zip(gradients([weight]), [weight]))
    assert weight.numpy() == [-2]


def test_a_tape_and_an_optimizer_in_separate_functions_sum_once():
    weight, optimizer = tf.Variable([0.0]), hvd.DistributedOptimizer(keras.optimizers.SGD(1.0), op=hvd.Sum)
    compute = tf.function(lambda: gradients([weight], lambda t: hvd.DistributedGradientTape(t, op=hvd.Sum)))
    for _ in range(2):
        optimizer.apply_gradients(zip(compute(), [weight]))
    assert weight.numpy() == [-8]


def test_a_tape_takes_one_source_or_a_dictionary():
    weight = tf.Variable([0.0, 0.0])
    assert gradients(weight, hvd.DistributedGradientTape).numpy().tolist() == [2, 2]
    assert gradients({"w": weight}, hvd.DistributedGradientTape)["w"].numpy().tolist() == [2, 2]


def test_bfloat16_gradients_are_averaged():
    weight = tf.Variable([0.0], dtype=tf.bfloat16)
    with tf.GradientTape() as tape:
        loss = tf.cast(weight, tf.float32) * (1 + 2 * hvd.rank())
    (gradient,) = hvd.DistributedGradientTape(tape).gradient(loss, [weight])
    assert (gradient.dtype, float(tf.cast(gradient[0], tf.float32))) == (tf.bfloat16, 2)


def test_an_overflow_on_one_rank_skips_the_step_on_all():
    outside = with_loss_scale(hvd.DistributedOptimizer(keras.optimizers.SGD(1.0)))
    for optimizer in (outside, hvd.DistributedOptimizer(with_loss_scale(legacy.SGD(1.0)))):
        weight = tf.Variable([0.0])
        for factor in (np.inf if hvd.rank() else 1.0, 1.0):
            optimizer.apply_gradients(zip(gradients([weight], factor=factor * scale_of(optimizer)), [weight]))
        assert weight.numpy() == [-2]


def test_an_optimizer_that_clips_by_itself_clips_the_average():
    class Clipping(legacy.SGD):
        def apply_gradients(self, grads_and_vars, **options):
            return super().apply_gradients([(tf.minimum(g, 2.5), v) for g, v in grads_and_vars], **options)

    weight = tf.Variable([0.0])
    hvd.DistributedOptimizer(Clipping(1.0)).apply_gradients(zip(gradients([weight]), [weight]))
    assert weight.numpy() == [-2]


def test_adasum_is_refused_where_it_would_reduce_nothing():
    with raises("DistributedGradientTape"):
        hvd.DistributedOptimizer(tf.compat.v1.train.GradientDescentOptimizer(1.0), op=hvd.Adasum)


@keras2
def test_a_session_reduces_once():
    for own_gradients in (False, True):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            compression, count = counting()
            weight = tf.Variable([0.0])
            optimizer = hvd.DistributedOptimizer(legacy.SGD(1.0), compression=compression, op=hvd.Sum)
            loss = tf.reduce_sum(weight) * (1 + 2 * hvd.rank())
            found = (tf.gradients if own_gradients else optimizer.get_gradients)(loss, [weight])
            step = optimizer.apply_gradients(zip(found, [weight]))
            session.run(tf.compat.v1.global_variables_initializer())
            session.run(step)
            assert session.run([weight[0], count]) == [-4, 1]


@new_stack
def test_local_variables_keep_their_own_gradients():
    def partial(tape):
        tape = hvd.DistributedGradientTape(tape)
        tape.register_local_source(own)
        return tape

    for declared_to in ("optimizer", "tape", "both"):
        shared, own = weights = [tf.Variable([0.0]), tf.Variable([0.0])]
        optimizer = hvd.DistributedOptimizer(keras.optimizers.SGD(1.0))
        if declared_to != "tape":
            optimizer.register_local_var(own)
        found = gradients(weights) if declared_to == "optimizer" else gradients(weights, partial)
        optimizer.apply_gradients(zip([each * 1 for each in found], weights))
        assert (shared.numpy(), own.numpy()) == (-2, -(1 + 2 * hvd.rank()) / 2), declared_to


@new_stack
def test_passes_add_up_in_a_hand_written_loop():
    for family, tape_of in ((keras.optimizers, lambda tape: tape), (legacy, hvd.DistributedGradientTape)):
        optimizer = hvd.DistributedOptimizer(family.SGD(1.0), backward_passes_per_step=2)
        weights, seen = [tf.Variable([0.0]), tf.Variable([0.0])], []
        for factor in (1.0, 2.0, 3.0, 4.0):
            optimizer.apply_gradients(zip([*gradients(weights[:1], tape_of, factor), None], weights))
            seen.append(float(weights[0][0]))
        assert (seen, int(optimizer.iterations)) == ([0, -6, -6, -20], 4), seen


@new_stack
@slow
def test_two_passes_in_fit_equal_one_step_on_both_batches():
    for policy, family, tolerance in (("float32", legacy, 2e-5), ("mixed_float16", keras.optimizers, 2e-3)):
        set_policy(policy)
        whole, model = make_model(), make_model()
        whole.compile(family.SGD(0.5, momentum=0.9), "mse")
        for first in (0, 2):
            whole.train_on_batch(*map(np.concatenate, zip(*batches(2, first, mine=False))))
        options = {"backward_passes_per_step": 2, "average_aggregated_gradients": True}
        model.compile(hvd_keras.DistributedOptimizer(family.SGD(0.5, momentum=0.9), **options), "mse")
        fit(model, 4, callbacks=[broadcast()])
        assert_close(model, whole.get_weights(), tolerance)


@new_stack
@slow
def test_groups_and_several_steps_in_an_execution():
    whole, model = make_model(sparse=False), make_model(hvd.rank(), sparse=False)
    whole.compile(keras.optimizers.SGD(0.1), "mse")
    fit(whole, 4, mine=False)
    model.compile(hvd.DistributedOptimizer(keras.optimizers.SGD(0.1), groups=2), "mse", steps_per_execution=2)
    fit(model, 4, callbacks=[broadcast()])
    assert_close(model, whole.get_weights())


@new_stack
def test_jit_compile_is_named():
    with raises("jit_compile=True"):
        fit(compiled(jit_compile=True))
    weight = tf.Variable([0.0])
    with raises("jit_compile=True"):
        tf.function(lambda: gradients([weight], hvd.DistributedGradientTape), jit_compile=True)()


@new_stack
@slow
def test_synchronized_batch_normalization_equals_that_of_the_whole_batch():
    def model_with(normalization, wrap):
        model = keras.Sequential([make_model(sparse=False), normalization(momentum=0.5)])
        model.compile(wrap(keras.optimizers.SGD(0.1)), "mse")
        return model

    whole = model_with(keras.layers.BatchNormalization, lambda plain: plain)
    fit(whole, mine=False)
    model = model_with(hvd.SyncBatchNormalization, hvd.DistributedOptimizer)
    fit(model)
    assert_close(model, whole.get_weights())


@keras2
def test_fit_in_graph_mode_equals_one_process():
    passes = 1 if IS_OLD else 2

    def trained(wrap, steps, **options):
        with tf.Graph().as_default():
            model = keras.Sequential([keras.layers.Dense(1, input_shape=(2,), kernel_initializer="zeros")])
            model.compile(wrap(legacy.SGD(0.01, momentum=0.9)), "mse")
            words, targets = map(np.concatenate, zip(*batches(4, mine=bool(options))))
            model.fit(words, targets, batch_size=len(words) // steps, shuffle=False, verbose=0, **options)
            return model.get_weights()[0]

    settings = {} if IS_OLD else {"backward_passes_per_step": passes, "average_aggregated_gradients": True}
    ours = trained(lambda plain: hvd_keras.DistributedOptimizer(plain, **settings), 4, callbacks=[broadcast()])
    np.testing.assert_allclose(ours, trained(lambda plain: plain, 4 // passes), rtol=1e-4)


def test_the_sample_that_uses_fit_reduces_each_gradient_once():
    compression, count = counting()
    random, files = np.random.RandomState(0), {}
    for part in ("train", "t10k"):
        files[f"{part}-images"] = (128, 28, 28), random.bytes(128 * 28 * 28)
        files[f"{part}-labels"] = (128,), bytes(128)
    with mock.patch.object(hvd.Compression.none, "compress", compression.compress):
        fashion_mnist.run(files, steps=3, show_progress=False)
    assert count.numpy() == 3 * 8, count  # four layers with a kernel and a bias
