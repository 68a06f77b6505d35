"""Checks of packages, repositories and the toolchain."""

from __future__ import annotations

from typing import Iterator

from fxstack._checks.model import Needs
from fxstack._core.findings import Finding, error, warning
from fxstack._node.facts.records import Facts, MissingPackages
from fxstack._stacks import toolchains

_TOOLSET = "gcc-toolset-"
_WITHOUT = {
    "infiniband": ("UCX's InfiniBand transport is left out, so MPI may fall back to TCP.", "ucx-ib"),
    "modules": ("A module system is left out, so `module load fxstack` may not work.", "environment-modules"),
}


def repositories(facts: Facts, needs: Needs) -> Iterator[Finding]:
    own = "set fxstack_dnf_repositories to the BaseOS and AppStream URLs of"
    retired = (facts["os"]["id"], facts["os"]["major"]) == ("centos", "8")
    for name, cause in needs.packages["dead_repositories"].items():
        found = f"The dnf repository {name} does not answer: {cause}"
        if retired and not name.startswith("fxstack-"):
            found += ". CentOS 8 has reached its end of life and its mirrors are retired."
            yield error("repositories", found, f"In the inventory, {own} the CentOS vault or a local copy.")
        else:
            yield error("repositories", found, f"Repair it, check fxstack_proxy, or {own} a working one.")
    if needs.packages["error"]:
        yield error("repositories", f"dnf fails: {needs.packages['error']}", "Make `dnf repoquery` work.")


def packages(facts: Facts, needs: Needs) -> Iterator[Finding]:
    unavailable = [name for name in needs.packages["unavailable"] if not name.startswith(_TOOLSET)]
    if unavailable:  # the check `compiler` speaks of a toolset
        found = f"No enabled repository has {' '.join(unavailable)}."
        yield error("packages", found, "Enable BaseOS and AppStream, or set fxstack_dnf_repositories.")
    if needs.packages["missing"] and not needs.packages["can_install"]:
        tool = "dnf" if facts["os"]["family"] == "el" else "apt-get"
        command = f"{tool} install {' '.join(needs.packages['missing'])}"
        found = "Some OS packages are missing, and this run does not install any."
        yield warning("packages", found, f"Ask the admin for: {command}")


def refusal(missing: MissingPackages) -> Finding | None:
    if not missing["refusal"]:
        return None
    if not missing["needs_changed"]:
        fix = "Repair the repositories, or set fxstack_dnf_repositories to those of this node's own release."
        return error("transaction", f"The missing packages cannot be installed. {missing['refusal']}", fix)
    return error(
        "protected",
        f"For the missing packages, {missing['refusal']} Running jobs may depend on that.",
        "Upgrade the node first, or set fxstack_dnf_repositories to repositories that match it. To allow the "
        f"change, add {', '.join(missing['needs_changed'])} to fxstack_dnf_allow_changes.",
    )


def left_out(reasons: dict[str, str]) -> Iterator[Finding]:
    for purpose, reason in reasons.items():
        effect, package = _WITHOUT[purpose]
        fix = f"Install {package} yourself, or use repositories or a new bundle with a build that fits."
        yield warning("left-out", f"{effect} {reason}", fix)


def transaction(_: Facts, needs: Needs) -> Iterator[Finding]:
    yield from filter(None, [refusal(needs.packages)])
    yield from left_out(needs.packages["left_out"])


def tools(facts: Facts, needs: Needs) -> Iterator[Finding]:
    if not (needs.builds and needs.installs and needs.compiles) or needs.will_install("build"):
        return
    if not facts["git"] or toolchains.numbers(facts["git"]) < (2,):
        found = f"git is version {facts['git']}." if facts["git"] else "git is not installed."
        yield warning("git", found + " Source builds need 2.0 or later.", "Install the OS's git.")
    lacking = [tool for tool in ("make", "patch") if tool not in facts["tools"]]
    if lacking:
        yield error("tools", f"The build needs {' and '.join(lacking)}.", "Install from the OS's packages.")


def python(facts: Facts, needs: Needs) -> Iterator[Finding]:
    adopted = facts["adopted_python"]
    fix = f"Set fxstack_python to a Python {needs.python_version}, or unset it."
    if needs.python and not adopted:
        yield error("python", f"{needs.python} does not run as a Python 3.", fix)
    elif adopted and not toolchains.python(facts, needs.python_version):
        yield error("python", f"{needs.python} is Python {adopted['version']}.", fix)


def compiler(facts: Facts, needs: Needs) -> Iterator[Finding]:
    no_toolset = any(name.startswith(_TOOLSET) for name in needs.packages["unavailable"])
    is_coming = needs.will_install("compiler") and not no_toolset
    if not needs.builds or is_coming or toolchains.compiler(facts, needs.gcc_minimum):
        return
    seen = ", ".join(f"{found['cxx']} {found['version']}" for found in facts["compilers"])
    seen = seen or (f"no GCC at {needs.compiler}" if needs.compiler else "none")
    found = f"{needs.stack} needs GCC {needs.gcc_minimum} or later with C++; found {seen}."
    system, site = facts["os"], "set fxstack_compiler to a site g++."
    is_el8, release = (
        (system["family"], system["major"]) == ("el", "8"),
        toolchains.numbers(system["release"]),
    )
    # CentOS gives no minor release, so there the lack of a toolset tells.
    if is_el8 and needs.gcc_minimum > 8 and (release < (8, 5) if release[1:] else no_toolset):
        fix = f"Update the build host to 8.5 or later, or {site}"
        yield error("compiler", f"{found} Before 8.5, EL has no GCC 11.", fix)
    elif no_toolset:
        fix = f"Enable AppStream, or {site}"
        yield error("compiler", f"{found} No enabled repository has a gcc-toolset that is new enough.", fix)
    else:
        package = f"gcc-toolset-{needs.gcc_minimum}-gcc-c++" if system["family"] == "el" else "g++"
        yield error("compiler", found, f"Install {package} or a later one, or {site}")


def mpi(facts: Facts, needs: Needs) -> Iterator[Finding]:
    find = toolchains.mpi_to_build_with if needs.builds else toolchains.mpi
    is_coming = needs.will_install("mpi") or needs.will_install("mpi-headers")
    if needs.mpi == "none" or is_coming or find(facts, needs.mpi):
        return
    fix = (
        "Set fxstack_mpi_root to the folder with bin/mpirun and bin/mpicc (Open MPI) or bin/mpifcc (Fujitsu)."
    )
    if needs.mpi_root or needs.mpi != "auto":
        kind = "" if needs.mpi == "auto" else f" of the kind {needs.mpi}"
        yield error("mpi", f"No working MPI{kind} is in {needs.mpi_root or 'the usual places'}.", fix)
    else:
        yield warning("mpi", "No MPI was found, so Horovod has Gloo alone, over TCP.", fix)


CHECKS = (repositories, packages, transaction, tools, python, compiler, mpi)
