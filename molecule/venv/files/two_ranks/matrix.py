"""The ranks, each with its share of every batch, equal one process with the whole batch."""

import functools
import itertools

import numpy as np
import tensorflow as tf
from support import (
    IS_KERAS3,
    IS_OLD,
    assert_close,
    batches,
    broadcast,
    fit,
    folder,
    hvd,
    hvd_keras,
    keras,
    legacy,
    make_model,
    printed_errors,
    scale_of,
    set_policy,
    with_loss_scale,
)


def adamw():
    optimizer = keras.optimizers.AdamW(0.02, weight_decay=2.0, epsilon=0.01)
    optimizer.exclude_from_weight_decay(var_names=["bias"])
    return optimizer


# A large epsilon keeps rounding errors small, and makes the result depend on the gradients' scale.
OPTIMIZERS = {
    "legacy_sgd": lambda: legacy.SGD(0.1, momentum=0.9),
    "legacy_adam": lambda: legacy.Adam(0.02, epsilon=0.01),
    "legacy_clipped": lambda: legacy.RMSprop(0.02, epsilon=0.01, clipnorm=0.1),
}
if not IS_OLD:
    OPTIMIZERS.update(
        sgd=lambda: keras.optimizers.SGD(keras.optimizers.schedules.CosineDecay(0.2, 5), momentum=0.9),
        adam=lambda: keras.optimizers.Adam(0.02, epsilon=0.01),
        adamw=adamw,
        clipped=lambda: keras.optimizers.SGD(0.5, momentum=0.5, global_clipnorm=0.1),
        adafactor=lambda: keras.optimizers.Adafactor(0.05, epsilon_1=0.01),
    )
if IS_KERAS3:
    OPTIMIZERS = {name: make for name, make in OPTIMIZERS.items() if not name.startswith("legacy")}
    OPTIMIZERS.update(
        accumulating=lambda: keras.optimizers.Adam(0.04, epsilon=0.01, gradient_accumulation_steps=2),
        averaging=lambda: keras.optimizers.RMSprop(0.02, epsilon=0.01, clipnorm=0.1, use_ema=True, ema_momentum=0.5),
        lamb=lambda: keras.optimizers.Lamb(0.05, epsilon=0.01),
    )
TOLERANCES = {"float32": 2e-5, "float64": 2e-5, "mixed_float16": 2e-3, "mixed_bfloat16": 8e-3}
if IS_OLD:
    del TOLERANCES["mixed_bfloat16"]  # it has no kernels for it


def prepare(optimizer, precision, seed, wrap):
    set_policy(precision)
    # TensorFlow 2.2 cannot scale a sparse gradient.
    model = make_model(seed, sparse=not (IS_OLD and precision == "mixed_float16"))
    made = OPTIMIZERS[optimizer]()
    if precision == "mixed_float16" and optimizer.endswith("adam"):  # for the others, compile adds it outside
        made = with_loss_scale(made)
    model.compile(wrap(made), keras.losses.MeanSquaredError() if IS_KERAS3 else "mse")  # which an .h5 file can hold
    return model


@functools.lru_cache(maxsize=None)
def one_process(optimizer, precision, loop="fit"):
    model = prepare(optimizer, precision, 0, lambda plain: plain)
    start = model.get_weights()
    if loop == "fit":
        fit(model, 4, mine=False)
    elif loop == "two_fits":
        fit(model, 2, mine=False)
        fit(model, 2, first=2, mine=False)
    elif loop == "batches":
        by_batches(model, mine=False)
    else:
        by_hand(model, mine=False, graph=False, tape_of=lambda tape: tape, clip=loop == "clip")
    moved = max(np.abs(np.float64(a) - np.float64(b)).max() for a, b in zip(start, model.get_weights()))
    assert moved > 4 * TOLERANCES[precision], "training would not show"
    return model.get_weights()


def by_hand(model, graph, tape_of, clip=False, mine=True):
    optimizer, weights = model.optimizer, model.trainable_variables
    scales = hasattr(optimizer, "get_scaled_loss")

    def step(words, targets):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(words, training=True) - targets))
            loss = optimizer.get_scaled_loss(loss) if scales else loss * scale_of(optimizer)
        gradients = tape_of(tape).gradient(loss, weights)
        gradients = optimizer.get_unscaled_gradients(gradients) if scales else gradients
        gradients = tf.clip_by_global_norm(gradients, 0.2 * scale_of(optimizer))[0] if clip else gradients
        optimizer.apply_gradients(zip(gradients, weights))

    step = tf.function(step) if graph else step
    for batch in batches(4, mine=mine):
        step(*batch)


def by_minimize(model):
    for words, targets in batches(4):

        def loss(words=words, targets=targets):
            return tf.reduce_mean(tf.square(model(words, training=True) - targets))

        model.optimizer.minimize(loss, model.trainable_variables)


def by_batches(model, mine=True):
    for batch in batches(4, mine=mine):
        model.train_on_batch(*batch)


def eagerly(model):
    model.run_eagerly = True
    fit(model, 4, callbacks=[broadcast()])


