"""The checks behind preflight and `fxstack doctor`: plain functions of a node's facts."""

from __future__ import annotations

from fxstack._checks import folders, machine, network, software, spack
from fxstack._checks.model import Finding, Needs
from fxstack._files import Json


def review(facts: Json, needs: Needs) -> list[Finding]:
    checks = [*machine.CHECKS, *software.CHECKS, *folders.CHECKS, *network.CHECKS]
    checks += spack.CHECKS if "spack" in facts else ()
    return [finding for check in checks for finding in check(facts, needs)]
