"""Copying an optimizer with all of its state, where from_config would keep only its settings."""

from __future__ import annotations

import copy
from typing import Any

import tensorflow as tf

from . import state


def copy_of(optimizer: Any) -> Any:
    """It has variables of its own, and shares the program's objects, such as a schedule."""
    # deepcopy takes what is in its memo as copied already.
    memo: dict[int, Any] = {}
    owners: list[Any] = []  # the optimizer, those inside it, and a loss scale
    _survey(optimizer, memo, owners, set())
    for each in owners:
        memo[id(each)] = object.__new__(type(each))
        if tf.compat.v1.executing_eagerly_outside_functions():  # a session's variables cannot be read here
            with tf.init_scope():
                memo.update({id(variable): copy.deepcopy(variable) for variable in state.own_variables(each)})
    for each in owners:
        # Keras caches what a checkpoint holds, and would miss variables that the copy makes later.
        attributes = {name: value for name, value in vars(each).items() if name != "_coalesced_children"}
        vars(memo[id(each)]).update(copy.deepcopy(attributes, memo))
    return memo[id(optimizer)]


def _survey(value: Any, shared: dict[int, Any], owners: list[Any], seen: set[int]) -> None:
    if id(value) in seen:
        return
    seen.add(id(value))
    if hasattr(type(value), "apply_gradients") or "loss_scale" in type(value).__module__:
        owners.append(value)
        parts: list[Any] | None = list(vars(value).values())
    else:
        parts = _parts(value)
    if parts is None:
        shared[id(value)] = value
    for part in parts or ():
        _survey(part, shared, owners, seen)


def _parts(value: Any) -> list[Any] | None:
    """None for what is no container."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, (list, tuple, set)):
        return list(value)
    if type(value).__name__ == "TrackableReference":  # how a checkpoint finds each variable
        return [value.ref]
    return None
