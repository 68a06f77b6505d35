"""The checks behind preflight and `fxstack doctor`: plain functions of a node's facts."""

from __future__ import annotations

from fxstack._checks import fapolicyd, folders, machine, network, software, spack
from fxstack._checks.model import Needs
from fxstack._core.findings import Finding
from fxstack._node.facts.records import Facts


def review(facts: Facts, needs: Needs) -> list[Finding]:
    checks = [*machine.CHECKS, *software.CHECKS, *folders.CHECKS, *network.CHECKS, *fapolicyd.CHECKS]
    found = [finding for check in checks for finding in check(facts, needs)]
    if facts["spack"]:
        found += [finding for check in spack.CHECKS for finding in check(facts, facts["spack"], needs)]
    return found
