"""Ending `fit` on all ranks when a callback ends it on some, in the middle of an epoch."""

from __future__ import annotations

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Iterator

import horovod.tensorflow as hvd
import tensorflow as tf

from .ranks import Ranks


class Vote:
    """Each rank votes once for each step and each end of an epoch.

    A rank that goes on votes beside its step, and so waits for nothing. One that wants to stop votes ahead.
    If some rank has begun the next step by then, all take that step and stop after it.
    """

    def __init__(self, model: Any, ranks: Ranks) -> None:
        self._model, self._size = model, ranks.size
        self._thread = ThreadPoolExecutor(1)
        self._voted_ahead = self._carried = False

        def count(wish: Any) -> Any:
            return hvd.mpi_ops._allreduce(wish, name="HorovodAllreduce_stop", op=hvd.Sum, **ranks.options)

        self._count = tf.function(count, autograph=False).get_concrete_function(tf.TensorSpec([], tf.int32))
        self._no, self._yes = tf.constant(0), tf.constant(1)

    @contextlib.contextmanager
    def beside(self) -> Iterator[None]:
        if self._voted_ahead or self._carried:
            self._carried = True
            yield
            return
        wishes = self._thread.submit(self._count, self._no)
        try:
            yield
        finally:
            self._carried = bool(wishes.result().numpy())

    def after_callbacks(self) -> None:
        if self._model.stop_training and not self._carried:
            self._voted_ahead = True
            self._carried = self._count(self._yes).numpy() == self._size
        self._model.stop_training = self._carried

    def at_epoch_end(self) -> None:
        with self.beside():
            pass
        self._model.stop_training |= self._carried

    def close(self) -> None:
        self._thread.shutdown(wait=False)
