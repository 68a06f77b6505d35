"""Which examples each step and each rank gets, and which are checked before training."""

from __future__ import annotations

from typing import Iterator

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples.order import deal, generator

SPOT_CHECKS = 256  # every rank reads these, so their number must not grow with the data set


def steps_per_epoch(examples: int, values: Json, ranks: int) -> int:
    if examples < values["batch"] * ranks:
        raise BadInputError(
            f"A step takes {ranks} x {values['batch']} images, but {values['data']} has {examples}. "
            "Lower --batch, or use fewer ranks."
        )
    return int(examples // (values["batch"] * ranks))


def share(examples: int, values: Json, rank: int, ranks: int, first_step: int) -> Iterator[list[int]]:
    """For each step without end, the numbers of this rank's examples."""

    def epoch(number: int) -> list[int]:
        numbers = list(range(examples))
        generator(values["seed"], number).shuffle(numbers)
        return numbers

    return deal(epoch, values["batch"], rank, ranks, first_step)


def spot_checks(examples: int) -> range:
    """All of a small data set, and an even spread of a large one."""
    return range(0, examples, -(-examples // SPOT_CHECKS))
