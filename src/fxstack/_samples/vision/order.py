"""Which examples each step and each rank gets, and which are checked before training."""

from __future__ import annotations

import itertools
import random
from typing import Iterator

from fxstack._errors import BadInputError
from fxstack._files import Json

PROBES = 256  # every rank reads these, so their number must not grow with the data set


def steps_per_epoch(examples: int, values: Json, ranks: int) -> int:
    if examples < values["batch"] * ranks:
        raise BadInputError(
            f"A step takes {ranks} x {values['batch']} images, but {values['data']} has {examples}. "
            "Lower --batch, or use fewer ranks."
        )
    return int(examples // (values["batch"] * ranks))


def share(examples: int, values: Json, rank: int, ranks: int, first_step: int) -> Iterator[list[int]]:
    """For each step without end, the numbers of this rank's examples.

    All ranks shuffle alike, so the step's number alone says what it takes, and resuming reads nothing twice.
    """
    batch, steps = values["batch"], steps_per_epoch(examples, values, ranks)
    first_epoch, skipped = divmod(first_step, steps)
    for epoch in itertools.count(first_epoch):
        numbers = list(range(examples))
        chance(values["seed"], epoch).shuffle(numbers)
        for step in range(skipped if epoch == first_epoch else 0, steps):
            start = (step * ranks + rank) * batch
            yield numbers[start : start + batch]


def chance(*key: object) -> random.Random:
    """The same numbers for the same key, in every process."""
    return random.Random(repr(key))  # noqa: S311


def probes(examples: int) -> range:
    """All of a small data set, and an even spread of a large one."""
    return range(0, examples, -(-examples // PROBES))
