"""This process's place among the ranks, as its launcher tells it, before TensorFlow is there to ask."""

from __future__ import annotations

import json
import re
from typing import Mapping, NamedTuple

from fxstack._core.errors import BadInputError

# The innermost launcher comes first: under mpirun, Slurm's variables describe mpirun's daemons.
_RANK = ("HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK")
_SIZE = (
    *("FXSTACK_WORLD_SIZE", "HOROVOD_SIZE", "OMPI_COMM_WORLD_SIZE", "OMPI_MCA_orte_ess_num_procs"),
    *("PMI_SIZE", "SLURM_STEP_NUM_TASKS"),
)
_EXAMPLE = '{"cluster": {"worker": ["cn01:2222", "cn02:2222"]}, "task": {"type": "worker", "index": 0}}'


class Place(NamedTuple):
    rank: int
    ranks: int


def _number(environment: Mapping[str, str], names: tuple[str, ...]) -> int | None:
    return next((int(environment[name]) for name in names if environment.get(name, "").isdecimal()), None)


def by_horovod(environment: Mapping[str, str]) -> Place:
    rank = _number(environment, _RANK)
    if rank is None and "FXSTACK_WORLD_SIZE" not in environment:
        return Place(0, 1)  # by itself, even if in a shell that srun started
    return Place(rank or 0, _number(environment, _SIZE) or 1)


def by_tf_config(environment: Mapping[str, str]) -> Place:
    text, started = environment.get("TF_CONFIG"), by_horovod(environment).ranks
    place = _parse(text) if text is not None else Place(0, 1)
    if started not in (1, place.ranks):
        found = "is not set" if text is None else f"names {place.ranks}"
        raise BadInputError(
            f"{started} workers were started, but TF_CONFIG {found}. Use `fxstack run`, which writes it."
        )
    return place


def _parse(text: str) -> Place:
    try:
        config = json.loads(text)
        cluster, task = config["cluster"], config["task"]
        tasks = [(kind, index) for kind in ("chief", "worker") for index in range(len(cluster.get(kind, [])))]
        addresses = [address for kind in cluster for address in cluster[kind]]
        valid = all(re.fullmatch(r"\S+:\d+", address) for address in addresses)
        if valid and len(set(addresses)) == len(addresses) == len(tasks):
            return Place(tasks.index((task["type"], task["index"])), len(tasks))
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise BadInputError(
        f"TF_CONFIG must list workers, each at a HOST:PORT of its own, and name one as this task: {_EXAMPLE}"
    )
