"""All around one run of an upstream program: the ranks, its folder, its log and the result."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import logging
import math
import os
import random
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._runtime.samples.communicators import Communicator, HorovodCommunicator, SingleRank
from fxstack._runtime.samples.job import Job
from fxstack._runtime.samples.progress import Meter, Progress, say
from fxstack._runtime.samples.upstream import logs
from fxstack._runtime.samples.upstream.checkpoints import RUN, Checkpoints


@contextlib.contextmanager
def start(job: Job, reader: logs.Reader) -> Iterator[Session]:
    os.environ.pop("TF_CONFIG", None)  # upstream would wait for those workers
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fxstack-sample-")))
        stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        session = Session(job, reader, scratch, stack)
        try:
            yield session
        except tf.errors.ResourceExhaustedError as error:
            reason = error.message.splitlines()[0]
            raise FxstackError(f"{reason}. Free some space, or if it is memory, lower --batch.") from None
        except tf.errors.OpError:
            session.require_sound_data()
            raise


class Session(logging.Handler):
    """Takes every log record of this process. Only errors and progress are shown."""

    def __init__(self, job: Job, reader: logs.Reader, scratch: Path, stack: contextlib.ExitStack) -> None:
        super().__init__()
        self.job, self.scratch, self._reader = job, scratch, reader
        self.comm: Communicator = SingleRank(job) if job.ranks == 1 else HorovodCommunicator.start(job)
        self.checkpoints = Checkpoints(job.output, scratch / "model")
        # Rank 0 alone looks at the folder, so the nodes need not share it.
        self.first_step: int = self.comm.gather(self.checkpoints.step)[0]
        # Upstream's readers start afresh, and must not repeat the order of the job before.
        self.seed = (job.values["seed"] + job.rank + job.ranks * self.first_step) % 2**31
        for seed in (random.seed, np.random.seed, tf.random.set_seed):
            seed(self.seed)
        self.lines: list[str] = []
        self._bad_data: FxstackError | None = None
        self._seconds = 0.0
        self._meter = Meter(job.examples_per_step, 1, job.values["warmup_steps"], {})
        self._progress = Progress(RUN, job.input.steps)
        stack.callback(self._progress.close)
        self._log = self._events = None
        if job.output:
            folder = job.output.folder / RUN
            self._log = stack.enter_context((folder / "upstream.log").open("a", 1, encoding="utf-8"))
            events = folder.absolute() / f"events.out.tfevents.{int(time.time())}.{socket.gethostname()}"
            self._events = stack.enter_context(tf.io.TFRecordWriter(str(events)))
        self._listen()
        stack.callback(logging.root.removeHandler, self)

    def _listen(self) -> None:
        from absl import logging as absl_logging

        absl_logging.set_verbosity(absl_logging.INFO)
        tf.get_logger().handlers.clear()
        logging.root.handlers[:] = [self]
        logging.root.setLevel(logging.INFO)
        logging.captureWarnings(True)

    def emit(self, record: logging.LogRecord) -> None:
        line = record.getMessage()
        if self._log:
            self._log.write(f"{record.levelname}:{record.name}:{line}\n")
        if record.levelno >= logging.ERROR:
            say(line)
        step = self._reader(line)
        if step or logs.resnet_infer(line):
            self.lines.append(line)
        if step:
            self._seconds = step.seconds or self._seconds  # BERT's time comes a line before its loss
            if step.loss is not None:
                self._show(step.number, step.loss, step.examples)

    def _show(self, step: int, loss: float, rate: float | None) -> None:
        if not math.isfinite(loss):
            raise FxstackError(f"The loss is {loss} at step {step}. Lower --rate.")
        self.checkpoints.losses = logs.ends([*self.checkpoints.losses, loss])
        examples = rate * self._seconds if rate else self.job.examples_per_step
        self._meter.add(self._seconds or math.inf, {"loss": loss}, {"examples": examples})
        if self.job.rank == 0:
            self._progress.show(step, self._meter)
        if self._events:  # not by tf.summary: the Estimator logs from inside a graph
            event = tf.compat.v1.Event(wall_time=time.time(), step=step)
            event.summary.value.add(tag="loss", simple_value=loss)
            if self._seconds:
                event.summary.value.add(tag="examples_per_second", simple_value=examples / self._seconds)
            self._events.write(event.SerializeToString())
            self._events.flush()

    def dataset(self, items: Iterator[Any], types: Any, shapes: Any) -> Any:
        """A reader's refusal ends it, and is kept: TensorFlow would bury the message in its own."""

        def guarded() -> Iterator[Any]:
            try:
                yield from items
            except FxstackError as error:
                self._bad_data = error

        return tf.data.Dataset.from_generator(guarded, types, shapes)

    def require_sound_data(self) -> None:
        if self._bad_data:
            raise self._bad_data from None

    def distribute(self, optimizer: Any, clip: float | None = None) -> None:
        """Have a Keras optimizer apply the mean of all ranks' gradients."""
        apply = optimizer.apply_gradients

        @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
        def apply_mean(pairs: Any, **options: Any) -> Any:
            gradients, variables = zip(*(pair for pair in pairs if pair[0] is not None))
            means = [self.comm.mean(gradient) for gradient in gradients]
            return apply(zip(tf.clip_by_global_norm(means, clip)[0] if clip else means, variables), **options)

        optimizer.apply_gradients = apply_mean

    def broadcast(self, model: Any, optimizer: Any) -> None:
        """Not in the order of optimizer.variables(), which differs on a rank that restored a checkpoint."""
        slots = []
        for variable, name in itertools.product(
            model.trainable_variables, sorted(optimizer.get_slot_names())
        ):
            with contextlib.suppress(KeyError):  # a variable without a gradient has none
                slots.append(optimizer.get_slot(variable, name))
        self.comm.broadcast([*model.variables, optimizer.iterations, *slots])

    def finish(self, weights: Sequence[Any], data: str, export: Callable[[Path], object]) -> Json:
        """The figures, on rank 0. `weights` are arrays. `export` makes a SavedModel under a folder."""
        job, digest = self.job, hashlib.sha256()
        for array in weights:
            digest.update(array.tobytes())
        digests = set(self.comm.gather(digest.hexdigest()))
        if len(digests) > 1:
            raise FxstackError(
                f"The ranks ended with {len(digests)} different sets of weights. Run `fxstack doctor`."
            )
        if job.rank:
            return {}
        logged = logs.steps(self._reader, self.lines)
        if len(logged) != job.input.steps - self.first_step:
            raise FxstackError(
                f"Upstream's log has {len(logged)} steps, not {job.input.steps - self.first_step}. "
                "Give --output, and read train/upstream.log there."
            )

        def write(target: Path) -> None:
            export(self.scratch / "export")
            shutil.move(str(next(self.scratch.glob("export/**/saved_model.pb")).parent), target)

        model = job.output and job.output.write_model(RUN, write)
        return {
            "steps": job.input.steps,
            "resumed_from": self.first_step,
            **logs.fall(self.checkpoints.losses),
            **logs.speed(logged, job.examples_per_step, job.values["warmup_steps"]),
            "data": data,
            "weights_sha256": digest.hexdigest() if weights else None,
            "model": str(model.absolute()) if model else None,
        }
