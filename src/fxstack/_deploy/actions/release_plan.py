"""Planning for the whole cluster: the release to deploy, or the installed one to switch to."""

from __future__ import annotations

import uuid
from typing import Callable

from fxstack._core.errors import BadInputError, FxstackError, suggest
from fxstack._core.files import Json
from fxstack._deploy import platforms, sharing
from fxstack._deploy.context import Task
from fxstack._deploy.records import Node, Plan
from fxstack._node.facts.records import Installed
from fxstack._scheduler import hostlist


def for_deployment(
    _: Task,
    *,
    nodes: list[Node],
    train_hosts: list[str],
    inventory: list[str],
    compute: list[str],
    play_hosts: list[str],
    whole_prefix: bool,
    forget_hosts: list[str],
) -> Plan:
    compute = [host for host in compute if host in inventory]
    trainers = hostlist.parse(",".join(train_hosts)) if train_hosts else compute or inventory
    for host in set(trainers) - set(inventory):
        raise BadInputError(f"fxstack_train_hosts: the inventory has no {host}. {suggest(host, inventory)}")
    if nodes[0]["scheduler"]:
        trainers = [nodes[0]["host"]]
    bundles = {node["bundle"]["id"]: node["bundle"] for node in nodes if node["bundle"]}
    urls = [node["mirror"]["url"] for node in nodes if node["mirror"]]
    if urls and len({bundle["name"] for bundle in bundles.values()}) < len(bundles):
        raise BadInputError(
            "A mirror holds one bundle for each stack and architecture. Give such hosts the same."
        )
    plan = Plan(
        run=uuid.uuid4().hex,
        platforms={
            arch: platforms.plan(alike, trainers, compute) for arch, alike in _by_architecture(nodes).items()
        },
        hosts=play_hosts,
        inventory=inventory,
        whole_prefix=whole_prefix,
        forget_hosts=hostlist.parse(",".join(forget_hosts)) if forget_hosts else [],
        trainers=trainers,
        bundles=list(bundles.values()),
        mirror_url=urls[0] if urls else "",
    )
    for node in nodes:
        platform, active = plan["platforms"][node["facts"]["arch"]], node["facts"]["install"]["current"]
        if active not in (None, platform["release"]) and not platform["switch_refused"]:
            platform["switch_refused"] = sharing.refusal(node, plan, f"replace the active release, {active}")
    return plan


def for_rollback(_: Task, nodes: list[Node], releases: list[str]) -> Json:
    def previous(install: Installed) -> list[str]:
        return list(filter(None, [install["previous"]]))

    return _choose(nodes, releases, previous, "earlier release", "fxstack_rollback_to", True)


def for_promotion(_: Task, nodes: list[Node], releases: list[str]) -> Json:
    what = "release that awaits promotion"
    return _choose(nodes, releases, lambda install: install["offered"], what, "fxstack_promote_to", False)


def for_pin(_: Task, nodes: list[Node], releases: list[str]) -> Json:
    def active(install: Installed) -> list[str]:
        return list(filter(None, [install["current"]]))

    return _choose(nodes, releases, active, "active release", "fxstack_pin_release", False)


def _choose(
    nodes: list[Node],
    releases: list[str],
    usual: Callable[[Installed], list[str]],
    what: str,
    variable: str,
    on_each_architecture: bool,
) -> Json:
    """All hosts of an architecture must agree on the release, and have it."""
    chosen = {}
    known: set[str] = set()
    anywhere = any(usual(node["facts"]["install"]) for node in nodes)
    for arch, alike in _by_architecture(nodes).items():
        installs = {node["host"]: node["facts"]["install"] for node in alike}
        here = {name for install in installs.values() for name in install["releases"]}
        known |= here
        names = set(releases) & here if releases else {n for each in installs.values() for n in usual(each)}
        if not names and (releases or (anywhere and not on_each_architecture)):  # for another architecture
            continue
        if len(names) != 1:
            raise BadInputError(
                f"The {arch} hosts have {'more than one' if names else 'no'} {what}. "
                f"Set {variable} to an installed one: {', '.join(sorted(here)) or 'there is none'}."
            )
        chosen[arch] = names.pop()
        lacking = [host for host, install in installs.items() if chosen[arch] not in install["releases"]]
        if lacking:
            raise FxstackError(
                f"{chosen[arch]} is not installed on {hostlist.abbreviate(lacking)}. Deploy it again, or "
                "leave those hosts out with --limit."
            )
    for name in set(releases) - known:
        raise BadInputError(f"No host has a release {name}. {suggest(name, known)}")
    return {"releases": chosen}


def _by_architecture(nodes: list[Node]) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in nodes:
        found.setdefault(node["facts"]["arch"], []).append(node)
    return found
