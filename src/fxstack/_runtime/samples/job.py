"""How every sample starts: check all that can be checked, and only then import TensorFlow and train."""

from __future__ import annotations

import importlib.util
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fxstack._core.files import Json
from fxstack._runtime.samples import launcher
from fxstack._runtime.samples.output import Output
from fxstack._runtime.samples.sample import Sample


class Input(NamedTuple):
    content: Any
    steps: int
    steps_per_epoch: int
    identity: Json | None = None  # what must stay the same in the data for a job to resume


@dataclass(frozen=True)
class Job:
    sample: Sample
    values: Json
    rank: int
    ranks: int
    input: Input
    output: Output | None  # only rank 0 has one, so no other can write

    @property
    def examples_per_step(self) -> int:
        return int(self.values["batch"] * self.ranks)


def prepare(sample: Sample, values: Json, deployed: Path, dry_run: bool = False) -> Job:
    # A dry run may come before the launcher has written TF_CONFIG.
    by_tf_config = sample.uses_tf_config and ("TF_CONFIG" in os.environ or not dry_run)
    rank, ranks = (launcher.by_tf_config if by_tf_config else launcher.by_horovod)(os.environ)
    data = _module(sample.upstream if runs_upstream(sample) else sample.reader).load(values, deployed, ranks)
    output = None
    if values["output"] and rank == 0:
        fixed = {parameter.name: values[parameter.name] for parameter in sample.parameters if parameter.fixed}
        identity = {"sample": sample.name, "ranks": ranks, **fixed, **(data.identity or {})}
        output = Output(Path(values["output"]), identity, sample.runs)
        (output.examine if dry_run else output.claim)(data.steps)
    return Job(sample, values, rank, ranks, data, output)


def train(job: Job) -> Json:
    return dict(_module(job.sample.upstream if runs_upstream(job.sample) else job.sample.module).run(job))


def runs_upstream(sample: Sample) -> bool:
    """Whether this is the vendor's TensorFlow, told without importing it: only that has the Estimator."""
    return bool(sample.upstream and importlib.util.find_spec("tensorflow_estimator"))


def _module(name: str) -> Any:
    return importlib.import_module(f"fxstack._runtime.samples.{name}")
