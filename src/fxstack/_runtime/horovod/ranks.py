"""Small exchanges among the ranks that train one model."""

from __future__ import annotations

import io
import os
import pickle
from typing import Any, Sequence

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf


def is_started() -> bool:
    try:
        hvd.size()
    except ValueError:  # Horovod 0.19 has no is_initialized
        return False
    return True


def _is_elastic() -> bool:
    return bool(int(os.environ.get("HOROVOD_ELASTIC", "0")))


def fingerprint(tensors: Sequence[Any]) -> Any:
    """Eight bytes that change with any bit of the tensors."""
    each = [tf.fingerprint(tf.reshape(tensor, [1, -1])) for tensor in tensors]
    return tf.fingerprint(tf.concat([tf.zeros([1, 8], tf.uint8), *each], axis=1))


class Ranks:
    """All ranks, or those of a process set. Each of them must make the same calls in the same order."""

    def __init__(self, process_set: Any = None) -> None:
        self.is_all = process_set is None or process_set is hvd.global_process_set
        self._set = process_set
        self.options = {} if self.is_all else {"process_set": process_set}  # Horovod 0.19 has none

    @property
    def numbers(self) -> list[int]:
        return list(range(hvd.size())) if self.is_all else sorted(self._set.ranks)

    @property
    def size(self) -> int:
        """1 on a rank that is not among them."""
        return int(hvd.size() if self.is_all else self._set.size() if self._set.included() else 1)

    @property
    def may_be_several(self) -> bool:
        return self.size > 1 or _is_elastic()

    def current_size(self) -> Any:
        """For a graph, which outlasts the size of an elastic job."""
        return (
            hvd.size_op((self._set or hvd.global_process_set).process_set_id) if _is_elastic() else self.size
        )

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value, by one collective where hvd.allgather_object takes two."""
        own = tf.constant(np.frombuffer(pickle.dumps(value), np.uint8))
        stream = io.BytesIO(hvd.allgather(own, **self.options).numpy().tobytes())
        return [pickle.load(stream) for _ in range(self.size)]  # noqa: S301 - from this job's own ranks

    def agree_on(self, tensors: Sequence[Any]) -> Any:
        """A boolean tensor: whether all ranks hold the same values."""
        own = fingerprint(tensors)
        return tf.reduce_all(tf.equal(hvd.allgather(own, name="Fingerprints", **self.options), own))
