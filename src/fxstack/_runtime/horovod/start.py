"""Giving all ranks the root's model and optimizer before the first step, not after it."""

from __future__ import annotations

import itertools
from typing import Any, Callable

import horovod.tensorflow as hvd
import tensorflow as tf

from . import state
from .broadcast import broadcast_variables, is_table
from .ranks import Ranks
from .versions import has_own_step, is_keras3, tf_variable


def optimizers_of(model: Any) -> list[Any]:
    """Also those that a model with its own train_step keeps as attributes."""
    attributes = [value for _, value in sorted(vars(model).items()) if hasattr(type(value), "get_config")]
    found = [*tf.nest.flatten(model.optimizer), *attributes]
    return list(
        {id(each): each for each in found if hasattr(each, "apply_gradients") and _is_keras(each)}.values()
    )


def _is_keras(optimizer: Any) -> bool:
    """Keras also takes a tf.compat.v1 optimizer, in a wrapper that lacks most methods."""
    return hasattr(optimizer, "variables")


def create_variables(model: Any, train: Any, iterator: Any) -> Any:
    """Have the first step's variables made without taking the step. Returns the iterator to take it with."""
    if hasattr(train, "get_concrete_function") and not _functions_run_eagerly():
        train.get_concrete_function(iterator)
        return iterator
    if has_own_step(model):
        return iterator
    if not _is_built(model):
        batch = next(iterator)
        model(batch[0] if isinstance(batch, tuple) else batch, training=False)
        iterator = itertools.chain([batch], iterator)
    if is_keras3(model):  # a checkpoint that is being restored fills the slots as they are made
        state.build(model.optimizer, model.trainable_variables)
    return iterator


def _is_built(model: Any) -> bool:
    return all(layer.built for layer in (model._flatten_layers() if is_keras3(model) else [model]))


def _functions_run_eagerly() -> bool:
    config = tf.config
    return bool(
        (getattr(config, "functions_run_eagerly", None) or config.experimental_functions_run_eagerly)()
    )


def broadcast_model(model: Any, root: int, is_local: Callable[[Any], bool]) -> bool:
    """Returns False if some rank has yet to make its variables."""
    weights = weights_of(model, is_local)
    if len(set(Ranks().gather(len(weights)))) > 1 or not weights:
        return False
    broadcast_variables(weights, root)
    for layer in model._flatten_layers() if hasattr(model, "_flatten_layers") else ():
        if is_keras3(layer) and hasattr(layer, "lookup_table"):
            _broadcast_vocabulary(layer, root)
        elif layer.built and hasattr(layer, "finalize_state"):  # Normalization keeps constants of its weights
            layer.finalize_state()
    return True


def _broadcast_vocabulary(layer: Any, root: int) -> None:
    """Keras 3 does not list it among the weights."""
    weights = layer.idf_weights.numpy().tolist() if layer.output_mode == "tf_idf" else None
    own = (layer.get_vocabulary(), weights)
    roots = hvd.broadcast_object(own if hvd.rank() == root else None, root, name="Vocabulary")
    if roots != own:
        layer.set_vocabulary(*roots)


def broadcast_optimizers(model: Any, root: int, is_local: Callable[[Any], bool]) -> bool:
    """Returns False if some rank has yet to make its variables."""
    weights = [weight for weight in weights_of(model, lambda _: False) if not is_table(weight)]

    def variables() -> list[Any]:
        return [
            each for one in optimizers_of(model) for each in state.shared_variables(one, weights, is_local)
        ]

    def are_alike() -> bool:
        return len(set(Ranks().gather(len(variables())))) == 1

    if not are_alike():  # in eager mode, when only the root has loaded a checkpoint
        state.build(model.optimizer, model.trainable_variables)
        if not are_alike():
            return False
    broadcast_variables(variables(), root)
    return True


def weights_of(model: Any, is_local: Callable[[Any], bool]) -> list[Any]:
    try:
        weights = model.weights
    except ValueError:  # it is not built
        return []
    # A model that has been trained or loaded also lists its metrics' variables.
    counters = {id(variable) for metric in model.metrics for variable in metric.variables}
    return [tf_variable(each) for each in weights if id(each) not in counters and not is_local(each)]
