"""backward_passes_per_step: several passes add up on each rank, and one reduction follows."""

from __future__ import annotations

from typing import Any, Callable

import tensorflow as tf

from . import marks
from .gradients import Pairs, Reducer, scaled


class Accumulator:
    def __init__(self, reducer: Reducer, passes: int, average: bool) -> None:
        self._reducer, self._passes, self._average = reducer, passes, average
        self._sums: dict[Any, Any] = {}
        self._count = _zeros([], tf.int64)

    def add(self, pairs: Pairs) -> Pairs:
        """The reduced sums on a step's last pass, else zeros.

        So all ranks get the same on every pass, and a loss scale sees an overflow on all or none.
        """
        present = [(gradient, variable) for gradient, variable in pairs if gradient is not None]
        variables = [variable for _, variable in present]
        marks.reduced_early.update(variable for gradient, variable in present if gradient in marks.reduced)
        stores = [self._store(variable, gradient.dtype) for gradient, variable in present]
        sums = [store + tf.convert_to_tensor(gradient) for store, (gradient, _) in zip(stores, present)]
        count = (self._count + 1) % self._passes
        is_last = tf.equal(count, 0)

        def reduce() -> list[Any]:
            reduced = [gradient for gradient, _ in self._reducer.given(list(zip(sums, variables)))]
            return [scaled(each, 1 / self._passes) for each in reduced] if self._average else reduced

        def zeros() -> list[Any]:
            return [tf.zeros_like(each) for each in sums]

        kept = tf.nest.flatten(tf.cond(is_last, zeros, lambda: sums))
        # A session runs only what is asked for, and in any order.
        with tf.control_dependencies(sums):
            updates = [self._count.assign(count), *(store.assign(each) for store, each in zip(stores, kept))]
        with tf.control_dependencies(updates):
            results = map(tf.identity, tf.nest.flatten(tf.cond(is_last, reduce, zeros)))
            return [(None if gradient is None else next(results), variable) for gradient, variable in pairs]

    def apply_on_last_pass(self, apply: Callable[[], Any], pairs: Pairs, iterations: Any) -> Any:
        """Every pass counts as an iteration, so that a schedule follows the batches."""

        def run(work: Callable[[], Any]) -> Any:
            done = work()
            with tf.control_dependencies([] if done is None else [done]):
                return tf.identity(iterations)

        with tf.control_dependencies([gradient for gradient, _ in pairs if gradient is not None]):
            is_last = tf.equal(self._count.read_value(), 0)
        return tf.cond(is_last, lambda: run(apply), lambda: run(lambda: iterations.assign_add(1)))

    def _store(self, variable: Any, dtype: Any) -> Any:
        if variable.ref() not in self._sums:
            self._sums[variable.ref()] = _zeros(variable.shape, dtype)
        return self._sums[variable.ref()]


def _zeros(shape: Any, dtype: Any) -> Any:
    with tf.init_scope():
        if tf.executing_eagerly():
            return tf.Variable(tf.zeros(shape, dtype), trainable=False)
        variable = tf.keras.backend.zeros(shape, dtype)  # which Keras initializes in its session
        # As a global variable, it would be broadcast over each rank's own sum.
        keys = tf.compat.v1.GraphKeys
        for key in (keys.GLOBAL_VARIABLES, keys.TRAINABLE_VARIABLES):
            collection = tf.compat.v1.get_collection_ref(key)
            collection[:] = [each for each in collection if each is not variable]
        tf.compat.v1.add_to_collection(keys.LOCAL_VARIABLES, variable)
        return variable
