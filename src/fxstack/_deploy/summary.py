"""The last lines of a run: what is active where, whether it trains, and what to type next."""

from __future__ import annotations

import shlex

from fxstack import _hosts
from fxstack._deploy import release
from fxstack._deploy.context import Context
from fxstack._files import Json


def compose(context: Context) -> Json:
    lines: list[str] = []
    live = set(context.cluster.live)
    example = context.platform
    for arch, platform in context.recall("plan")["platforms"].items():
        hosts = [host for host in platform["hosts"] if host in live]
        if not hosts:
            continue
        facts = context.recall("probe", hosts[0])["facts"]
        name = release.chosen_for(context.recall("target", hosts[0]), arch)
        name = name or ("a new release" if context.check else facts["install"]["current"])
        where = f"{_hosts.abbreviate(hosts)} ({arch}, {facts['paths']['prefix']['path']})"
        lines.append(f"{'Would be active' if context.check else 'Active'}: {name} on {where}")
        if platform["launcher"] in live:
            example = platform
            lines += _training(context.recall("training", platform["launcher"]))
    if context.cluster.lost:
        lines.append(f"Failed or unreachable, see above: {_hosts.abbreviate(context.cluster.lost)}")
    return {"text": "\n".join([*lines, *_next_steps(context, example)])}


def _training(trained: Json) -> list[str]:
    if "training" not in trained:
        return []
    job, result = trained["training"]["job"], trained["training"]["result"]
    hosts = list(dict.fromkeys(result["hosts"])) if "nodes" in job else job["hosts"]
    when = "" if trained.get("fresh") else " earlier"
    return [
        f"Trained{when}: {result['ranks']} ranks over {result['backend']} "
        f"on {_hosts.abbreviate(hosts)}, the same weights on each, "
        f"{result['test_accuracy']:.1%} test accuracy on Fashion-MNIST"
    ]


def _next_steps(context: Context, platform: Json) -> list[str]:
    host = platform["launcher"] or platform["builder"]
    facts = context.recall("probe", host)["facts"]
    prefix = facts["paths"]["prefix"]["path"]
    module = "module load fxstack"
    if not (facts["root"] and context.settings["modulefile_link_dir"]):
        module = f"module use {shlex.quote(prefix + '/modulefiles')}; {module}"
    names = list(platform["trainers"].values())
    where = f"--hosts {','.join(names[:4])}" if len(names) > 1 else "--ranks-per-node 2"
    activate = shlex.quote(f"{prefix}/{facts['arch']}/current/bin/activate")
    place = f"on {host}"
    if context.runs_jobs:
        submit = {"slurm": "sbatch --nodes=2", "pjm": "pjsub -L node=2"}[context.settings["executor"]]
        place, where = f"in a job script for `{submit}`", "--ranks-per-node 1"
    return [
        f"Next, {place}:",
        f"  source {activate}  # or: {module}",
        f"  fxstack run {where} -- python YOUR_SCRIPT.py",
    ]
