"""hvd.broadcast_variables for all that a Keras layer can hold. Horovod's operation takes ten types."""

from __future__ import annotations

import pickle
from typing import Any, Iterable

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf

from .ranks import Ranks
from .versions import tf_variable

_NATIVE = ("uint8", "int8", "uint16", "int16", "int32", "int64", "float16", "float32", "float64", "bool")


def broadcast_variables(
    variables: Iterable[Any], root_rank: int, process_set: Any = None, inplace: bool = False
) -> Any:
    """Give every rank the root's values. The ranks must list their variables in the same order."""
    variables = list(map(tf_variable, variables))
    for table in filter(is_table, variables):
        _broadcast_table(table, root_rank, process_set)
    variables = [variable for variable in variables if not is_table(variable)]
    updates = []
    if inplace and any(map(_is_native, variables)):
        updates = hvd.broadcast_(list(filter(_is_native, variables)), root_rank, **Ranks(process_set).options)
        variables = [variable for variable in variables if not _is_native(variable)]
    own = [tf.convert_to_tensor(variable) for variable in variables]
    is_sized = [variable.dtype != tf.string and variable.shape.is_fully_defined() for variable in variables]
    values = (_receive_together if tf.executing_eagerly() else _receive_all)(
        own, is_sized, root_rank, process_set
    )
    assignments = [variable.assign(value) for variable, value in zip(variables, values)]
    return None if tf.executing_eagerly() else tf.group(updates, assignments)


def is_table(weight: Any) -> bool:
    """Such as a vocabulary, which Keras lists among the variables."""
    return hasattr(weight, "get_tensors")


def receive(tensor: Any, root: int, ranks: Ranks, name: str) -> Any:
    """The root's value of a tensor whose shape is the same on all ranks."""
    if tensor.dtype.name in _NATIVE:
        return hvd.broadcast(tensor, root, name, **ranks.options)
    return tf.bitcast(hvd.broadcast(tf.bitcast(tensor, tf.uint8), root, name, **ranks.options), tensor.dtype)


def _is_native(variable: Any) -> bool:
    return bool(variable.dtype.base_dtype.name in _NATIVE and variable.shape.is_fully_defined())


def _receive_all(tensors: list[Any], is_sized: list[bool], root: int, process_set: Any) -> list[Any]:
    ranks, values = Ranks(process_set), []
    for place, own in enumerate(tensors):
        # Named by place, since a variable's own name depends on what else its rank has built.
        name = f"HorovodBroadcast_{place}"
        if is_sized[place]:
            values.append(receive(own, root, ranks, name))
        else:
            data = _receive_bytes(tf.io.decode_raw(tf.io.serialize_tensor(own), tf.uint8), root, ranks, name)
            characters = tf.gather([bytes([byte]) for byte in range(256)], tf.cast(data, tf.int32))
            values.append(tf.io.parse_tensor(tf.strings.reduce_join(characters), own.dtype))
    return values


# In a function the operations run at once, and Horovod fuses them. It takes values, since TensorFlow 2.2
# would mistake one model's mixed-precision variables for another's.
_receive_together = tf.function(_receive_all, autograph=False)


def _receive_bytes(own: Any, root: int, ranks: Ranks, name: str) -> Any:
    length = receive(tf.size(own), root, ranks, f"{name}_length")
    return receive(tf.pad(own, [[0, tf.maximum(0, length - tf.size(own))]])[:length], root, ranks, name)


def _broadcast_table(table: Any, root: int, process_set: Any) -> None:
    if not tf.executing_eagerly():
        raise ValueError("A lookup table cannot be broadcast in a tf.function. Broadcast it before the call.")
    own = pickle.dumps([tf.convert_to_tensor(tensor).numpy() for tensor in table.get_tensors()])
    data = tf.constant(np.frombuffer(own, np.uint8))
    roots = _receive_bytes(data, root, Ranks(process_set), "HorovodBroadcast_table").numpy().tobytes()
    if roots != own:  # a layer replaces its table, which functions that have been traced would not see
        table.set_weights(pickle.loads(roots))  # noqa: S301 - from this job's own rank
