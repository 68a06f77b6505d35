"""The guard that compares the shared weights across ranks while `fit` runs."""

from __future__ import annotations

import math
import time
from typing import Any, Callable, NamedTuple

import tensorflow as tf

from .broadcast import receive
from .optimizer import is_distributed
from .ranks import Ranks, fingerprint
from .versions import has_own_step, tf_variable

_SHARE_OF_TIME = 0.002
# Processors and thread counts round differently. A difference of this many last places is no drift.
_ROUNDING = 32
_EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}


class DriftError(RuntimeError):
    """The ranks no longer train one model."""


class _Report(NamedTuple):
    digest: bytes
    interval: int  # the steps after which this rank can afford the next comparison


class Guard:
    def __init__(self, model: Any, ranks: Ranks, shared_weights: Callable[[], list[Any]]) -> None:
        self._model, self._ranks, self._shared_weights = model, ranks, shared_weights
        self._steps, self._due, self._equal_at = 0, 1, -1
        self._cost, self._step_time = 0.0, math.inf
        self._since = time.perf_counter()
        self._weights: list[Any] = []
        self._digest: Any = None

    def after_step(self) -> None:
        self._steps += 1
        if self._steps >= self._due:
            self.compare()

    def compare(self) -> None:
        if self._equal_at < 1:  # the first step can still make weights, and declare some local
            self._choose_weights()
        started = time.perf_counter()
        if self._steps > max(0, self._equal_at):
            self._step_time = (started - self._since) / (self._steps - max(0, self._equal_at))
        interval = math.ceil(self._cost / (_SHARE_OF_TIME * self._step_time))
        reports = self._ranks.gather(_Report(self._digest().numpy().tobytes(), interval))
        if len({report.digest for report in reports}) > 1:
            self._examine(self._weights)
        # The least, since the other ranks' costs include waiting for the slowest.
        self._due = self._steps + max(1, min(report.interval for report in reports))
        self._equal_at, self._since = self._steps, time.perf_counter()
        self._cost = self._since - started

    def _choose_weights(self) -> None:
        weights = self._shared_weights()
        if self._digest is None or list(map(id, weights)) != list(map(id, self._weights)):
            self._weights = weights
            self._digest = tf.function(lambda: fingerprint(weights), autograph=False).get_concrete_function()

    def _examine(self, weights: list[Any]) -> None:
        """Even out differences of rounding, and raise for all others."""
        ranks, first = self._ranks, self._ranks.numbers[0]
        if len(set(ranks.gather(tuple(tuple(weight.shape) for weight in weights)))) > 1:
            raise DriftError(
                "The ranks' models have weights of different shapes. Build the same model on each, or "
                "declare the weights that a rank has to itself with optimizer.register_local_var."
            )
        differing = ""
        for weight in weights:
            own = tf.convert_to_tensor(weight)
            firsts = receive(own, first, ranks, "HorovodBroadcast_drift")
            if _is_rounding(own, firsts):
                weight.assign(firsts)
            else:
                differing = differing or weight.name
        names, rates = zip(*ranks.gather((differing, self._learning_rate())))
        drifted = [(rank, name) for rank, name in zip(ranks.numbers, names) if name]
        if drifted:
            (rank, name), more = drifted[0], len(drifted) - 1
            when = f"after step {self._steps}" if self._steps else "before the first step"
            raise DriftError(
                f"The ranks hold different weights {when} of fit: {name} on rank {rank} is not that of rank "
                f"{first}{f', and {more} more ranks differ' if more else ''}. {self._cause(set(rates))} "
                "If a weight is meant to differ, declare it with optimizer.register_local_var."
            )

    def _learning_rate(self) -> float | None:
        rate = tf_variable(getattr(self._model.optimizer, "learning_rate", None))
        return float(rate) if isinstance(rate, (float, tf.Variable)) else None

    def _cause(self, rates: set[float | None]) -> str:
        if self._equal_at < 0:
            return (
                "They probably started from different weights: give fit the callback "
                "hvd.callbacks.BroadcastGlobalVariablesCallback(0) on every rank."
            )
        if len(rates) > 1:
            listed = ", ".join(f"{rate:g}" for rate in sorted(filter(None, rates))[:4])
            return f"Their learning rates differ ({listed}): run each callback that sets it on every rank."
        if has_own_step(self._model) or not is_distributed(self._model.optimizer):
            return (
                "The model's train_step probably applies gradients that are not averaged: wrap each of its "
                "optimizers in hvd.DistributedOptimizer, or load the model with hvd.load_model."
            )
        return (
            "A callback probably sets or loads weights on some ranks only, or the optimizers' states differ: "
            "run such callbacks, and hvd.callbacks.BroadcastGlobalVariablesCallback(0), on every rank."
        )


def _is_rounding(own: Any, other: Any) -> bool:
    if own.numpy().tobytes() == other.numpy().tobytes():
        return True
    if own.dtype.name not in _EPSILON:
        return False
    tolerance = _ROUNDING * _EPSILON[own.dtype.name] if own.dtype.size > 2 else _EPSILON[own.dtype.name]
    own, other = tf.cast(own, tf.float64), tf.cast(other, tf.float64)
    if bool(tf.reduce_any(tf.math.is_finite(own) != tf.math.is_finite(other))):
        return False
    own, other = (tf.where(tf.math.is_finite(each), each, tf.zeros_like(each)) for each in (own, other))
    return bool(tf.reduce_max(tf.abs(own - other)) <= tolerance * tf.reduce_max(tf.abs(other)))
