"""Where each family of Keras optimizers keeps its state."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

import tensorflow as tf


def scales_loss(optimizer: Any) -> bool:
    return hasattr(optimizer, "get_scaled_loss")


def inner(optimizer: Any) -> Any:
    """The optimizer that updates the weights, inside a LossScaleOptimizer if there is one."""
    return optimizer._optimizer if scales_loss(optimizer) else optimizer


def is_legacy(optimizer: Any) -> bool:
    """Those of tf.keras.optimizers.legacy, and all of TensorFlow 2.2."""
    return hasattr(inner(optimizer), "_hyper")


def build(optimizer: Any, variables: Sequence[Any]) -> None:
    if is_legacy(optimizer):
        inner(optimizer)._create_all_weights(variables)
    else:
        inner(optimizer).build(variables)


def loss_scale(optimizer: Any) -> list[Any]:
    """The variables of a dynamic loss scale."""
    weights = getattr(getattr(optimizer, "_loss_scale", None), "_weights", {})
    return [weights[key] for key in sorted(weights, key=str)]


def hyperparameters(optimizer: Any) -> list[Any]:
    """Those that are variables, such as the learning rate. optimizer.variables() has none of them."""
    attributes = vars(inner(optimizer))
    found = attributes.get("_hyper") or {
        name: attributes.get(name) for name in ("_learning_rate", "_current_learning_rate")
    }
    return [found[name] for name in sorted(found) if isinstance(found[name], tf.Variable)]


def own_variables(optimizer: Any) -> list[Any]:
    """Also of a loss scale. Not one that the program gave as a hyperparameter, and goes on assigning to."""
    if scales_loss(optimizer):
        return []  # its parts hold them
    if not hasattr(optimizer, "variables"):
        return list(getattr(optimizer, "_weights", {}).values())
    made_by_keras = [
        variable
        for variable in hyperparameters(optimizer)
        if not is_legacy(optimizer) or variable.aggregation == tf.VariableAggregation.ONLY_FIRST_REPLICA
    ]
    return [*optimizer.variables(), *made_by_keras]


def shared_variables(optimizer: Any, weights: Sequence[Any], is_local: Callable[[Any], bool]) -> list[Any]:
    """The whole state but for the slots of local weights, in an order that is the same on all ranks."""
    slots = list(_slots(inner(optimizer), weights))
    listed = {id(slot) for _, slot in slots}
    # A legacy optimizer that restored a checkpoint lists its slots in the checkpoint's order.
    others = [variable for variable in inner(optimizer).variables() if id(variable) not in listed]
    shared = [slot for weight, slot in slots if not is_local(weight)]
    return [*others, *shared, *hyperparameters(optimizer), *loss_scale(optimizer)]


def _slots(optimizer: Any, weights: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    if is_legacy(optimizer):
        for weight in weights:
            for name in sorted(optimizer.get_slot_names()):
                try:
                    yield weight, optimizer.get_slot(weight, name)
                except KeyError:  # it is not trained
                    continue
        return
    # By Keras's convention, each kind of slot is a list in the order of the index.
    index = getattr(optimizer, "_index_dict", {})
    for name, slots in sorted(vars(optimizer).items()):
        if isinstance(slots, list) and len(slots) == len(index) and name != "_variables":
            for weight in weights:
                place = index.get(optimizer._var_key(weight))
                if place is not None and isinstance(slots[place], tf.Variable):
                    yield weight, slots[place]
