"""What the catalog says of a sample, and the parameters that all have."""

from __future__ import annotations

from typing import Any, NamedTuple

from fxstack._runtime.samples.parameters import FOLDER, RATE, Parameter, one_of, whole


class Sample(NamedTuple):
    name: str
    summary: str
    module: str  # its run(job) trains, and returns each run's figures by the run's name
    reader: str  # its load(values, deployed, ranks) checks the data without TensorFlow, and returns an Input
    parameters: tuple[Parameter, ...]
    runs: tuple[str, ...] = ("train",)
    uses_tf_config: bool = False  # its ranks meet by TF_CONFIG, not by Horovod
    upstream: str = ""  # on TensorFlow 2.2, this module's load and run take the place of the two above


def common(batch: int, rate: float, checkpoint_every: int, replicas: int = 1) -> tuple[Parameter, ...]:
    return (
        Parameter("size", one_of("full", "small"), "full", "small takes seconds"),
        Parameter("output", FOLDER, None, "write checkpoints, logs and the model here, and resume from here"),
        Parameter("data", FOLDER, None, "the data set's files, if not the deployed ones"),
        Parameter("batch", whole(replicas), batch, "examples in a step, for each rank", fixed=True),
        Parameter("rate", RATE, rate, "the learning rate", fixed=True),
        Parameter("seed", whole(0), 0, "for the first weights and the order of the data", fixed=True),
        Parameter("checkpoint_every", whole(1), checkpoint_every, "steps between checkpoints"),
        Parameter("warmup_steps", whole(0), 10, "steps after each start that are not timed"),
    )


def changed(parameters: tuple[Parameter, ...], **changes: dict[str, Any]) -> tuple[Parameter, ...]:
    """Such as changed(common(...), batch={"small": 8})."""
    return tuple(each._replace(**changes.get(each.name, {})) for each in parameters)
