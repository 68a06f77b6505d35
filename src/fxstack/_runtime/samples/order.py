"""Which examples a rank takes in which step. It follows from the step alone, so a resume needs no state."""

from __future__ import annotations

import itertools
import random
from typing import Callable, Iterator, Sequence, TypeVar

_T = TypeVar("_T")


def generator(*keys: object) -> random.Random:
    """The same in every process."""
    return random.Random(repr(keys))  # noqa: S311


def shuffled(items: Sequence[_T], *keys: object) -> list[_T]:
    return generator(*keys).sample(items, len(items))


def deal(epoch: Callable[[int], list[_T]], each: int, rank: int, ranks: int, step: int) -> Iterator[list[_T]]:
    """This rank's `each` items of every step from `step` on. Those that fill no last step are left out."""
    steps = len(epoch(0)) // (each * ranks)
    first, skipped = divmod(step, steps)
    for number in itertools.count(first):
        items = epoch(number)
        for place in range(skipped if number == first else 0, steps):
            start = (place * ranks + rank) * each
            yield items[start : start + each]
