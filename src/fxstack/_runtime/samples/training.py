"""All around a sample's training step: resuming, timing, progress, TensorBoard, checkpoints and the model."""

from __future__ import annotations

import hashlib
import json
import math
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._runtime.samples.communicators import Communicator
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.output import step_of
from fxstack._runtime.samples.progress import Meter, Progress, say

_LOG_POINTS = 200  # of each curve in TensorBoard


def state_of(optimizer: Any) -> list[Any]:
    """Keras 2 has a method for it, and Keras 3 a list."""
    return list(optimizer.variables() if callable(optimizer.variables) else optimizer.variables)


class Training:
    """One run of a job. Every rank makes the same calls: track, record in each of steps, finish."""

    def __init__(self, job: Job, comm: Communicator, name: str) -> None:
        self._job, self._comm, self._name = job, comm, name
        self._checkpoint = job.output.resume_from.get(name) if job.output else None
        # Rank 0 alone looks at the folder, so the nodes need not share it.
        self.first_step: int = comm.gather(step_of(self._checkpoint) if self._checkpoint else 0)[0]

    def track(self, variables: Sequence[Any]) -> None:
        """Name all that a checkpoint must hold. Rank 0 loads the last one; broadcast the variables next."""
        job, history = self._job, {}
        self._variables = list(variables)
        if self._checkpoint:
            history = self._load(self._checkpoint)
            say(f"{self._name}: resuming after step {self.first_step}, from {self._checkpoint}")
        warmup = job.values["warmup_steps"]
        self._meter = Meter(job.examples_per_step, job.input.steps_per_epoch, warmup, history)

    def steps(self) -> Iterator[int]:
        """The steps that are left, counted from 0."""
        job, last = self._job, self._job.input.steps
        progress = Progress(self._name, last)
        logs = job.output and tf.summary.create_file_writer(str(job.output.folder / self._name))
        log_every = max(1, last // _LOG_POINTS)
        try:
            for done in range(self.first_step + 1, last + 1):
                self._step, self._started = done, time.perf_counter()
                yield done - 1
                if job.rank == 0:
                    progress.show(done, self._meter)
                if logs and (done % log_every == 0 or done == last):
                    self._log(logs, log_every)
                if job.output and (done % job.values["checkpoint_every"] == 0 or done == last):
                    job.output.write_checkpoint(self._name, done, self._save)
        finally:
            progress.close()
            if logs:
                logs.close()

    def record(self, counts: Json | None = None, /, **tensors: Any) -> None:
        """This step's loss and other metrics, as means over all ranks. `counts` are their sums."""
        metrics = {name: float(tensor) for name, tensor in tensors.items()}
        counted = {name: float(tensor) for name, tensor in (counts or {}).items()}
        self._meter.add(time.perf_counter() - self._started, metrics, counted)
        if not math.isfinite(metrics["loss"]):
            raise FxstackError(f"The loss is {metrics['loss']} at step {self._step}. Lower --rate.")

    def finish(self, predict: Callable[[Any], Any], weights: Sequence[Any], test: Any) -> Json:
        """The run's figures, on rank 0. `test` has `score(predict)`, and `example`: arrays to predict on."""
        digest = hashlib.sha256(b"".join(variable.numpy().tobytes() for variable in weights)).hexdigest()
        digests = set(self._comm.gather(digest))
        if len(digests) > 1:
            raise FxstackError(
                f"The ranks ended with {len(digests)} different sets of weights. Run `fxstack doctor`."
            )
        job = self._job
        if job.rank:
            return {}
        model = job.output and job.output.write_model(
            self._name, lambda folder: _save_model(folder, predict, weights, test.example)
        )
        return {
            "steps": job.input.steps,
            "resumed_from": self.first_step,
            **self._meter.figures(),
            **test.score(predict),
            "weights_sha256": digest,
            "model": str(model.absolute()) if model else None,
        }

    def _log(self, logs: Any, steps: int) -> None:
        with logs.as_default():
            speed = {"examples_per_second": self._meter.examples_per_second}
            for name, value in {**self._meter.recent(steps), **speed}.items():
                if value is not None:
                    tf.summary.scalar(name, value, self._step)
        logs.flush()

    def _save(self, stream: Any) -> None:
        record = json.dumps({"format": 1, "history": self._meter.history})
        np.savez(stream, *(variable.numpy() for variable in self._variables), record=record.encode())

    def _load(self, checkpoint: Path) -> Json:
        with np.load(checkpoint) as archive:
            record = json.loads(archive["record"].item())
            arrays = [archive[f"arr_{index}"] for index in range(len(archive.files) - 1)]
        shapes = [tuple(variable.shape) for variable in self._variables]
        if record["format"] != 1 or [array.shape for array in arrays] != shapes:
            raise FxstackError(
                f"{checkpoint} does not fit this release's model. "
                "Go on with the release that wrote it, or give another --output."
            )
        for variable, array in zip(self._variables, arrays):
            variable.assign(array)
        return dict(record["history"])


def _save_model(folder: Path, predict: Callable[[Any], Any], weights: Sequence[Any], example: Any) -> None:
    module = tf.Module()
    module.weights = list(weights)

    def spec(array: Any, name: str = "inputs") -> Any:
        return tf.TensorSpec((None, *array.shape[1:]), array.dtype, name=name)

    inputs = {key: spec(example[key], key) for key in example} if isinstance(example, dict) else spec(example)
    module.predict = tf.function(lambda batch: predict(batch), input_signature=[inputs], autograph=False)
    try:
        tf.saved_model.save(module, str(folder), signatures=module.predict)
        loaded = tf.saved_model.load(str(folder))
    except tf.errors.OpError as error:
        raise OSError(0, error.message) from None
    answers = zip(*(tf.nest.flatten(each(example)) for each in (loaded.predict, module.predict)))
    if not all(np.allclose(saved, trained, rtol=1e-3, atol=1e-3) for saved, trained in answers):
        raise FxstackError("The saved model answers otherwise than the trained one. Run `fxstack doctor`.")
