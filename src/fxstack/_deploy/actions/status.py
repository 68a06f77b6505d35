"""Reports on the cluster: each node's drift, and the last lines of a deployment."""

from __future__ import annotations

import shlex

from fxstack._checks import drift, installed
from fxstack._core.files import Json
from fxstack._deploy.context import Context
from fxstack._deploy.records import Node, Platform
from fxstack._node.facts.records import Facts
from fxstack._node.release import state
from fxstack._runtime.launch import transport
from fxstack._scheduler import hostlist


def read(context: Context, verify: str) -> Json:
    sizes = context.host == context.platform["hosts"][0]
    found = context.remote.call(state.describe, files=verify == "full", sizes=sizes)
    return {"host": context.host, "state": found}


def compare(context: Context, results: list[Json], lost_hosts: list[str]) -> Json:
    states = {result["host"]: result["state"] for result in results}
    states.update({host: {"error": "see above."} for host in lost_hosts})
    planned = {arch: platform["release"] for arch, platform in context.plan["platforms"].items()}
    lines = [*installed.render(installed.listing(states)), drift.render(drift.judge(states, planned))]
    return {"text": "\n".join(lines)}


def summarize(
    context: Context,
    *,
    nodes: list[Node],
    activations: list[Json],
    trainings: list[Json],
    lost_hosts: list[str],
    modulefile_link_dir: str,
) -> Json:
    """What is active where, whether it trains, and what to type next."""
    live = {node["host"]: node["facts"] for node in nodes}
    activated = {result["host"]: result["release"] for result in activations if "release" in result}
    offered = {result["host"]: result["offered"] for result in activations if "offered" in result}
    trained = {result["host"]: result for result in trainings if "training" in result}
    lines, example = [], context.platform
    for arch, platform in context.plan["platforms"].items():
        by_release: dict[str, list[str]] = {}
        for host in filter(live.get, platform["hosts"]):
            name = activated.get(host) or live[host]["install"]["current"] or "no release"
            by_release.setdefault(name, []).append(host)
        for name, hosts in by_release.items():
            where = f"{hostlist.abbreviate(hosts)} ({arch}, {live[hosts[0]]['paths']['prefix']['path']})"
            lines.append(f"{'Would be active' if context.check else 'Active'}: {name} on {where}")
        for name in {offered[host] for host in platform["hosts"] if host in offered}:
            lines.append(f"Not active yet: {name}. Try it with `module load fxstack/{name}`.")
        if platform["launcher"] in live:
            example = platform
            lines += _training(trained.get(platform["launcher"], {}))
    if lost_hosts:
        lines.append(f"Failed or unreachable, see above: {hostlist.abbreviate(lost_hosts)}")
    promotion = [
        "Next, to make it the default: ansible-playbook fxstack.hpc.promote, with the same inventory"
    ]
    lines += promotion if offered else _next_steps(context, example, live, modulefile_link_dir)
    return {"text": "\n".join(lines)}


def _training(trained: Json) -> list[str]:
    if "training" not in trained:
        return []
    job, result = trained["training"]["job"], trained["training"]["result"]
    hosts = list(dict.fromkeys(result["hosts"])) if "nodes" in job else job["hosts"]
    when = "" if trained.get("fresh") else " earlier"
    return [
        f"Trained{when}: {result['ranks']} ranks over {result['backend']} "
        f"on {hostlist.abbreviate(hosts)}, the same weights on each, "
        f"{result['test_accuracy']:.1%} test accuracy on Fashion-MNIST",
        *([f"Transport: {transport.verdict(result['transport']).words}"] if "transport" in result else []),
    ]


def _next_steps(context: Context, platform: Platform, nodes: dict[str, Facts], link_dir: str) -> list[str]:
    host = platform["launcher"] or platform["builder"]
    facts = nodes.get(host, context.facts)
    prefix = facts["paths"]["prefix"]["path"]
    module = "module load fxstack"
    if not (facts["root"] and link_dir):
        module = f"module use {shlex.quote(prefix + '/modulefiles')}; {module}"
    names = list(platform["trainers"].values())
    where = f"--hosts {','.join(names[:4])}" if len(names) > 1 else "--ranks-per-node 2"
    activate = shlex.quote(f"{prefix}/{facts['arch']}/current/bin/activate")
    place = f"on {host}"
    if context.runs_jobs:
        submit = {"slurm": "sbatch --nodes=2", "pjm": "pjsub -L node=2"}[context.executor]
        place, where = f"in a job script for `{submit}`", "--ranks-per-node 1"
    return [
        f"Next, {place}:",
        f"  source {activate}  # or: {module}",
        f"  fxstack run {where} -- python YOUR_SCRIPT.py",
    ]
