"""Keeping exclusions from weight decay in a saved model, where Keras has no place for them.

They are saved as the end of the optimizer's name: a bit for each of its weights, in hexadecimal. The name is
the one setting that every format keeps and that Keras without Horovod accepts with any value.
"""

from __future__ import annotations

import re
from typing import Any

_SUFFIX = re.compile(r"\.no-decay-([0-9a-f]+)$")


def take_from_name(optimizer: Any) -> int:
    found = _SUFFIX.search(vars(optimizer).get("name") or "")
    if not found:
        return 0
    optimizer.name = optimizer.name[: found.start()]
    return int(found[1], 16)


class Exclusions:
    def __init__(self, optimizer: Any) -> None:
        self._loaded, self._seen = take_from_name(optimizer), 0

    def decays(self, place: int | None, by_keras: bool) -> bool:
        """`place` is the weight's among those of the optimizer."""
        if place is None:
            return by_keras
        if not by_keras:
            self._seen |= 1 << place
        return by_keras and not self._loaded >> place & 1

    def added_to(self, config: dict[str, Any]) -> dict[str, Any]:
        excluded = self._loaded | self._seen
        return {**config, "name": f"{config['name']}.no-decay-{excluded:x}"} if excluded else config
