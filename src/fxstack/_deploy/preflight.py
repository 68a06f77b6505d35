"""Steps that judge: each host by itself, then one report for all."""

from __future__ import annotations

from dataclasses import replace
from typing import Iterator

from fxstack import _checks, _hosts
from fxstack._checks.model import Finding, Needs, error, render, warning
from fxstack._deploy import bundle, files
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json


def review(context: Context) -> Json:
    settings, facts, platform = context.settings, context.facts, context.platform
    needs = Needs(
        **context.stack.requirements(),
        **{name: settings[name] for name in ("python", "compiler", "mpi", "mpi_root")},
        builds=context.is_builder,
        installs=platform["release"] not in facts["install"]["releases"],
        writes_prefix=True,
        another_host_writes=not context.is_builder,
        cache_dir=str(context.cache.root) if context.is_controller else "",
        clock_skew=context.recall("probe")["clock_skew"],
        packages=context.recall("packages"),
        peers=_reach_peers(context),
        opens_firewall=settings["mpi_open_firewall"] and facts["root"],
        places_keys=settings["mpi_place_keys"],
    )
    findings = [*_checks.review(facts, needs), *_link(context), *bundle.findings(context, needs)]
    return {"findings": list(map(list, findings))}


def _link(context: Context) -> Iterator[Finding]:
    try:
        files.link_modulefile(replace(context, check=True))
    except FxstackError as problem:
        found, _, fix = str(problem).partition(". ")
        yield error("modulefile", found + ".", fix)


def _reach_peers(context: Context) -> list[Json]:
    """The launcher tries all others and they try the launcher: work in step with the node count."""
    trainers, launcher = context.platform["trainers"], context.platform["launcher"]
    if len(trainers) < 2 or context.host not in trainers or not context.settings["train"]:
        return []
    if context.host != launcher:
        return list(context.call("peers.reach", names=[trainers[launcher]], ssh_user=""))
    user = context.facts["job_user"]
    usable = user["uid"] and user["name"] != "nobody" and (context.facts["root"] or user["is_caller"])
    names = [name for host, name in trainers.items() if host != launcher]
    return list(context.call("peers.reach", names=names, ssh_user=user["name"] if usable else ""))


def report(context: Context) -> Json:
    cluster = context.cluster
    findings = [
        (host, Finding(*row)) for host in cluster.live for row in context.recall("review", host)["findings"]
    ]
    for platform in context.recall("plan")["platforms"].values():
        hosts = platform["hosts"]
        surveys = [context.recall("packages", host) for host in hosts]
        # Packages still to come, or an error above, explain an incomplete toolchain.
        explained = any(survey["can_install"] and survey["missing"] for survey in surveys) or any(
            found.level == "error" and found.id in ("compiler", "python", "mpi") for _, found in findings
        )
        for problem in platform["conflicts"] + ([] if explained else platform["unready"]):
            fix = "Make them alike, or deploy to each kind from an inventory and prefix of its own."
            findings.append((platform["builder"], error("uniform", problem, fix)))
    level = warning if context.settings["allow_partial"] else error
    fix = "Bring it back, or set fxstack_allow_partial: true to accept nodes on different releases."
    findings += [
        (host, level("unreachable", "Unreachable, or it failed above.", fix)) for host in cluster.lost
    ]
    unsafe = sorted({host for host, finding in findings if finding.level == "error"})
    if unsafe:
        raise FxstackError(
            f"{render(findings)}\nPreflight failed on {_hosts.abbreviate(unsafe)}. Nothing was changed."
        )
    return {"report": render(findings)}
