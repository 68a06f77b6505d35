"""Copying an optimizer of Keras 3 with all of its state, where from_config would keep only its settings."""

from __future__ import annotations

from typing import Any

import keras
import tensorflow as tf

from .. import state

_BOOKKEEPING = ("_self_", "_tracker", "_tracked", "_variables", "_horovod")


def copy_of(optimizer: Any) -> Any:
    """It has variables of its own, and shares the program's objects, such as a schedule."""
    with tf.init_scope():
        copies = {
            id(each): keras.Variable(each.numpy(), dtype=each.dtype, trainable=False, name=each.name)
            for each in optimizer.variables
        }
        twin = _copied(optimizer, copies)
    # A checkpoint that is still being restored knows the original's parts, so the result gets those.
    originals = vars(optimizer)
    object.__setattr__(optimizer, "__dict__", vars(twin))
    object.__setattr__(twin, "__dict__", originals)
    for theirs, ours in ((optimizer, twin), (state.inner(optimizer), state.inner(twin))):
        if "_horovod" in vars(ours):
            vars(theirs)["_horovod"] = ours._horovod
    return twin


def _copied(value: Any, copies: dict[int, Any]) -> Any:
    if id(value) in copies:
        return copies[id(value)]
    if isinstance(value, keras.optimizers.Optimizer):
        twin = copies[id(value)] = object.__new__(type(value))
        keras.optimizers.Optimizer.__init__(twin, learning_rate=0.0, name=value.name)
        for name, part in vars(value).items():
            if not name.startswith(_BOOKKEEPING):
                setattr(twin, name, _copied(part, copies))
        del twin._variables[:]
        twin._variables.extend(_copied(value._variables, copies))
        return twin
    if isinstance(value, dict):
        return {key: _copied(part, copies) for key, part in value.items()}
    return [_copied(part, copies) for part in value] if isinstance(value, list) else value
