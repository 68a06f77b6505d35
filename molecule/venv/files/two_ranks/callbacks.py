"""Callbacks decide the same on every rank."""

import os

import numpy as np
import tensorflow as tf
from support import (
    slow,
    IS_KERAS3,
    IS_OLD,
    WHOLE_MODEL,
    folder,
    assert_same_on_all_ranks,
    batches,
    broadcast,
    compiled,
    fit,
    gathered,
    hvd,
    hvd_keras,
    keras,
    make_model,
    new_stack,
    raises,
)


def at_epoch_end(hook):
    return keras.callbacks.LambdaCallback(on_epoch_end=hook)


def test_logs_hold_the_mean_over_all_ranks_without_being_asked():
    whole, model = make_model(), compiled()
    whole.compile(keras.optimizers.SGD(0.1), "mse")
    expected = fit(whole, mine=False, epochs=2, validation_data=next(batches(1, 9, mine=False))).history
    history = fit(model, epochs=2, validation_data=next(batches(1, 9))).history
    for name in ("loss", "val_loss"):
        np.testing.assert_allclose(history[name], expected[name], rtol=1e-5)


def test_a_metric_of_one_rank_goes_to_all():
    history = fit(compiled(), validation_data=None if hvd.rank() else next(batches(1, 9))).history
    assert_same_on_all_ranks([history["val_loss"]])


def test_a_plateau_and_an_early_stop_follow_the_mean_of_a_metric_that_a_callback_adds():
    scores = [[5, 4, 3, 2, 1, 0, 0], [5, 2, 5, 6, 7, 8, 9]][hvd.rank()]  # the mean is best in the second epoch
    model = compiled(keras.optimizers.SGD(0.5))
    callbacks = [
        at_epoch_end(lambda epoch, logs: logs.update(score=scores[epoch])),
        keras.callbacks.ReduceLROnPlateau("score", factor=0.5, patience=1, mode="min"),
        keras.callbacks.EarlyStopping("score", patience=2, mode="min", restore_best_weights=True),
        hvd_keras.callbacks.MetricAverageCallback(),  # too late
    ]
    history = fit(model, epochs=7, callbacks=callbacks).history
    assert (history["score"], float(model.optimizer.learning_rate)) == ([5, 3, 4, 4], 0.125), history
    assert_same_on_all_ranks(model.get_weights())


def test_one_rank_ends_fit_for_all_after_an_epoch():
    model = compiled()
    stop = at_epoch_end(lambda epoch, logs: setattr(model, "stop_training", epoch == 1))
    assert fit(model, epochs=4, callbacks=[stop] * hvd.rank()).epoch == [0, 1]


@new_stack
def test_ranks_that_stop_in_an_epoch_take_the_others_along():
    model = compiled()
    # The ranks that stop, after which step of 4, and the steps that all then have taken.
    for stopping, last, expected in (({0, 1}, 2, 2), ({1}, 2, 3), ({0}, 4, 4), ({0}, 5, 6), ({0}, 99, 8)):
        start = int(model.optimizer.iterations)

        def stop(batch, logs, end=start + last):
            model.stop_training = int(model.optimizer.iterations) == end

        callbacks = [keras.callbacks.LambdaCallback(on_batch_end=stop)] * (hvd.rank() in stopping)
        fit(model, 4, epochs=2, callbacks=callbacks)
        assert int(model.optimizer.iterations) - start == expected, (stopping, last)


@new_stack
def test_a_loss_that_is_infinite_on_one_rank_ends_fit_on_all():
    model = compiled()
    model.compile(model.optimizer, lambda a, b: tf.square(a - b) + (np.inf if hvd.rank() else 0))
    fit(model, 4, epochs=2, callbacks=[keras.callbacks.TerminateOnNaN()])
    assert gathered(int(model.optimizer.iterations)) == [2, 2]


def test_unequal_numbers_of_steps_are_refused():
    with raises("steps in an epoch, from 2 to 3", "steps_per_epoch"):
        fit(compiled(), 2 + hvd.rank())


@slow
def test_a_callback_list_is_served_and_left_as_it_was():
    model, history = compiled(seed=hvd.rank()), keras.callbacks.History()
    module = keras.callbacks if IS_KERAS3 else __import__(type(history).__module__, fromlist=["CallbackList"])
    callbacks = module.CallbackList([broadcast(), history], model=model)
    fit(model, callbacks=callbacks)
    assert_same_on_all_ranks([history.history["loss"], *model.get_weights()])
    assert len(callbacks.callbacks) == 2


def test_one_rank_can_fit_a_plain_model_alone():
    if hvd.rank() == 0:
        model = make_model()
        model.compile(keras.optimizers.SGD(), "mse")
        assert fit(model, epochs=2).epoch == [0, 1]


@slow
def test_keras_callbacks_save_the_model_and_its_graph_on_one_rank():
    model = compiled()
    with folder() as path:
        names = ["model.h5"] + ["model"] * (not IS_KERAS3) + ["model.keras"] * (not IS_OLD)
        callbacks = [keras.callbacks.ModelCheckpoint(f"{path}/{name}") for name in names]
        callbacks.append(keras.callbacks.TensorBoard(f"{path}/logs", profile_batch=0))
        fit(model, callbacks=[broadcast(), *callbacks * (hvd.rank() == 0)])
        if hvd.rank() == 0:
            assert {*names, "logs"} == set(os.listdir(path))
            assert int(hvd_keras.load_model(f"{path}/{WHOLE_MODEL}").optimizer.iterations) == 2
