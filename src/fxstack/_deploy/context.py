"""What an action works with: its host, that host's facts and plan, and the way to call functions there."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Callable, Iterable

from fxstack._bundle import verified
from fxstack._bundle.offline import BundleDownloader
from fxstack._core.artifacts import Store
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.mounts import NETWORK_FILE_SYSTEMS
from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy
from fxstack._core.remote import Remote
from fxstack._deploy import sharing
from fxstack._deploy.copying import Connection, Copier
from fxstack._deploy.executor import Executor
from fxstack._deploy.records import Node, Plan, Platform
from fxstack._fetch.download import Downloader
from fxstack._node.bundle.reader import Bundle
from fxstack._node.facts.records import Facts
from fxstack._node.release import shipping
from fxstack._stacks import stacks


@dataclass
class Task:
    host: str
    connection: Connection
    check: bool = False
    is_controller: bool = False
    say: Callable[[str], None] = print  # a line of progress, shown while the task still runs


@dataclass(kw_only=True)
class Context(Task):
    node: Node
    plan: Plan
    proxy: Proxy = field(default_factory=Proxy)
    index_url: str = ""

    @property
    def facts(self) -> Facts:
        return self.node["facts"]

    @property
    def platform(self) -> Platform:
        return self.plan["platforms"][self.facts["arch"]]

    def is_ready(self) -> bool:
        """Whether the release is planned. Only check mode, which installs no OS package, goes on without."""
        problems = self.platform["conflicts"] or ([] if self.check else self.platform["unready"])
        if problems:
            raise FxstackError("\n".join(problems))
        return not self.platform["unready"]

    @property
    def release(self) -> str:
        """The planned one."""
        if not self.platform["release"]:
            raise FxstackError("\n".join([*self.platform["conflicts"], *self.platform["unready"]]))
        return self.platform["release"]

    @cached_property
    def stack(self) -> stacks.Stack:
        return stacks.find(self.node["stack"])

    @cached_property
    def bundle_record(self) -> Json:
        """What verifying this host's bundle found; {} without one."""
        bundle = self.node["bundle"]
        return verified.verify_once(Path(bundle["path"]), bundle["signers"], self.cache) if bundle else {}

    @property
    def bundle(self) -> Bundle | None:
        return self.downloader.bundle if isinstance(self.downloader, BundleDownloader) else None

    @cached_property
    def downloader(self) -> Downloader:
        bundle = self.node["bundle"]
        return BundleDownloader(Path(bundle["path"])) if bundle else Downloader(self.proxy)

    @cached_property
    def copier(self) -> Copier:
        return Copier(self.connection)

    @cached_property
    def remote(self) -> Remote:
        place = (self.connection.run, str(self.prefix.root), self.facts["arch"])
        return (
            Executor(*place, self.node["scheduler"], self.say) if self.node["scheduler"] else Remote(*place)
        )

    @property
    def cache(self) -> Store:
        return Store(Path(self.node["cache_dir"]))

    @property
    def prefix(self) -> Prefix:
        """The node's layout, for its paths only."""
        return Prefix(Path(self.facts["paths"]["prefix"]["path"]), self.facts["arch"])

    @property
    def is_builder(self) -> bool:
        return self.platform["builder"] == self.host

    @property
    def can_write(self) -> bool:
        return self.facts["paths"]["prefix"]["writable"]

    @property
    def executor(self) -> str:
        return self.node["scheduler"]["executor"] if self.node["scheduler"] else "ssh"

    @property
    def runs_jobs(self) -> bool:
        """Whether this host is a login node. `facts` are then a compute node's."""
        return bool(self.node["scheduler"])

    @property
    def peers(self) -> dict[str, str]:
        """The network names of the other hosts of this one's jobs; none if it takes no part in them."""
        members = self.platform["job_hosts"]
        return {host: name for host, name in members.items() if host != self.host and self.host in members}

    @property
    def job_user(self) -> str:
        return self.facts["job_user"]["name"]

    @property
    def has_network_prefix(self) -> bool:
        """What another node has written there may show late."""
        return self.facts["paths"]["prefix"]["fs"] in NETWORK_FILE_SYSTEMS

    def require_whole_prefix(self, change: str, lost_hosts: Iterable[str] = ()) -> None:
        refusal = sharing.refusal(self.node, self.plan, change, lost_hosts)
        if refusal:
            raise FxstackError(refusal)

    def is_writer(self) -> bool:
        """Whether this host writes its prefix in this run. Asking writes, so ask only with work to do."""
        return self.can_write and self.remote.call(shipping.elect, run=self.plan["run"], host=self.host)


def changed(changes: list[Diff]) -> Json:
    """An action's result."""
    return {"changed": bool(changes), "diff": changes}
