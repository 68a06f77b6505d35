"""Where each family of Keras optimizers keeps its state."""

from __future__ import annotations

from typing import Any, Callable, Iterator, Sequence

import tensorflow as tf

from .versions import is_keras3, tf_variable


def scales_loss(optimizer: Any) -> bool:
    return hasattr(optimizer, "get_scaled_loss") or hasattr(optimizer, "inner_optimizer")


def inner(optimizer: Any) -> Any:
    """The optimizer that updates the weights, inside a LossScaleOptimizer if there is one."""
    if not scales_loss(optimizer):
        return optimizer
    return optimizer.inner_optimizer if is_keras3(optimizer) else optimizer._optimizer


def is_legacy(optimizer: Any) -> bool:
    """Those of tf.keras.optimizers.legacy, and all of TensorFlow 2.2."""
    return hasattr(inner(optimizer), "_hyper")


def build(optimizer: Any, variables: Sequence[Any]) -> None:
    if is_keras3(optimizer):
        if not optimizer.built:
            optimizer.build(list(variables))
    elif is_legacy(optimizer):
        inner(optimizer)._create_all_weights(variables)
    else:
        inner(optimizer).build(variables)


def loss_scale(optimizer: Any) -> list[Any]:
    """The variables of a dynamic loss scale."""
    if is_keras3(optimizer):
        return list(map(tf_variable, optimizer._variables)) if scales_loss(optimizer) else []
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
    every = inner(optimizer).variables if is_keras3(optimizer) else inner(optimizer).variables()
    others = [variable for variable in map(tf_variable, every) if id(variable) not in listed]
    shared = [slot for weight, slot in slots if not is_local(weight)]
    return [*others, *shared, *hyperparameters(optimizer), *loss_scale(optimizer)]


def places(optimizer: Any) -> Any:
    """Each weight's place among an optimizer's, by `_var_key`."""
    return getattr(optimizer, "_trainable_variables_indices" if is_keras3(optimizer) else "_index_dict", {})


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
    index = places(optimizer)
    for name, slots in sorted(vars(optimizer).items()):
        if isinstance(slots, list) and len(slots) == len(index) and not name.endswith("_variables"):
            for weight in weights:
                place = index.get(optimizer._var_key(weight))
                if place is not None and isinstance(tf_variable(slots[place]), tf.Variable):
                    yield weight, tf_variable(slots[place])
