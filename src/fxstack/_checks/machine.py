"""Checks of the OS and the hardware."""

from __future__ import annotations

from typing import Iterator

from fxstack._checks.model import GIB, Needs
from fxstack._core.findings import Finding, error, warning
from fxstack._node.facts.records import Facts
from fxstack._stacks.toolchains import numbers


def operating_system(facts: Facts, needs: Needs) -> Iterator[Finding]:
    system = facts["os"]
    if numbers(facts["glibc"]) < numbers(needs.glibc):
        found = f"{system['name']} has glibc {facts['glibc']}; {needs.stack} needs {needs.glibc}."
        yield error("os", found, "Use RHEL 8 or a later system.")
    elif system["family"] == "other" or (system["family"] == "el" and system["major"] not in ("8", "9")):
        yield warning("os", f"{system['name']} is not supported.", "Use EL 8 or 9, Debian or Ubuntu.")


def architecture(facts: Facts, needs: Needs) -> Iterator[Finding]:
    if facts["arch"] not in needs.platforms and not facts["spack"]:  # its locks say where Spack builds
        found = f"{needs.stack} is for {' and '.join(needs.platforms)}, not {facts['arch']}."
        yield error("architecture", found, "Take this host out of the inventory, or choose another stack.")
    elif facts["arch"] == "aarch64" and not facts["a64fx"]:
        yield warning("a64fx", "This Arm processor is not an A64FX.", "None, if that is intended.")


def page_size(facts: Facts, _: Needs) -> Iterator[Finding]:
    size = facts["page_size"]
    found = f"The kernel's pages are {size // 1024} KiB."
    if size > 65536:
        yield error("page-size", found + " Wheels load on up to 64 KiB.", "Boot a kernel with 64 KiB pages.")
    elif facts["a64fx"] and size != 65536:
        yield warning("page-size", found + " A64FX normally runs with 64 KiB.", "On EL9, boot kernel-64k.")


def memory(facts: Facts, needs: Needs) -> Iterator[Finding]:
    available = facts["memory_available"]
    found, fix = f"Only {available / GIB:.1f} GiB of memory is free.", "Stop other work on this node."
    if available < 1.5 * GIB and needs.installs:
        yield error("memory", found + " Building and verifying need 1.5 GiB.", fix)
    elif available < 3 * GIB:
        yield warning("memory", found, fix)


def clock(_: Facts, needs: Needs) -> Iterator[Finding]:
    skew = abs(needs.clock_skew)
    if skew > 5:
        # Beyond an hour, certificates and signed metadata can look invalid.
        level = error if skew > 3600 else warning
        side = "ahead of" if needs.clock_skew > 0 else "behind"
        yield level("clock", f"The clock is {skew:.0f} s {side} the controller's.", "Run chronyd on both.")


CHECKS = (operating_system, architecture, page_size, memory, clock)
