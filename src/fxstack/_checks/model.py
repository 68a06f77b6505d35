"""What a check is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterable, NamedTuple

from fxstack import _hosts
from fxstack._files import Json
from fxstack._node.probe import NETWORK_FILE_SYSTEMS as NETWORK_FILE_SYSTEMS

GIB = 1 << 30


class Finding(NamedTuple):
    level: str  # error: unsafe, stops the run; warning: unusual
    id: str
    finding: str
    fix: str


def error(check: str, finding: str, fix: str) -> Finding:
    return Finding("error", check, finding, fix)


def warning(check: str, finding: str, fix: str) -> Finding:
    return Finding("warning", check, finding, fix)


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
    installs: bool = False  # the release is not here yet
    writes_prefix: bool = False
    another_host_writes: bool = False
    cache_dir: str = ""  # set only when this node is the controller
    clock_skew: float = 0.0
    packages: Json = field(default_factory=dict)
    peers: list[Json] = field(default_factory=list)
    opens_firewall: bool = False
    places_keys: bool = False

    def will_install(self, purpose: str) -> bool:
        return purpose in self.packages.get("purposes", ()) and self.packages["can_install"]


def render(findings: Iterable[tuple[str, Finding]]) -> str:
    """Errors first. Hosts with the same finding share an entry, so 400 alike nodes read as one."""
    hosts: dict[Finding, list[str]] = {}
    for host, finding in findings:
        hosts.setdefault(finding, []).append(host)
    return "\n".join(
        f"{finding.level.upper()} [{finding.id}] {_hosts.abbreviate(hosts[finding])}: {finding.finding}\n"
        f"    Fix: {finding.fix}"
        for finding in sorted(hosts, key=lambda finding: finding.level)
    )
