"""Giving every rank the same metrics, so that callbacks decide alike."""

from __future__ import annotations

from typing import Any

import numpy as np

from .ranks import Ranks


def average(logs: dict[str, Any], ranks: Ranks) -> None:
    """In place. A metric that only some ranks have, as when one alone validates, goes to all."""
    everyones = ranks.gather({name: value for name, value in logs.items() if _is_numeric(value)})
    for name in dict.fromkeys(name for each in everyones for name in each):
        values = [each[name] for each in everyones if name in each]
        if all(np.array_equal(value, values[0]) for value in values):
            logs[name] = values[0]
        elif len({np.shape(value) for value in values}) == 1:
            mean = np.mean(np.array(values, np.float64), axis=0)
            logs[name] = mean if mean.ndim else float(mean)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, (int, float, np.ndarray, np.generic)) and np.asarray(value).dtype.kind in "iuf"
