"""Horovod's callbacks, and its arguments for local variables, with the models of either Keras."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

import horovod.tensorflow as hvd
import tensorflow as tf

from . import start
from .versions import is_keras3, tf_variable


def serve_keras3(module: Any) -> None:
    """For horovod._keras.callbacks."""
    _for_keras3(module.BroadcastGlobalVariablesCallbackImpl, "on_batch_end", _broadcast)
    _for_keras3(module.LearningRateScheduleCallbackImpl, "_adjust_learning_rate", _set_rate)
    _for_keras3(module.LearningRateScheduleCallbackImpl, "on_epoch_end", _log_rate)
    _for_keras3(module.LearningRateWarmupCallbackImpl, "on_epoch_end", _end_warmup)


def _for_keras3(cls: type, name: str, replacement: Callable[..., None]) -> None:
    original = getattr(cls, name)

    @functools.wraps(original)
    def method(callback: Any, *args: Any, **kwargs: Any) -> None:
        (replacement if is_keras3(callback.model) else original)(callback, *args, **kwargs)

    setattr(cls, name, method)


def _broadcast(callback: Any, batch: int, logs: Any = None) -> None:
    """Only where `fit` has not seen to it: on one rank, or with independent ranks."""
    if not callback.broadcast_done:
        for send in (start.broadcast_model, start.broadcast_optimizers):
            send(callback.model, callback.root_rank, lambda weight: weight.ref() in callback._local_vars)
        callback.broadcast_done = True


def _set_rate(callback: Any, epoch: float) -> None:
    callback.model.optimizer.learning_rate = callback.initial_lr * callback.multiplier(epoch)


def _log_rate(callback: Any, epoch: int, logs: Any = None) -> None:
    if logs is not None:
        logs["lr"] = float(callback.model.optimizer.learning_rate)


def _end_warmup(callback: Any, epoch: int, logs: Any = None) -> None:
    _log_rate(callback, epoch, logs)
    if callback.verbose and epoch + 1 == callback.end_epoch and hvd.rank() == 0:
        rate = float(callback.model.optimizer.learning_rate)
        print(f"\nThe warm-up ended with epoch {epoch + 1}, at a learning rate of {rate:g}.")


def accept_local_variables(module: Any) -> None:
    """For a module with the public callbacks, whose constructor asks for TensorFlow's variables."""
    cls = module.BroadcastGlobalVariablesCallback
    initialize = cls.__init__

    @functools.wraps(initialize)
    def converting(*args: Any, **kwargs: Any) -> None:
        args, kwargs = tf.nest.map_structure(tf_variable, (args, kwargs))
        initialize(*args, **kwargs)

    cls.__init__ = converting


def taking_local_layers(make: Callable[..., Any]) -> Callable[..., Any]:
    """For PartialDistributedGradientTape, which asks for layers of tf.keras."""
    signature = inspect.signature(make)

    @functools.wraps(make)
    def registering(*args: Any, **kwargs: Any) -> Any:
        call = signature.bind(*args, **kwargs)
        layers = tf.nest.flatten(call.arguments.get("local_layers"))
        if not all(map(is_keras3, layers)):
            return make(*args, **kwargs)
        call.arguments["local_layers"] = None
        made = make(*call.args, **call.kwargs)
        for weight in (weight for layer in layers for weight in layer.trainable_weights):
            made.register_local_source(weight)
        return made

    return registering
