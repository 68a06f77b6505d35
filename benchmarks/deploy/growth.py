"""How the controller's cost grows from a small cluster to a large one."""

from __future__ import annotations

from statistics import median
from typing import Sequence

from benchmarks.deploy.cost import Cost


def describe(pairs: Sequence[tuple[Cost, Cost]]) -> str:
    """Each pair is a small run and a large one close in time, so a drift in speed cancels in its ratio."""
    cpu = [large.controller_cpu / small.controller_cpu for small, large in pairs]
    memory = [large.controller_memory / small.controller_memory for small, large in pairs]
    return f"{_times(cpu)} the controller's CPU time, {_times(memory)} its memory"


def _times(ratios: list[float]) -> str:
    spread = f" (median of {len(ratios)}: {min(ratios):.2f} to {max(ratios):.2f})" if len(ratios) > 1 else ""
    return f"{median(ratios):.2f} times{spread}"
