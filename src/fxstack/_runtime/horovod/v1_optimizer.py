"""hvd.DistributedOptimizer for tf.compat.v1.train optimizers, which reduced only in compute_gradients."""

from __future__ import annotations

import inspect
from typing import Any

from . import marks
from .gradients import Reducer
from .ranks import Ranks


def reduce_when_applying(cls: Any) -> None:
    initialize, compute, apply = cls.__init__, cls.compute_gradients, cls.apply_gradients

    def remember_settings(self: Any, *args: Any, **kwargs: Any) -> None:
        initialize(self, *args, **kwargs)
        settings = inspect.signature(initialize).bind(self, *args, **kwargs).arguments
        self._sparse_as_dense = settings.get("sparse_as_dense", False)

    def compute_gradients(self: Any, *args: Any, **kwargs: Any) -> Any:
        pairs = list(compute(self, *args, **kwargs))
        marks.reduced.update(gradient for gradient, _ in pairs)
        marks.reduced_early.update(variable for _, variable in pairs)
        return pairs

    def apply_gradients(self: Any, grads_and_vars: Any, *args: Any, **kwargs: Any) -> Any:
        pairs = list(grads_and_vars)
        if getattr(self, "_agg_helper", None) is None:
            pairs = _reducer(self).given(pairs)
        elif not all(variable in marks.reduced_early for _, variable in pairs):
            raise ValueError(
                "With backward_passes_per_step, a tf.compat.v1 optimizer must get its gradients from its "
                "own compute_gradients. Call that, or use a Keras optimizer."
            )
        return apply(self, pairs, *args, **kwargs)

    def register_local_var(self: Any, var: Any) -> None:
        marks.local.update([var])
        register(self, var)

    cls.__init__, cls.compute_gradients, cls.apply_gradients = (
        remember_settings,
        compute_gradients,
        apply_gradients,
    )
    register: Any = getattr(cls, "register_local_var", None)
    if register:
        cls.register_local_var = register_local_var


def _reducer(optimizer: Any) -> Reducer:
    ranks = Ranks(getattr(optimizer, "process_set", None))
    scale_local = getattr(optimizer, "scale_local_gradients", True)
    reducer = Reducer(optimizer._allreduce_grads, ranks, optimizer._sparse_as_dense, scale_local)
    for reference in getattr(optimizer, "_local_vars", ()):
        reducer.declare_local(reference.deref())
    return reducer


def refuse_adasum(*args: Any, **kwargs: Any) -> None:
    raise ValueError(
        "With op=hvd.Adasum, hvd.DistributedOptimizer would leave each rank to train alone. "
        "Give op=hvd.Adasum to hvd.DistributedGradientTape instead."
    )
