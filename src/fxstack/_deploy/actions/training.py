"""Proving that the active release trains."""

from __future__ import annotations

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._deploy.context import Context
from fxstack._node.release import jobs, releases
from fxstack._runtime.launch import spans_nodes
from fxstack._scheduler import hostlist


def train(
    context: Context,
    *,
    nodes: int,
    ranks_per_node: int,
    steps: int,
    min_accuracy: float,
    timeout: int,
    switched: bool,
) -> Json:
    """Once per activation and set of nodes. A run that was cut short leaves no record, so the next trains."""
    status, names = context.remote.call(releases.status), list(context.platform["trainers"].values())
    active = status["current"]
    count = _nodes_to_ask_for(context, active, nodes) if context.runs_jobs else len(names)
    per_node = ranks_per_node or (2 if count == 1 else 1)
    job: Json = {"release": active, "since": status["since"], "hosts": names, "ranks_per_node": per_node}
    if context.runs_jobs:
        job["nodes"] = count
    if status["training"] and status["training"]["job"] == job and not (context.check and switched):
        return {"host": context.host, "training": status["training"]}
    if context.check:
        return {"changed": True}
    if not active:
        raise FxstackError(f"No release is active in {context.prefix.root}. Run site.yml.")
    launch = [
        f"--ranks-per-node={per_node}",
        *([f"--hosts={hostlist.fold(names)}"] if len(names) > 1 else []),
    ]
    if context.runs_jobs:
        launch.append(f"--nodes={count}")
        if count < nodes:
            context.say("Training on one node: this release has no MPI that the scheduler can start on more")
    try:
        result = context.remote.call(
            jobs.sample,
            release=active,
            user=context.job_user,
            launch=launch,
            arguments=["fashion-mnist", f"--steps={steps}", f"--min-accuracy={min_accuracy:f}"],
            timeout=timeout,
            shared=context.has_network_prefix,
        )
    except FxstackError as error:
        raise FxstackError(f"{error}\n{active} is active; playbooks/rollback.yml goes back.") from None
    return {"changed": True, "fresh": True, "host": context.host, "training": {"job": job, "result": result}}


def _nodes_to_ask_for(context: Context, release: str | None, wanted: int) -> int:
    mpi = context.remote.call(jobs.mpi_of, release=release) if release else None
    return wanted if spans_nodes(context.executor, mpi) else 1


def record(context: Context, training: Json) -> Json:
    if context.can_write and not context.check:
        context.remote.call(releases.record_training, training=training)
    return {}
