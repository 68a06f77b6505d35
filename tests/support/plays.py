"""A play as the roles leave it after the role `survey`, so that a test can call an action's function."""

from __future__ import annotations

import json
import re
import shlex

import jinja2

from fxstack._core.boot import REPLY
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._deploy import settings
from fxstack._deploy.actions import node_facts, release_plan
from fxstack._deploy.context import Context, Task
from fxstack._node.release import modulefile
from tests.support import REPO, LocalConnection

SPECS = settings.specs(REPO / "roles")
_PLAIN = "prefix stack provider job_user node_name builder build_dir cache_dir bundle bundle_signers"
_TOOLCHAIN = "python compiler mpi mpi_root kernels"


def resolved(**variables: object) -> Json:
    given = {f"fxstack_{name}": value for name, value in variables.items()}
    return settings.resolve(SPECS, given, given.__getitem__)


def group(values: Json, start: str) -> Json:
    """The settings whose names start so, as the option that holds them all."""
    return {name[len(start) :]: value for name, value in values.items() if name.startswith(start)}


def scheduler_of(values: Json) -> Json:
    return {"executor": values["executor"], **group(values, "scheduler_")}


def gather(task: Task, values: Json, **options: object) -> Json:
    """The action node_facts, with its options as the role gives them."""
    usual = {
        **{name: values[name] for name in f"{_PLAIN} {_TOOLCHAIN}".split()},
        "extra_packages": {**group(values, "extra_"), "inventory_dir": "", "index_url": values["index_url"]},
        "proxy": {},
        "spack": group(values, "spack_"),
        "mirror": {"kind": values["mirror"], **group(values, "mirror_")},
        "scheduler": scheduler_of(values),
        "play_hosts": [task.host],
        "previous": None,
        "reuse": False,
    }
    return node_facts.gather(task, **{**usual, **options})


class _Answering:
    def __init__(self, facts: Json) -> None:
        self.run = lambda *_: (0, REPLY + json.dumps({"result": facts}), "")


def described(facts: Json, host: str = "cn1", **variables: object) -> Json:
    """What node_facts returns for a node with these facts."""
    values = resolved(**variables)
    node = gather(Task(host, _Answering(facts)), {**values, "executor": "ssh"})
    return {
        **node,
        "clock_skew": 0.0,
        "scheduler": None if values["executor"] == "ssh" else scheduler_of(values),
    }


def planned(
    nodes: list[Json], compute: tuple[str, ...] = (), train_hosts: tuple[str, ...] = (), **options: object
) -> Json:
    hosts = [node["host"] for node in nodes]
    usual = {"inventory": hosts, "play_hosts": hosts, "whole_prefix": False, "forget_hosts": []}
    return release_plan.for_deployment(
        None, nodes=nodes, train_hosts=list(train_hosts), compute=list(compute), **{**usual, **options}
    )


def platform_of(*facts: Json, **variables: object) -> Json:
    nodes = [described(each, f"cn{number}", **variables) for number, each in enumerate(facts, 1)]
    return planned(nodes)["platforms"][facts[0]["arch"]]


class Play:
    def __init__(self, facts: dict[str, Json], compute: tuple[str, ...] = (), **variables: object) -> None:
        self.settings = resolved(**variables)
        self.nodes = {host: described(each, host, **variables) for host, each in facts.items()}
        self.plan = planned(list(self.nodes.values()), compute, self.settings["train_hosts"])

    def on(self, host: str, check: bool = False) -> Context:
        node, index_url = self.nodes[host], self.settings["index_url"]
        return Context(host, LocalConnection(), check, node=node, plan=self.plan, index_url=index_url)


def rendered(template: str, **values: object) -> str:
    """A role's template, with the settings and filters of Ansible's that ours use."""
    environment = jinja2.Environment(
        trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters.update(quote=shlex.quote, regex_escape=re.escape)
    return environment.from_string((REPO / "roles" / template).read_text()).render(**values)


def write_modules(prefix: Prefix, check: bool = False) -> list[Json]:
    texts = [
        rendered(f"modulefile/templates/{n}.j2", prefix=str(prefix.root)) for n in ("modulefile", "modulerc")
    ]
    return modulefile.write(prefix, *texts, check)


def with_proxy(prefix: Prefix) -> str:
    return rendered("proxy/templates/with-proxy.j2", folder=str(prefix.state / "proxy"))
