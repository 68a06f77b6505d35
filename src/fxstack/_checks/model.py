"""What a check is given, and how its findings are shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterable

from fxstack._core.findings import Finding
from fxstack._node.facts.records import MissingPackages, PackageOrder, Peer
from fxstack._scheduler import hostlist

GIB = 1 << 30


def no_missing_packages() -> MissingPackages:
    return MissingPackages(
        can_install=False,
        missing=[],
        purposes=[],
        unavailable=[],
        dead_repositories={},
        error="",
        order=PackageOrder(required=[], optional={}, allow_changes=[]),
        changes=[],
        left_out={},
        refusal="",
        needs_changed=[],
    )


@dataclass(frozen=True)
class Needs:
    """What the stack and the site's settings ask of one node."""

    stack: str
    platforms: list[str]
    glibc: str
    gcc_minimum: int
    python_version: str
    python: str = ""
    compiler: str = ""
    mpi: str = "auto"
    mpi_root: str = ""
    builds: bool = False
    compiles: bool = True  # False if all that the release needs has been built
    installs: bool = False  # the release is not here yet
    writes_prefix: bool = False
    another_host_writes: bool = False
    cache_dir: str = ""  # set only when this node is the controller
    clock_skew: float = 0.0
    packages: MissingPackages = field(default_factory=no_missing_packages)
    peers: list[Peer] = field(default_factory=list)
    opens_firewall: bool = False
    places_keys: bool = False

    def will_install(self, purpose: str) -> bool:
        return purpose in self.packages["purposes"] and self.packages["can_install"]


def render(findings: Iterable[tuple[str, Finding]]) -> str:
    """Errors first. Hosts with the same finding share an entry, so 400 alike nodes read as one."""
    hosts: dict[Finding, list[str]] = {}
    for host, finding in findings:
        hosts.setdefault(finding, []).append(host)
    return "\n".join(
        f"{finding.level.upper()} [{finding.id}] {hostlist.abbreviate(hosts[finding])}: {finding.finding}\n"
        f"    Fix: {finding.fix}"
        for finding in sorted(hosts, key=lambda finding: finding.level)
    )
