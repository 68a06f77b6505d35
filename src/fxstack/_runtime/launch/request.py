"""What the user asked for, apart from where."""

from __future__ import annotations

from dataclasses import dataclass

GRACE_SECONDS = 120
STALL_SECONDS = 3600  # long enough for one rank to save or evaluate a large model


@dataclass(frozen=True)
class Request:
    command: list[str]
    ranks_per_node: int = 1
    cores_per_rank: int = 0  # 0: an equal share
    bind: str = "cores"  # Linux then prefers the nearest memory; "all" allows no other; or "none"
    oversubscribe: bool = False
    srun: bool = False
    tf_config: bool | None = None  # None: unless it would mislead an Estimator
    label: bool = False
    retries: int = 0
    seconds: int = 0  # 0: no limit of ours
    grace: int | None = None  # between SIGTERM and SIGKILL; None: GRACE_SECONDS, or less in a short job
    stage: bool = False
    stage_dir: str = ""  # "": the node's default
    stage_data: tuple[str, ...] = ()
    stall_timeout: int = STALL_SECONDS  # 0: never
