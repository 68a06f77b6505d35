"""hvd.DistributedOptimizer for Keras 3, where every update passes through `apply`."""

from __future__ import annotations

import functools
from typing import Any, Callable

import keras
import tensorflow as tf

from .. import state
from ..optimizer import SavingExclusions, Variables, is_distributed
from ..versions import tf_variable
from .saving import save_as


class _Keras3(SavingExclusions):
    @property
    def variables(self) -> Variables:
        return Variables(self._plain.variables.fget(self))

    def apply_gradients(self, grads_and_vars: Any, *args: Any, **kwargs: Any) -> Any:
        # Reduced first, since a subclass may clip before it calls Keras's method.
        pairs = self._horovod.given(grads_and_vars)
        with self._horovod.inside.of("apply_gradients"):
            return self._plain.apply_gradients(self, pairs, *args, **kwargs)

    def apply(self: Any, grads: Any, trainable_variables: Any = None) -> Any:
        variables = _variables_for(self, grads, trainable_variables)
        if not variables:  # Keras says what is wrong, if anything is
            return self._plain.apply(self, grads, trainable_variables)
        pairs = self._horovod.given(zip(grads, variables))

        def apply() -> None:
            with self._horovod.inside.of("apply"):
                self._plain.apply(self, [gradient for gradient, _ in pairs], variables)

        if self._horovod.accumulator is None:
            return apply()
        with tf.init_scope():
            state.build(self, variables)
        self._horovod.accumulator.apply_on_last_pass(apply, pairs, tf_variable(self._iterations))
        return None


def _variables_for(optimizer: Any, gradients: Any, given: Any) -> list[Any]:
    """Empty if there is not one for each gradient."""
    variables = list(optimizer._trainable_variables if given is None else given)
    return variables if len(variables) == len(gradients) else []


def distributed_class(plain: type, attributes: dict[str, Any]) -> type:
    if keras.backend.backend() != "tensorflow":
        raise TypeError(
            f"Keras runs on {keras.backend.backend()}, and Horovod needs TensorFlow. Set "
            "KERAS_BACKEND=tensorflow, or change ~/.keras/keras.json."
        )
    cls = type(plain.__name__, (_Keras3, plain), attributes)
    save_as(cls, plain)
    return cls


def reducing_first(apply: Callable[..., Any]) -> Callable[..., Any]:
    """For LossScaleOptimizer, which must see an overflow on all ranks or on none."""

    @functools.wraps(apply)
    def reducing(scaling: Any, grads: Any, trainable_variables: Any = None) -> Any:
        variables = _variables_for(scaling.inner_optimizer, grads, trainable_variables)
        if not is_distributed(scaling) or not variables:
            return apply(scaling, grads, trainable_variables)
        distribution = scaling.inner_optimizer._horovod
        reduced = [gradient for gradient, _ in distribution.given(zip(grads, variables))]
        with distribution.inside.of("apply"):
            return apply(scaling, reduced, variables)

    return reducing
