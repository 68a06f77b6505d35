"""Data-parallel `fit`: one start, averaged gradients and metrics, one end, and the guard against drift."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
import sys
from typing import Any, Callable, Iterator

import horovod.tensorflow as hvd
import tensorflow as tf

from . import marks, metrics, ranks, start, state
from .broadcast import is_table
from .drift import Guard
from .optimizer import Settings, distribute, is_distributed
from .ranks import Ranks
from .stopping import Vote
from .versions import has_own_step, is_from_keras

_BROADCAST = "BroadcastGlobalVariablesCallbackImpl"
# A program that uses one of these means all ranks to train one model.
_SIGNS = (_BROADCAST, "MetricAverageCallbackImpl", "LearningRateWarmupCallbackImpl")
_STOPS_IN_AN_EPOCH = not tf.__version__.startswith("2.2.")
# The functions that reduced gradients when they were traced.
_reducing = marks.IdentitySet()


def keeping_ranks_together(fit: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(fit)

    @functools.wraps(fit)
    def fit_together(model: Any, *args: Any, **kwargs: Any) -> Any:
        is_alone = not ranks.is_started() or hvd.size() == 1
        if is_alone or os.environ.get("HOROVOD_INDEPENDENT_RANKS") == "1":
            return fit(model, *args, **kwargs)
        call = signature.bind(model, *args, **kwargs)
        given: Any = call.arguments.get("callbacks")
        is_list_object = hasattr(given, "callbacks")
        theirs = tf.nest.flatten(given.callbacks if is_list_object else given or [])
        with _Fit(model, theirs).running() as callbacks, contextlib.ExitStack() as cleanup:
            if is_list_object:
                cleanup.callback(setattr, given, "callbacks", given.callbacks)
                given.callbacks = callbacks
            else:
                call.arguments["callbacks"] = callbacks
            return fit(*call.args, **call.kwargs)

    return fit_together


def _is_a(callback: Any, *names: str) -> bool:
    return any(cls.__name__ in names for cls in type(callback).__mro__)


def _may_stop_an_epoch(callback: Any) -> bool:
    """Of Keras's and Horovod's own callbacks, only one does."""
    is_known = is_from_keras(type(callback)) or type(callback).__module__.startswith("horovod.")
    if not _STOPS_IN_AN_EPOCH or (is_known and not _is_a(callback, "TerminateOnNaN", "LambdaCallback")):
        return False
    hooks = [
        getattr(callback, f"on_{kind}_{end}") for kind in ("batch", "train_batch") for end in ("begin", "end")
    ]
    return not all(getattr(hook, "_is_default", False) for hook in hooks)


def _hooks(**methods: Callable[..., None]) -> Any:
    """A callback that costs nothing in the hooks that it lacks."""
    callback = tf.keras.callbacks.Callback()
    vars(callback).update(methods, _supports_tf_logs=True)
    return callback


class _Fit:
    """One call of fit. It does nothing unless the call turns out to be data-parallel."""

    def __init__(self, model: Any, callbacks: list[Any]) -> None:
        self._model, self._callbacks = model, callbacks
        self._broadcasts = [callback for callback in callbacks if _is_a(callback, _BROADCAST)]
        distributed = [state.inner(each) for each in start.optimizers_of(model) if is_distributed(each)]
        self._ranks = Ranks(distributed[0].process_set if distributed else None)
        self._has_sign = any(_is_a(callback, *_SIGNS) for callback in callbacks)
        self._is_known = bool(distributed) or self._has_sign
        # A checkpoint only writes, and usually on one rank.
        self._deciders = [c for c in callbacks if hasattr(c, "monitor") and not _is_a(c, "ModelCheckpoint")]
        self._same_deciders = self._has_begun = False
        self._guard: Guard | None = None
        self._vote: Vote | None = None
        self._epoch = 0

    @contextlib.contextmanager
    def running(self) -> Iterator[list[Any]]:
        """Yields the callbacks for Keras. Tracing needs the iterator, so the steps are wrapped too."""
        model = self._model
        if self._has_sign:
            self._distribute_optimizer()
        make, overridden = model.make_train_function, vars(model).get("make_train_function")

        def make_wrapped(*args: Any, **kwargs: Any) -> Any:
            train = make(*args, **kwargs) or model.train_function  # Keras 3 returns nothing
            model.train_function = train if isinstance(train, _Steps) else _Steps(train, self._step)
            return model.train_function

        vars(model)["make_train_function"] = make_wrapped
        try:
            yield self._with_own_callbacks()
        finally:
            del vars(model)["make_train_function"]
            if overridden:
                vars(model)["make_train_function"] = overridden
            if isinstance(getattr(model, "train_function", None), _Steps):
                model.train_function = model.train_function.function
            if self._vote:
                self._vote.close()

    def _with_own_callbacks(self) -> list[Any]:
        self._first = _hooks(on_epoch_begin=self._begin_epoch, on_epoch_end=self._end_steps)
        callbacks = [self._first]
        for callback in self._callbacks:
            if any(callback is decider for decider in self._deciders):
                callbacks.append(_hooks(on_epoch_end=self._average_added_metrics))
            callbacks.append(callback)
        last = _hooks(
            on_train_batch_end=self._end_batch, on_epoch_end=self._end_epoch, on_train_end=self._end
        )
        last._implements_train_batch_hooks = lambda: _STOPS_IN_AN_EPOCH
        return [*callbacks, last]

    def _distribute_optimizer(self) -> None:
        """Keras's own load_model returns a plain one."""
        model, optimizer = self._model, self._model.optimizer
        if not any(optimizer is each for each in start.optimizers_of(model)) or is_distributed(optimizer):
            return
        distribute(optimizer, Settings())
        for callback in self._broadcasts:
            for reference in getattr(callback, "_local_vars", ()):
                optimizer.register_local_var(reference.deref())
        model.train_function = None
        if hvd.rank() == 0 and not has_own_step(model):
            print(
                "Horovod: the model's optimizer was not distributed. It now averages gradients, with the "
                "defaults of hvd.DistributedOptimizer. To resume, prefer hvd.load_model.",
                file=sys.stderr,
            )

    def _step(self, train: Any, iterator: Any) -> Any:
        if not self._has_begun:
            self._has_begun = True
            return self._first_step(train, iterator)
        if not self._guard:
            return train(iterator)
        with self._vote.beside() if self._vote else contextlib.nullcontext():
            logs = train(iterator)
        self._guard.after_step()
        return logs

    def _first_step(self, train: Any, iterator: Any) -> Any:
        if not self._is_known:  # a train_step of the program's own may still use a distributed tape
            before = marks.reduced_early.additions
            logs = train(iterator)
            if marks.reduced_early.additions > before or train in _reducing:
                _reducing.update([train])
                self._begin()
                self._after_first_step()
            return logs
        if self._ranks.size > 1:
            self._begin()
        # Tracing makes constants of some state, so the model is sent before it if it can be.
        has_model = self._broadcast(start.broadcast_model)
        iterator = start.create_variables(self._model, train, iterator)
        has_model = has_model or self._broadcast(start.broadcast_model)
        has_all = has_model and self._broadcast(start.broadcast_optimizers)
        if has_all and self._guard and (self._model.built or self._shared_weights()):
            self._guard.compare()
        logs = train(iterator)
        if not has_all and not (
            self._broadcast(start.broadcast_model) and self._broadcast(start.broadcast_optimizers)
        ):
            raise ValueError("The ranks have different numbers of variables. Build the same model on each.")
        self._after_first_step()
        return logs

    def _after_first_step(self) -> None:
        for callback in self._broadcasts:
            callback.broadcast_done = True
        if self._guard:
            self._guard.after_step()

    def _broadcast(self, send: Callable[..., bool]) -> bool:
        return all(send(self._model, callback.root_rank, self._is_local) for callback in self._broadcasts[:1])

    def _begin(self) -> None:
        """Check that the ranks will take the same steps, since each waits for all others."""
        params = getattr(self._first, "params", None) or {}
        plan = {"steps in an epoch": params.get("steps"), "epochs": params.get("epochs")}
        plan["epochs done"] = self._epoch
        may_stop = any(map(_may_stop_an_epoch, self._callbacks))
        plans, deciders, stops = zip(*self._ranks.gather((plan, len(self._deciders), may_stop)))
        for what in plan:
            counts = sorted({each[what] for each in plans} - {None})
            if len(counts) > 1:
                raise ValueError(
                    f"The ranks have different numbers of {what}, from {counts[0]} to {counts[-1]}, so some "
                    "would wait for ever. Give each the same steps_per_epoch, epochs and initial_epoch."
                )
        self._same_deciders = len(set(deciders)) == 1
        self._guard = Guard(self._model, self._ranks, self._shared_weights)
        self._vote = Vote(self._model, self._ranks) if any(stops) else None

    def _is_local(self, weight: Any) -> bool:
        return weight in marks.local or (
            not is_table(weight)
            and any(weight.ref() in getattr(c, "_local_vars", ()) for c in self._broadcasts)
        )

    def _shared_weights(self) -> list[Any]:
        """Frozen ones too, but not statistics such as batch normalization's, which are each rank's own."""
        weights = start.weights_of(self._model, self._is_local)
        return [weight for weight in weights if not is_table(weight) and weight.trainable]

    def _begin_epoch(self, epoch: int, logs: Any = None) -> None:
        self._epoch = epoch

    def _end_batch(self, batch: int, logs: Any = None) -> None:
        if self._vote:
            self._vote.after_callbacks()

    def _end_steps(self, epoch: int, logs: Any) -> None:
        if self._vote:
            self._vote.at_epoch_end()
        if self._guard:
            self._guard.compare()  # before a callback saves these weights
            metrics.average(logs, self._ranks)

    def _average_added_metrics(self, epoch: int, logs: Any) -> None:
        if self._guard and self._same_deciders:
            metrics.average(logs, self._ranks)

    def _end_epoch(self, epoch: int, logs: Any) -> None:
        if self._guard:
            self._model.stop_training = any(self._ranks.gather(bool(self._model.stop_training)))

    def _end(self, logs: Any = None) -> None:
        if self._guard:
            self._guard.compare()


class _Steps:
    """Stands in for the model's train function while fit runs."""

    def __init__(self, function: Any, step: Callable[[Any, Any], Any]) -> None:
        self.function, self._step = function, step

    def __call__(self, iterator: Any) -> Any:
        return self._step(self.function, iterator)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.function, name)  # TensorBoard draws its graph
