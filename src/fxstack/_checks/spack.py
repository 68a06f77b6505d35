"""Checks for the spack provider, so that none of these is found hours into a build."""

from __future__ import annotations

import re
from typing import Iterator

from fxstack._checks.model import GIB, Needs
from fxstack._core.findings import Finding, error
from fxstack._node.facts.records import Facts, SpackFacts
from fxstack._node.spack.spack_files import LONGEST_PREFIX
from fxstack._node.spack.spack_site import version_problem

STORE_BYTES = 6 * GIB  # the sources, the store and the binary cache
SOURCE_BUILD_BYTES = 20 * GIB  # as the vendor's manual asks
_PACKAGES_APIS = ("v2.0", "v2.1", "v2.2")


def fujitsu_compiler(facts: Facts, spack: SpackFacts, _: Needs) -> Iterator[Finding]:
    if spack["compiler_problem"]:
        fix = "Correct fxstack_spack_compiler_dir or fxstack_spack_site."
        yield error("fcc", spack["compiler_problem"], fix)
    elif spack["fujitsu"] and facts["arch"] != "aarch64":
        fix = "On a login node, set fxstack_executor to slurm or pjm."
        yield error("fcc", f"The site builds for A64FX, but this node is {facts['arch']}.", fix)


def adopted_spack(facts: Facts, spack: SpackFacts, _: Needs) -> Iterator[Finding]:
    if spack["root"] and (not spack["version"] or version_problem(spack["version"])):
        found = version_problem(spack["version"]) if spack["version"] else "It holds no Spack."
        yield error("spack", f"{spack['root']}: {found}", "Correct fxstack_spack_root, or unset it.")
    if spack["packages_root"] and spack["packages_api"] not in _PACKAGES_APIS:
        found = f"{spack['packages_root']} is not a spack-packages release that goes with the recipes."
        yield error("spack", found, "Correct fxstack_spack_packages_root, or unset it.")


def tools(facts: Facts, spack: SpackFacts, needs: Needs) -> Iterator[Finding]:
    lacking = spack["lacking_tools"]
    if lacking and needs.installs and not (needs.packages["can_install"] and needs.packages["missing"]):
        yield error("tools", f"Spack needs {', '.join(lacking)}.", "Install from the OS's packages.")


def folders(facts: Facts, spack: SpackFacts, needs: Needs) -> Iterator[Finding]:
    prefix, build = facts["paths"]["prefix"], facts["paths"]["build"]
    if not spack["locks"]:
        fix = "Mount Lustre with -o flock and NFS without nolock, or change fxstack_prefix."
        yield error("locks", f"{prefix['path']} is mounted without locks that other nodes see.", fix)
    if not re.fullmatch(rf"[\w/.+-]{{1,{LONGEST_PREFIX}}}", prefix["path"], re.ASCII):
        fix = f"Set fxstack_prefix to a plain path of at most {LONGEST_PREFIX} characters."
        yield error("spack-path", f"Spack cannot build or relocate in {prefix['path']}.", fix)
    wanted = [(prefix, STORE_BYTES, "fxstack_prefix")]
    if needs.builds and spack["compiles_tensorflow"]:
        wanted.append((build, SOURCE_BUILD_BYTES, "fxstack_build_dir"))
    for folder, size, variable in wanted:
        if needs.installs and folder["writable"] and folder["free"] < size:
            found = (
                f"{folder['path']} has {folder['free'] / GIB:.1f} GiB free; Spack needs {size // GIB:.0f}."
            )
            yield error("disk", found, f"Free space, or change {variable}.")


CHECKS = (fujitsu_compiler, adopted_spack, tools, folders)
