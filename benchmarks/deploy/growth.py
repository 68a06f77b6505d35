"""How the controller's cost grows from a small cluster to a large one."""

from __future__ import annotations

from statistics import median

from benchmarks.deploy.cost import Cost

Pair = tuple[Cost, Cost]  # a small run, then a large one


def describe(timed: list[Pair], watched: Pair) -> str:
    """A pair's runs are close in time, so a drift in the machine's speed cancels in its ratio."""
    cpu = [large.controller_cpu / small.controller_cpu for small, large in timed]
    spread = f" (median of {len(cpu)}: {min(cpu):.2f} to {max(cpu):.2f})" if len(cpu) > 1 else ""
    memory = watched[1].controller_memory / watched[0].controller_memory
    return f"{median(cpu):.2f} times the controller's CPU time{spread}, {memory:.2f} times its memory"
