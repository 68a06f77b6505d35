"""What a step knows: its host, the settings, and what earlier steps found on any host."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Callable

from fxstack import _remote, _stack
from fxstack._artifacts import Store
from fxstack._bundle.offline import BundleDownloader
from fxstack._deploy.copying import Copier
from fxstack._deploy.executor import Executor
from fxstack._download import Downloader
from fxstack._errors import BadInputError, FxstackError
from fxstack._files import Json
from fxstack._node.bundle import Bundle
from fxstack._node.prefix import Prefix
from fxstack._proxy import Proxy


class NotReadyError(FxstackError):
    """The toolchain is incomplete. In check mode that is expected, as no package was installed."""


@dataclass(frozen=True)
class Cluster:
    live: list[str]  # in this play, and neither failed nor unreachable
    lost: list[str]
    inventory: list[str]
    compute: list[str]
    recall: Callable[[str, str], Json]  # (host, name): what a task registered as __fxstack_NAME, or {}


@dataclass
class Context:
    host: str
    connection: _remote.Connection
    settings: Json
    cluster: Cluster
    check: bool = False
    is_controller: bool = False
    say: Callable[[str], None] = print  # a line of progress, shown while the step still runs

    def recall(self, name: str, host: str = "") -> Json:
        return self.cluster.recall(host or self.host, name)

    @cached_property
    def facts(self) -> Json:
        return dict(self.recall("probe")["facts"])

    @cached_property
    def platform(self) -> Json:
        """The plan for this host's architecture."""
        return dict(self.recall("plan")["platforms"][self.facts["arch"]])

    def require_toolchain(self) -> None:
        if self.platform["conflicts"]:
            raise FxstackError("\n".join(self.platform["conflicts"]))
        if self.platform["unready"]:
            raise NotReadyError("\n".join(self.platform["unready"]))

    @cached_property
    def stack(self) -> _stack.Stack:
        """With a bundle, a stack's name means the bundle's copy of it."""
        name, admitted = self.settings["stack"], self.admitted
        if not admitted:
            return _stack.find(name)
        stack = _stack.find(name) if "/" in name else _stack.find(admitted["stack_folder"])
        if (stack.name if "/" in name else name) != admitted["stack"]:
            raise BadInputError(
                f"{admitted['file']} holds the stack {admitted['stack']}, but fxstack_stack is {name}. "
                f"Set it to {admitted['stack']}, or use another bundle."
            )
        return stack

    @cached_property
    def admitted(self) -> Json:
        """What is known of this host's bundle, which is verified by now; {} without one."""
        if not self.bundle_path:
            return {}
        from fxstack._bundle import admission

        return admission.admit(self.bundle_path, self.settings["bundle_signers"], self.cache)

    @cached_property
    def proxy(self) -> Proxy:
        return Proxy.from_setting(self.settings["proxy"])

    @property
    def bundle_path(self) -> Path | None:
        return Path(self.settings["bundle"]).expanduser().absolute() if self.settings["bundle"] else None

    @cached_property
    def bundle(self) -> Bundle | None:
        return self.downloader.bundle if isinstance(self.downloader, BundleDownloader) else None

    @cached_property
    def downloader(self) -> Downloader:
        return BundleDownloader(self.bundle_path) if self.bundle_path else Downloader(self.proxy)

    @cached_property
    def copier(self) -> Copier:
        return Copier(self.connection)

    @property
    def cache(self) -> Store:
        return Store(Path(self.settings["cache_dir"]).expanduser().resolve())

    @property
    def prefix(self) -> Prefix:
        """The node's layout, for its paths only."""
        return Prefix(Path(self.facts["paths"]["prefix"]["path"]), self.facts["arch"])

    @property
    def is_builder(self) -> bool:
        return bool(self.platform["builder"] == self.host)

    @property
    def can_write(self) -> bool:
        return bool(self.facts["paths"]["prefix"]["writable"])

    @property
    def runs_jobs(self) -> bool:
        """Whether this host is a login node. `facts` are then a compute node's."""
        return bool(self.settings["executor"] != "ssh")

    def call(self, step: str, /, **arguments: object) -> Any:
        root, arch = str(self.prefix.root), self.facts["arch"]
        if self.runs_jobs:
            return Executor(self.connection, self.settings, self.say, root, arch).call(step, **arguments)
        return _remote.call(self.connection, root, arch, step, **arguments)

    def is_writer(self) -> bool:
        """Whether this host writes its prefix in this run. Asking writes, so ask only with work to do."""
        return self.can_write and self.call("shipping.elect", run=self.recall("plan")["run"], host=self.host)