# Each with the loop of one process that it must equal.
LOOPS = {
    "fit": (lambda model: fit(model, 4, callbacks=[broadcast()]), "fit"),
    "eager_fit": (eagerly, "fit"),
    "train_on_batch": (by_batches, "batches"),
    "minimize": (by_minimize, "fit"),
    "plain_tape": (lambda model: by_hand(model, True, lambda tape: tape), "hand"),
    "eager_plain_tape": (lambda model: by_hand(model, False, lambda tape: tape), "hand"),
    "distributed_tape": (lambda model: by_hand(model, True, hvd.DistributedGradientTape), "hand"),
    "tape_and_clip": (lambda model: by_hand(model, True, hvd.DistributedGradientTape, clip=True), "clip"),
}
if IS_KERAS3:
    del LOOPS["minimize"]


def trains(optimizer, loop, precision):
    train, reference = LOOPS[loop]
    expected = one_process(optimizer, precision, reference)
    model = prepare(optimizer, precision, hvd.rank(), hvd_keras.DistributedOptimizer)
    if "fit" not in loop:
        hvd.broadcast_variables(model.variables, 0)
    train(model)
    assert_close(model, expected, TOLERANCES[precision])


def from_file(name, load, root_only=False):
    def resume(model, path, make):
        model.save(f"{path}/{name}")
        return make() if root_only and hvd.rank() else load(f"{path}/{name}")

    return resume


def from_checkpoint(model, path, make):
    saved = tf.train.Checkpoint(model=model, optimizer=model.optimizer).save(f"{path}/checkpoint")
    model = make()
    if hvd.rank() == 0:
        tf.train.Checkpoint(model=model, optimizer=model.optimizer).restore(saved).expect_partial()
    return model


RESUMES = {
    "h5": from_file("model.h5", hvd_keras.load_model),
    "saved_model": from_file("model", hvd_keras.load_model),
    "h5_on_root": from_file("model.h5", hvd_keras.load_model, root_only=True),
    "checkpoint_on_root": from_checkpoint,
    "h5_by_keras": from_file("model.h5", keras.models.load_model),
}
if not IS_OLD:
    RESUMES["keras"] = from_file("model.keras", hvd_keras.load_model)
    RESUMES["keras_by_keras"] = from_file("model.keras", keras.models.load_model)
if IS_KERAS3:
    del RESUMES["saved_model"], RESUMES["h5_by_keras"]  # Keras 3 cannot train after either
    RESUMES["keras_on_root"] = from_file("model.keras", hvd_keras.load_model, root_only=True)


def resumes(optimizer, way, precision):
    # fit ends by giving the model the averages of its weights.
    expected = one_process(optimizer, precision, "two_fits" if optimizer == "averaging" else "fit")
    make = functools.partial(prepare, optimizer, precision, hvd.rank(), hvd_keras.DistributedOptimizer)
    model = make()
    fit(model, 2, callbacks=[broadcast()])
    with folder() as path, printed_errors() as errors:
        model = RESUMES[way](model, path, make)
        fit(model, 2, first=2, callbacks=[broadcast()])
    assert "step 0" not in errors.getvalue(), errors.getvalue()
    assert_close(model, expected, TOLERANCES[precision])


def is_possible(optimizer, way, precision):
    """Leaves out what Keras cannot do in one process either. saving.py has the files without state."""
    if way.startswith("keras") and optimizer.startswith("legacy"):
        return False
    if way == "h5_by_keras" and (optimizer == "adafactor" or precision == "mixed_float16"):
        return False
    return not (IS_OLD and optimizer == "legacy_clipped" and precision == "mixed_float16")


# Each value of each axis at least once. Rows with the same optimizer and precision share their reference.
QUICK = [
    ("adamw", "fit", "float32"),
    ("clipped", "eager_fit", "float64"),
    ("adafactor", "train_on_batch", "float32"),
    ("legacy_clipped", "minimize", "float32"),
    ("legacy_adam", "plain_tape", "mixed_float16"),
    ("sgd", "eager_plain_tape", "mixed_bfloat16"),
    ("legacy_sgd", "distributed_tape", "float32"),
    ("legacy_sgd", "tape_and_clip", "float32"),
    ("adam", "h5", "mixed_float16"),
    ("adamw", "saved_model", "float32"),
    ("legacy_clipped", "h5_on_root", "float32"),
    ("legacy_clipped", "checkpoint_on_root", "float32"),
    ("clipped", "h5_by_keras", "float64"),
    ("adafactor", "keras", "float32"),
    ("adamw", "keras_by_keras", "float32"),
]
if IS_KERAS3:
    QUICK = [
        ("adamw", "fit", "float32"),
        ("accumulating", "fit", "mixed_float16"),
        ("clipped", "eager_fit", "float64"),
        ("adafactor", "train_on_batch", "float32"),
        ("adam", "plain_tape", "mixed_float16"),
        ("sgd", "eager_plain_tape", "mixed_bfloat16"),
        ("lamb", "distributed_tape", "float32"),
        ("averaging", "tape_and_clip", "float32"),
        ("adamw", "keras", "float32"),
        ("adamw", "h5", "float32"),
        ("adam", "h5_on_root", "mixed_float16"),
        ("adamw", "keras_by_keras", "float32"),
        ("accumulating", "keras_on_root", "mixed_float16"),
        ("clipped", "checkpoint_on_root", "float64"),
    ]


def generated(full):
    rows = itertools.product(OPTIMIZERS, [*LOOPS, *RESUMES], TOLERANCES) if full else QUICK
    for optimizer, way, precision in rows:
        row = (
            optimizer if optimizer in OPTIMIZERS else "legacy_adam",
            way,
            precision if precision in TOLERANCES else "float32",
        )
        if way in {**LOOPS, **RESUMES} and is_possible(*row):
            yield (trains if way in LOOPS else resumes, *row)
