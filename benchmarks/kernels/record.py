"""Saves a call of a traced function, with the values of its arguments and variables, for replay.py."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any, Sequence

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.ops import resource_variable_ops


def save(folder: Path, name: str, function: Any, inputs: Sequence[Any], **facts: object) -> None:
    """`function` is a concrete function, and `inputs` are its arguments followed by what it captured."""
    library = {item.signature.name: item for item in function.graph.as_graph_def().library.function}
    signature = function.function_def.signature
    library[signature.name] = function.function_def
    call = {
        "name": name,
        "function": signature.name,
        "outputs": len(signature.output_arg),
        "functions": [_blob(folder, item.SerializeToString()) for item in library.values()],
        "inputs": [_input(folder, tensor) for tensor in inputs],
        "config": _config().hex(),
        **facts,
    }
    number = len(list(folder.glob("*.json")))
    (folder / f"{number:03}.json").write_text(json.dumps(call))


def _config() -> bytes:
    """What a tf.function passes, for one thread that does not spin when idle: that count is repeatable."""
    config = tf.compat.v1.ConfigProto.FromString(
        context.context().function_call_options.config_proto_serialized
    )
    config.intra_op_parallelism_threads = config.inter_op_parallelism_threads = 1
    config.experimental.disable_thread_spinning = True
    return bytes(config.SerializeToString())


def _input(folder: Path, tensor: Any) -> dict[str, object]:
    variable = tensor.dtype == tf.resource
    if variable:
        (held,) = resource_variable_ops.get_eager_safe_handle_data(tensor).shape_and_type
        tensor = tf.raw_ops.ReadVariableOp(resource=tensor, dtype=held.dtype)
    if tensor.dtype in (tf.string, tf.variant):
        raise TypeError(f"Cannot save an input of type {tensor.dtype.name}.")
    return {
        "variable": variable,
        "dtype": tensor.dtype.as_datatype_enum,
        "shape": tensor.shape.as_list(),
        "data": _blob(folder, tensor.numpy().tobytes()),
    }


def _blob(folder: Path, content: bytes) -> str:
    path = folder / "blobs" / hashlib.sha256(content).hexdigest()
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    return path.name
