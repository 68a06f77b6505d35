"""Reducing each gradient exactly once, whichever of a tape and an optimizer sees it first."""

from __future__ import annotations

import functools
from typing import Any, Callable, List, Sequence, Tuple

import horovod.tensorflow as hvd
import tensorflow as tf
from tensorflow.python.ops import control_flow_util

from . import marks
from .ranks import Ranks
from .versions import tf_variable

Pairs = List[Tuple[Any, Any]]  # gradients and their variables


def refuse_xla() -> None:
    if not tf.executing_eagerly() and control_flow_util.GraphOrParentsInXlaContext(
        tf.compat.v1.get_default_graph()
    ):
        raise ValueError(
            "Horovod's operations cannot run in a function that XLA compiles. Take jit_compile=True out of "
            "model.compile or of this tf.function. A function of its own for the forward pass may keep it."
        )


def marking_results(allreduce: Callable[..., Any]) -> Callable[..., Any]:
    """For hvd.allreduce, by which a program may average its gradients itself."""

    @functools.wraps(allreduce)
    def marking(*args: Any, **kwargs: Any) -> Any:
        refuse_xla()
        results = allreduce(*args, **kwargs)
        marks.reduced.update(tf.nest.flatten(results))
        return results

    return marking


def taking_any_gradient(make_allreduce: Callable[..., Any]) -> Callable[..., Any]:
    """For the function that all tapes and optimizers reduce with. MPI and Gloo know no bfloat16."""

    def make(*settings: Any, **named_settings: Any) -> Callable[..., Any]:
        allreduce = make_allreduce(*settings, **named_settings)

        def reduce(gradients: Any, *args: Any) -> Any:
            refuse_xla()
            flat = tf.nest.flatten(gradients)
            narrow = [each is not None and each.dtype == tf.bfloat16 for each in flat]
            results = allreduce([tf.cast(g, tf.float32) if n else g for g, n in zip(flat, narrow)], *args)
            results = [tf.cast(g, tf.bfloat16) if n else g for g, n in zip(results, narrow)]
            marks.reduced.update(results)
            return tf.nest.pack_sequence_as(gradients, results)

        return reduce

    return make


def marking_tape(gradient: Callable[..., Any]) -> Callable[..., Any]:
    """For DistributedGradientTape.gradient, which takes only a flat list of sources."""

    @functools.wraps(gradient)
    def marking(tape: Any, target: Any, sources: Any, *args: Any, **kwargs: Any) -> Any:
        flat = list(map(tf_variable, tf.nest.flatten(sources)))
        gradients = gradient(tape, target, flat, *args, **kwargs)
        marks.reduced.update(gradients)
        if Ranks(getattr(tape, "process_set", None)).is_all:
            marks.reduced_early.update(flat)
            local = [reference.deref() for reference in getattr(tape, "_local_sources", ())]
        else:
            local = flat
        marks.left_to_tape.update(local)
        marks.local.update(local)
        return tf.nest.pack_sequence_as(sources, gradients)

    return marking


def scaled(gradient: Any, factor: Any) -> Any:
    factor = tf.cast(factor, gradient.dtype)
    if isinstance(gradient, tf.IndexedSlices):
        return tf.IndexedSlices(gradient.values * factor, gradient.indices, gradient.dense_shape)
    return gradient * factor


class Reducer:
    """Reduces an optimizer's gradients, but for those that have been reduced already."""

    def __init__(
        self,
        allreduce: Callable[..., Any],
        ranks: Ranks,
        sparse_as_dense: bool,
        scale_local_gradients: bool,
    ) -> None:
        self._allreduce, self.ranks = allreduce, ranks
        self._sparse_as_dense, self._scale_local = sparse_as_dense, scale_local_gradients
        self._local = marks.IdentitySet()

    def declare_local(self, variable: Any) -> None:
        self._local.update([variable])
        marks.local.update([variable])

    def computed(self, pairs: Pairs) -> Pairs:
        """For gradients that the optimizer has just computed, and hands to the program."""
        pairs = self._reduce(pairs, may_be_reduced=lambda _: False)
        marks.reduced_early.update(variable for _, variable in pairs)
        return pairs

    def given(self, pairs: Pairs) -> Pairs:
        """For gradients that the program hands to the optimizer."""
        return self._reduce(pairs, may_be_reduced=lambda variable: variable in marks.reduced_early)

    def _reduce(self, pairs: Pairs, may_be_reduced: Callable[[Any], bool]) -> Pairs:
        gradients, variables = [gradient for gradient, _ in pairs], [variable for _, variable in pairs]
        new: list[int] = []
        unknown: list[int] = []
        for index, (gradient, variable) in enumerate(pairs):
            if gradient is None:
                continue
            is_done = gradient in marks.reduced or variable in marks.left_to_tape
            if self._sparse_as_dense or not isinstance(gradient, tf.IndexedSlices):
                gradients[index] = tf.convert_to_tensor(gradient)
            if is_done or not self.ranks.may_be_several:
                continue
            if variable not in self._local:
                (unknown if may_be_reduced(variable) else new).append(index)
            elif self._scale_local and not may_be_reduced(variable):
                gradients[index] = scaled(gradients[index], 1 / self.ranks.current_size())
        for indices, reduce in ((new, self._reduce_all), (unknown, self._reduce_unless_equal)):
            if indices:
                results = reduce([gradients[i] for i in indices], [variables[i] for i in indices])
                for index, result in zip(indices, results):
                    gradients[index] = result
        marks.reduced.update(gradients)
        return list(zip(gradients, variables))

    def _reduce_all(self, gradients: list[Any], variables: list[Any]) -> Sequence[Any]:
        variables = list(map(tf_variable, variables))  # Keras 3 names every layer's "kernel" alike
        takes_variables = hasattr(hvd, "grouped_allreduce")  # to group them by; not in Horovod 0.19
        return list(self._allreduce(gradients, variables) if takes_variables else self._allreduce(gradients))

    def _reduce_unless_equal(self, gradients: list[Any], variables: list[Any]) -> Sequence[Any]:
        """Clipping or unscaling makes new tensors, so only their values tell whether they were reduced."""
        parts = [(g.values, g.indices) if isinstance(g, tf.IndexedSlices) else g for g in gradients]
        agree = self.ranks.agree_on(tf.nest.flatten(parts))
        results = tf.cond(agree, lambda: gradients, lambda: self._reduce_all(gradients, variables))
        return list(tf.nest.flatten(results))  # cond unwraps a list of one
