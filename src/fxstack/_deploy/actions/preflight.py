"""Checking each host by itself, and then one report for all."""

from __future__ import annotations

from typing import Iterator

from fxstack import _checks
from fxstack._checks.model import Needs, render
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.findings import Finding, error, warning
from fxstack._deploy import bundle_fit, wanted_packages
from fxstack._deploy.actions import dataset
from fxstack._deploy.actions.packages import coming_changes
from fxstack._deploy.context import Context
from fxstack._node.facts import peers
from fxstack._node.facts.records import MissingPackages, Peer
from fxstack._node.release import modulefile
from fxstack._node.system import dnf_transaction
from fxstack._scheduler import hostlist


def check(
    context: Context,
    *,
    packages: MissingPackages,
    open_firewall: bool,
    place_keys: bool,
    train: bool,
    train_executor: str,
    datasets: list[str],
    data_source: str,
    modulefile_link_dir: str,
) -> Json:
    node, facts = context.node, context.facts
    needs = Needs(
        **context.stack.requirements(),
        python=node["python"],
        compiler=node["compiler"],
        mpi=node["mpi"],
        mpi_root=node["mpi_root"],
        builds=context.is_builder,
        compiles=context.is_builder and context.platform["pending"] and wanted_packages.compiles(context),
        installs=context.platform["release"] not in facts["install"]["releases"],
        writes_prefix=True,
        another_host_writes=not context.is_builder,
        cache_dir=node["cache_dir"] if context.is_controller else "",
        clock_skew=node["clock_skew"],
        packages=packages,
        peers=_reach_peers(context, train_executor == "ssh") if train else [],
        opens_firewall=open_firewall and facts["root"],
        places_keys=place_keys,
    )
    findings = [
        *_checks.review(facts, needs),
        *_modulefile_link(context, modulefile_link_dir),
        *bundle_fit.findings(context, needs, [] if data_source else dataset.wanted(datasets, train)),
    ]
    installs_packages = packages["can_install"] and bool(packages["missing"])
    is_listed = installs_packages and not packages["refusal"]
    return {
        "host": context.host,
        "findings": [finding._asdict() for finding in findings],
        "installs_packages": installs_packages,
        "package_changes": dnf_transaction.describe(coming_changes(packages)) if is_listed else [],
    }


def _modulefile_link(context: Context, link_dir: str) -> Iterator[Finding]:
    try:
        if link_dir and context.facts["root"]:
            context.remote.call(modulefile.link, link_dir=link_dir, check=True)
    except FxstackError as problem:
        found, _, fix = str(problem).partition(". ")
        yield error("modulefile", found + ".", fix)


def _reach_peers(context: Context, by_ssh: bool) -> list[Peer]:
    """The launcher tries all others and they try the launcher, so the work grows with the node count."""
    trainers, launcher = context.platform["trainers"], context.platform["launcher"]
    if len(trainers) < 2 or context.host not in trainers:
        return []
    if context.host != launcher:
        return context.remote.call(peers.reach, names=[trainers[launcher]], ssh_user="")
    user = context.facts["job_user"]
    usable = user["uid"] and user["name"] != "nobody" and (context.facts["root"] or user["is_caller"])
    names = [name for host, name in trainers.items() if host != launcher]
    return context.remote.call(peers.reach, names=names, ssh_user=user["name"] if usable and by_ssh else "")


def _list_package_changes(context: Context, results: list[Json]) -> None:
    hosts: dict[str, list[str]] = {}
    for result in results:
        for phrase in result["package_changes"]:
            hosts.setdefault(phrase, []).append(result["host"])
    for phrase, names in hosts.items():
        context.say(f"On {hostlist.abbreviate(names)}, a deployment would {phrase}")


def report(context: Context, results: list[Json], lost_hosts: list[str], allow_partial: bool) -> Json:
    _list_package_changes(context, results)
    findings = [(result["host"], Finding(**found)) for result in results for found in result["findings"]]
    installing = {result["host"] for result in results if result["installs_packages"]}
    for platform in context.plan["platforms"].values():
        # Packages still to come, or an error above, explain an incomplete toolchain.
        explained = installing & set(platform["hosts"]) or any(
            found.level == "error" and found.id in ("compiler", "python", "mpi") for _, found in findings
        )
        for problem in platform["conflicts"] + ([] if explained else platform["unready"]):
            fix = "Make them alike, or deploy to each kind from an inventory and prefix of its own."
            findings.append((platform["builder"], error("uniform", problem, fix)))
    level = warning if allow_partial else error
    fix = "Bring it back, or set fxstack_allow_partial: true to accept nodes on different releases."
    findings += [(host, level("unreachable", "Unreachable, or it failed above.", fix)) for host in lost_hosts]
    unsafe = sorted({host for host, finding in findings if finding.level == "error"})
    if unsafe:
        raise FxstackError(
            f"{render(findings)}\nPreflight failed on {hostlist.abbreviate(unsafe)}. Nothing was changed."
        )
    return {"report": render(findings)}
