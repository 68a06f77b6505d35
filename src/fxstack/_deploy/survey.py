"""Steps that look: probing a node, and planning from all the probes."""

from __future__ import annotations

import time
import uuid

from fxstack import _hosts, _lock, _remote
from fxstack._deploy import bundle, mirror, packages, platforms, scheduler
from fxstack._deploy.context import Context
from fxstack._deploy.executor import Executor
from fxstack._deploy.settings import spack_choices
from fxstack._errors import BadInputError, suggest
from fxstack._files import Json, fingerprint


def probe(context: Context, reuse: bool = False) -> Json:
    if reuse and context.recall("probe"):
        return context.recall("probe")
    settings, stack = context.settings, context.stack
    for arch in stack.platforms:
        _lock.read(stack, arch)
    _ = context.proxy  # refuses a malformed setting now, before any change
    name = settings["node_name"] or context.host
    if _hosts.parse(name) != [name]:
        raise BadInputError(f"{name!r} is not one host name. Set fxstack_node_name.")
    wanted = {key: settings[key] for key in ("build_dir", "job_user", "python", "compiler", "mpi_root")}
    wanted["spack"] = spack_choices(settings, stack)
    probed = (_probe_by_job if context.runs_jobs else _probe_directly)(context, wanted)
    if settings["mirror"] == "none":  # a host that only serves the bundle may be of any kind
        bundle.require_fit(context, probed["facts"])
    return {
        **probed,
        **mirror.offer(context, probed["facts"], name),
        "name": name,
        "stack": str(stack.folder),
        "mpi": settings["mpi"],
        "needs_mpi": settings["mpi"] != "none" and (settings["mpi"] != "auto" or bool(settings["mpi_root"])),
        "adopts_python": bool(settings["python"]),
        "wants_to_build": settings["builder"],
        "spack": wanted["spack"],
        "kernels": settings["kernels"],
    }


def _skew(facts: Json, before: float) -> float:
    return float(facts["time"] - min(max(facts["time"], before), time.time()))


def _probe_directly(context: Context, wanted: Json) -> Json:
    before = time.time()
    facts = _remote.call(context.connection, context.settings["prefix"], "", "probe.facts", **wanted)
    return {"facts": facts, "clock_skew": _skew(facts, before)}


def _probe_by_job(context: Context, wanted: Json) -> Json:
    """One job serves all the plays of a run. What the prefix holds is read afresh, on the login node."""
    settings, hosts = context.settings, [*context.cluster.live, *context.cluster.lost]
    scheduler.check(settings)
    if len(hosts) > 1:
        raise BadInputError(
            f"With fxstack_executor: {settings['executor']} the inventory holds one login node, but this "
            f"has {_hosts.abbreviate(hosts)}. Take the others out, or use --limit."
        )
    arguments = {"wanted": wanted, "candidates": packages.candidates(context)}
    where = {name: value for name, value in settings.items() if name.startswith(("scheduler_", "executor"))}
    asked = fingerprint([arguments, settings["prefix"], where])
    found = context.recall("probe")
    if found.get("asked") != asked:
        before = time.time()
        executor = Executor(context.connection, settings, context.say, settings["prefix"], "")
        found = executor.call("batch_job.survey", **arguments)
        found.update(asked=asked, clock_skew=_skew(found["facts"], before))
    facts = found["facts"]
    held = _remote.call(context.connection, settings["prefix"], facts["arch"], "batch.holdings")
    return {"facts": {**facts, **held}, **{key: found[key] for key in ("asked", "clock_skew", "has_package")}}


def plan(context: Context) -> Json:
    trainers = _trainers(context)
    in_jobs = [*trainers, *context.cluster.compute]
    by_arch: dict[str, dict[str, Json]] = {}
    for host in context.cluster.live:
        probed = context.recall("probe", host)
        by_arch.setdefault(probed["facts"]["arch"], {})[host] = probed
    return {
        "run": uuid.uuid4().hex,
        **mirror.plan({host: probed for probes in by_arch.values() for host, probed in probes.items()}),
        "platforms": {
            arch: {
                **platforms.plan(probes),
                "trainers": {host: probes[host]["name"] for host in trainers if host in probes},
                "job_hosts": {host: probes[host]["name"] for host in in_jobs if host in probes},
                "launcher": next((host for host in trainers if host in probes), ""),
            }
            for arch, probes in by_arch.items()
        },
    }


def _trainers(context: Context) -> list[str]:
    if context.runs_jobs:
        return [context.host]
    cluster, named = context.cluster, context.settings["train_hosts"]
    hosts = _hosts.parse(",".join(named)) if named else cluster.compute or cluster.inventory
    for host in set(hosts) - set(cluster.inventory):
        raise BadInputError(
            f"fxstack_train_hosts: the inventory has no {host}. {suggest(host, cluster.inventory)}"
        )
    return hosts
