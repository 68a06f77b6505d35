"""Planning for the whole cluster: the release to deploy, or the one to go back to."""

from __future__ import annotations

import uuid

from fxstack._core.errors import BadInputError, FxstackError, suggest
from fxstack._core.files import Json
from fxstack._deploy import platforms
from fxstack._deploy.context import Task
from fxstack._deploy.records import Node, Plan
from fxstack._scheduler import hostlist


def for_deployment(
    _: Task, nodes: list[Node], train_hosts: list[str], inventory: list[str], compute: list[str]
) -> Plan:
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
    return Plan(
        run=uuid.uuid4().hex,
        platforms={
            arch: platforms.plan(alike, trainers, compute) for arch, alike in _by_architecture(nodes).items()
        },
        trainers=trainers,
        bundles=list(bundles.values()),
        mirror_url=urls[0] if urls else "",
    )


def for_rollback(_: Task, nodes: list[Node], releases: list[str]) -> Json:
    """All hosts of an architecture must agree on the release, and have it."""
    chosen = {}
    known: set[str] = set()
    for arch, alike in _by_architecture(nodes).items():
        installs = {node["host"]: node["facts"]["install"] for node in alike}
        here = {name for install in installs.values() for name in install["releases"]}
        known |= here
        names = (
            set(releases) & here if releases else {install["previous"] or "" for install in installs.values()}
        )
        if releases and not names:  # named only for another architecture
            continue
        if len(names) != 1 or "" in names:
            problem = "no earlier release" if names == {""} else "more than one release to go back to"
            raise BadInputError(
                f"The {arch} hosts have {problem}. "
                f"Set fxstack_rollback_to to an installed one: {', '.join(sorted(here)) or 'there is none'}."
            )
        chosen[arch] = names.pop()
        lacking = [host for host, install in installs.items() if chosen[arch] not in install["releases"]]
        if lacking:
            raise FxstackError(
                f"{chosen[arch]} is not installed on {hostlist.abbreviate(lacking)}. Deploy it again."
            )
    for name in set(releases) - known:
        raise BadInputError(f"No host has a release {name}. {suggest(name, known)}")
    return {"releases": chosen}


def _by_architecture(nodes: list[Node]) -> dict[str, list[Node]]:
    found: dict[str, list[Node]] = {}
    for node in nodes:
        found.setdefault(node["facts"]["arch"], []).append(node)
    return found
