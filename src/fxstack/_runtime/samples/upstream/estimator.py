"""The patches to upstream's ResNet."""

from __future__ import annotations

import logging
import statistics
import time
from typing import Any

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from official.r1.resnet import imagenet_main, imagenet_preprocessing, resnet_run_loop
from official.r1.utils import export
from official.utils.logs import logger

from fxstack._core.files import Json
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.upstream import code, logs
from fxstack._runtime.samples.upstream.checkpoints import KEEP
from fxstack._runtime.samples.upstream.session import Session, start


def run(job: Job) -> Json:
    values = job.values
    with start(job, logs.resnet_train) as session:
        weights = _Weights()
        estimators = _patch(session, weights)
        code.need(imagenet_main, "define_imagenet_flags")()
        code.call(
            imagenet_main.__name__,
            model_dir=session.checkpoints.folder,
            use_synthetic_data=not job.input.content,
            batch_size=values["batch"],
            max_train_steps=job.input.steps,
            train_epochs=1,
            num_gpus=0,
            distribution_strategy="off",
            data_format="channels_last",  # the default, but for wheels that were built for CUDA
            hooks="",
        )

        session.require_sound_data()

        def save(folder: object) -> None:
            side = values["image_size"]
            inputs = export.build_tensor_serving_input_receiver_fn([side, side, 3], batch_size=None)
            estimators[0].export_saved_model(str(folder), inputs)

        trained = session.finish(weights.arrays, "folder" if job.input.content else "synthetic", save)
        return session.comm.result({"train": trained, "infer": _inference(session)})


def _patch(session: Session, weights: _Weights) -> list[Any]:
    job, estimators = session.job, []
    # It asks a cloud's metadata server where it runs, and may start a child process.
    code.replace(code.need(logger, "BaseBenchmarkLogger"), "log_run_info", lambda *_, **__: None)
    code.replace(imagenet_main, "DEFAULT_IMAGE_SIZE", job.values["image_size"])
    code.replace(imagenet_main, "input_fn", lambda is_training, **_: _folder(session, is_training))
    # Upstream's rate rises from 0 over five passes through ImageNet, so a short run would learn nothing.
    code.replace(resnet_run_loop, "learning_rate_with_decay", lambda **_: lambda step: job.values["rate"])

    @code.around(tf.compat.v1.train, "MomentumOptimizer")
    def _optimizer(make: Any, **options: Any) -> Any:
        return hvd.DistributedOptimizer(make(**options)) if job.ranks > 1 else make(**options)

    @code.around(tf.estimator, "Estimator")
    def _estimator(make: Any, config: Any, **options: Any) -> Any:
        # Every rank needs the last checkpoint, to evaluate; the others' folders are temporary.
        every = job.values["checkpoint_every"] if session.checkpoints.wanted else job.input.steps
        saving = {"save_checkpoints_secs": None, "save_checkpoints_steps": every, "keep_checkpoint_max": KEEP}
        seed = job.values["seed"] + job.rank  # the synthetic batch follows from it, also after a resume
        estimator = make(
            config=config.replace(log_step_count_steps=1, tf_random_seed=seed, **saving), **options
        )
        train, evaluate = estimator.train, estimator.evaluate

        def train_together(hooks: list[Any], **options: Any) -> None:
            if session.first_step < job.input.steps:  # which only rank 0's folder would tell
                broadcast = [hvd.BroadcastGlobalVariablesHook(0)] if job.ranks > 1 else []
                train(hooks=[*hooks, *broadcast, weights], saving_listeners=[_Saved(session)], **options)
                session.require_sound_data()  # the Estimator takes the data's end for the end of training

        steps, timer = job.values["infer_steps"], _Timer(job.ranks)
        estimator.train = train_together
        estimator.evaluate = lambda input_fn, **_: evaluate(input_fn, steps, hooks=[timer])
        estimators.append(estimator)
        return estimator

    return estimators


def _folder(session: Session, training: bool) -> Any:
    job = session.job
    shape = (job.values["batch"], job.values["image_size"], job.values["image_size"], 3)
    first = session.first_step if training else 0
    batches = job.input.content.batches(job.values, job.rank, job.ranks, first, training)
    means = np.float32(code.need(imagenet_preprocessing, "_CHANNEL_MEANS"))
    arrays = ((np.frombuffer(pixels, np.uint8).reshape(shape) - means, labels) for pixels, labels in batches)
    return session.dataset(arrays, (tf.float32, tf.int32), (shape, shape[:1])).prefetch(1)


def _inference(session: Session) -> Json:
    """Each rank evaluates by itself, so their rates are added."""
    values = session.job.values
    own = logs.speed(logs.steps(logs.resnet_infer, session.lines), values["batch"], values["warmup_steps"])
    every = session.comm.gather(own)
    if own["timed_steps"]:
        own["seconds_per_step"] = statistics.fmean(each["seconds_per_step"] for each in every)
        own["examples_per_second"] = sum(each["examples_per_second"] for each in every)
    return {"steps": values["infer_steps"], **own}


class _Weights(tf.estimator.SessionRunHook):  # type: ignore[misc]
    def __init__(self) -> None:
        self.arrays: list[Any] = []

    def end(self, graph_session: Any) -> None:
        self.arrays = graph_session.run(tf.compat.v1.trainable_variables())


class _Saved(tf.estimator.CheckpointSaverListener):  # type: ignore[misc]
    def __init__(self, session: Session) -> None:
        self._session = session

    def after_save(self, _: object, step: int) -> None:
        self._session.checkpoints.record(int(step))


class _Timer(tf.estimator.SessionRunHook):  # type: ignore[misc]
    def __init__(self, ranks: int) -> None:
        self._ranks, self._step = ranks, 0

    def begin(self) -> None:
        self._barrier = hvd.allreduce(tf.constant(0.0)) if self._ranks > 1 else tf.no_op()

    def after_create_session(self, graph_session: Any, _: object) -> None:
        graph_session.run(self._barrier)  # so that all ranks load the node at once

    def before_run(self, run_context: object) -> None:
        self._started = time.perf_counter()

    def after_run(self, run_context: object, run_values: object) -> None:
        self._step += 1
        logging.info("step = %d time = %.6f [sec]", self._step, time.perf_counter() - self._started)
