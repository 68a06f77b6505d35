"""What the cases share. They run on each stack, and with either Keras."""

import contextlib
import functools
import importlib
import io
import json
import sys
import tempfile

import horovod.tensorflow as hvd
import horovod.tensorflow.keras as hvd_keras
import numpy as np
import tensorflow as tf

keras = importlib.import_module("keras") if "--keras3" in sys.argv else tf.keras
IS_KERAS3 = hasattr(keras, "ops")
IS_OLD = tf.__version__.startswith("2.2.")
legacy = keras.optimizers if IS_OLD or IS_KERAS3 else keras.optimizers.legacy
WHOLE_MODEL = "model.keras" if IS_KERAS3 else "model.h5"  # a file that holds the optimizer too
BATCH = 12  # of all ranks together


def cases_of(module, full):
    """A module's functions named test_*, and what its `generated` yields."""
    for name, case in vars(module).items():
        is_left_out = (IS_OLD and hasattr(case, "needs_new_stack")) or (hasattr(case, "is_slow") and not full)
        if name.startswith("test_") and not is_left_out and not (IS_KERAS3 and hasattr(case, "needs_keras2")):
            yield f"{module.__name__}.{name}", case
    for function, *arguments in getattr(module, "generated", lambda full: ())(full):
        yield f"{module.__name__}.{function.__name__}[{'-'.join(arguments)}]", functools.partial(function, *arguments)


def new_stack(case):
    """For what TensorFlow 2.2 or Horovod 0.19 does not have."""
    case.needs_new_stack = True
    return case


def keras2(case):
    """For what Keras 3 does not have."""
    case.needs_keras2 = True
    return case


def slow(case):
    """Only with --full."""
    case.is_slow = True
    return case


def set_policy(name):
    (keras.mixed_precision.experimental.set_policy if IS_OLD else keras.mixed_precision.set_global_policy)(name)


def with_loss_scale(optimizer):
    if IS_OLD:
        return keras.mixed_precision.experimental.LossScaleOptimizer(optimizer, "dynamic")
    return keras.mixed_precision.LossScaleOptimizer(optimizer)


def scale_of(optimizer):
    """By which Keras 3 divides the gradients that it gets. Keras 2 takes them as they are."""
    return optimizer.scale_loss(1.0) if IS_KERAS3 else 1.0


@contextlib.contextmanager
def fresh_keras():
    keras.backend.clear_session()
    try:
        yield
    finally:
        set_policy("float32")


def gathered(value):
    line = np.frombuffer(json.dumps(value).encode() + b"\n", np.uint8)
    return [json.loads(text) for text in hvd.allgather(tf.constant(line)).numpy().tobytes().splitlines()]


def assert_same_on_all_ranks(arrays):
    everyones = gathered([np.asarray(array).tobytes().hex() for array in arrays])
    assert all(each == everyones[0] for each in everyones), "the ranks differ"


@contextlib.contextmanager
def raises(*words):
    try:
        yield
    except (ValueError, RuntimeError, TypeError) as error:
        message = str(error)
    else:
        message = "Nothing was raised."
    assert all(word in message for word in words), message


@contextlib.contextmanager
def printed_errors():
    with contextlib.redirect_stderr(io.StringIO()) as stream:
        yield stream


def folder():
    return tempfile.TemporaryDirectory()


def batches(steps, first=0, mine=True):
    """Each step's batch, or this rank's share of it."""
    share = slice(hvd.rank(), None, hvd.size()) if mine else slice(None)
    for step in range(first, first + steps):
        random = np.random.RandomState(step)
        words, targets = random.randint(0, 7, (BATCH, 2)), random.uniform(-0.5, 0.5, (BATCH, 1))
        yield words[share].astype("int32"), targets[share].astype("float32")


def fit(model, steps=2, first=0, mine=True, **options):
    words, targets = map(np.concatenate, zip(*batches(steps, first, mine)))
    return model.fit(words, targets, batch_size=len(words) // steps, shuffle=False, verbose=0, **options)


def make_model(seed=0, sparse=True):
    """Its embedding has sparse gradients. Other seeds give other weights."""
    words = keras.Input((2,), dtype="int32")
    if sparse:
        vectors = keras.layers.Embedding(7, 3)(words)
    else:
        vectors = keras.layers.Lambda(lambda each: tf.one_hot(each, 7), dtype="float32", output_shape=(2, 7))(words)
    hidden = keras.layers.Dense(4, activation="tanh")(keras.layers.Flatten()(vectors))
    model = keras.Model(words, keras.layers.Activation("linear", dtype="float32")(keras.layers.Dense(1)(hidden)))
    random = np.random.RandomState(seed)
    model.set_weights([random.uniform(-0.5, 0.5, weight.shape) for weight in model.weights])
    model.weights[-1].assign([0.1 * seed])  # large errors would overflow float16 on one rank, but not in the whole
    return model


def compiled(optimizer=None, seed=0, **options):
    model = make_model(seed)
    model.compile(hvd_keras.DistributedOptimizer(optimizer or keras.optimizers.SGD(0.1)), "mse", **options)
    return model


def broadcast(**options):
    return hvd_keras.callbacks.BroadcastGlobalVariablesCallback(0, **options)


def assert_close(model, expected, tolerance=2e-5):
    assert_same_on_all_ranks(model.get_weights())
    for weight, reference in zip(model.get_weights(), expected):
        np.testing.assert_allclose(np.float64(weight), np.float64(reference), atol=tolerance, rtol=0)
