"""Proving that a release trains, before it is activated."""

from __future__ import annotations

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._deploy import scheduler as scheduler_settings
from fxstack._deploy.actions import release
from fxstack._deploy.context import Context
from fxstack._deploy.executor import JobError
from fxstack._node.release import jobs, releases
from fxstack._runtime.launch import spans_nodes, transport
from fxstack._scheduler import hostlist


def train(
    context: Context,
    *,
    candidate: bool,
    named: str | None,
    nodes: int,
    ranks_per_node: int,
    steps: int,
    min_accuracy: float,
    timeout: int,
    allow_tcp: bool,
    submit: Json,
    lost_hosts: list[str],
) -> Json:
    """Unless the last job that passed was the same. A failure is returned, so that it can be recorded."""
    status = context.remote.call(releases.status)
    name = release.target(context, named) if candidate else status["current"]
    if name == "":
        return {}
    if not name and not context.check:
        raise FxstackError(f"No release is active in {context.prefix.root}. Run site.yml.")
    job = _job(context, name or "", nodes, ranks_per_node, submit, lost_hosts)
    last = status["training"]
    if last and last["job"] == job and last["result"]["test_accuracy"] >= min_accuracy:
        return {"host": context.host, "training": last}
    if context.check:
        return {"changed": True}
    if job.get("nodes", nodes) < nodes:
        context.say("Training on one node: this release has no MPI that the scheduler can start on more")
    arguments = ["fashion-mnist", f"--steps={steps}", f"--min-accuracy={min_accuracy:f}"]
    state = (
        "is active; playbooks/rollback.yml goes back" if name == status["current"] else "was not activated"
    )
    try:
        result = _run(context, job, arguments, timeout, submit)
    except JobError as error:
        raise FxstackError(f"{name} could not be proven, and {state}. {error}") from None
    except FxstackError as error:
        return {"release": name, "failure": f"{error}\n{name} failed its training proof, and {state}."}
    problem = transport.verdict(result.get("transport")).problem
    # The nodes are at fault, so the release has not failed; and nothing may stand in a rollback's way.
    if problem and result["backend"] == "mpi" and named is None and not allow_tcp:
        raise FxstackError(f"{problem} {name} {state}. To accept TCP, set fxstack_train_allow_tcp: true.")
    training = {"job": job, "result": result}
    return {"changed": True, "fresh": True, "host": context.host, "release": name, "training": training}


def _job(context: Context, name: str, nodes: int, ranks_per_node: int, submit: Json, lost: list[str]) -> Json:
    names = [each for host, each in context.platform["trainers"].items() if host not in lost]
    job: Json = {"release": name, "hosts": names}
    executor = context.executor if context.runs_jobs else submit["executor"]
    if executor != "ssh":
        mpi = context.remote.call(jobs.mpi_of, release=name)
        job["nodes"] = nodes if spans_nodes(executor, mpi) else 1
    return {**job, "ranks_per_node": ranks_per_node or (2 if job.get("nodes", len(names)) == 1 else 1)}


def _run(context: Context, job: Json, arguments: list[str], timeout: int, submit: Json) -> Json:
    launch = [f"--ranks-per-node={job['ranks_per_node']}"]
    if "nodes" in job:
        launch.append(f"--nodes={job['nodes']}")
    elif len(job["hosts"]) > 1:
        launch.append(f"--hosts={hostlist.fold(job['hosts'])}")
    name, user, shared = job["release"], context.job_user, context.has_network_prefix
    if context.runs_jobs or "nodes" not in job:
        return context.remote.call(
            jobs.sample,
            release=name,
            user=user,
            launch=launch,
            arguments=arguments,
            timeout=timeout,
            shared=shared,
        )
    launch += [f"--time={timeout + scheduler_settings.START_SECONDS}s"]
    launch += [f"--{key}={submit[key]}" for key in ("queue", "account") if submit[key]]
    launch += [f"--scheduler-option={word}" for word in submit["options"]]
    context.say(f"The training proof of {name} is submitted to Slurm, and waits for its turn")
    result = context.remote.call(
        jobs.submit_sample,
        release=name,
        user=user,
        launch=launch,
        arguments=arguments,
        folder=submit["dir"],
        shared=shared,
    )
    if "not_run" in result:
        raise JobError(result["not_run"])
    return result


def record(context: Context, outcome: Json) -> Json:
    """In every prefix of the architecture, since each has its own history."""
    if not context.check and context.is_writer():
        context.remote.call(
            releases.record_training, name=outcome["release"], training=outcome.get("training")
        )
    return {}
