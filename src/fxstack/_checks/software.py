"""Checks of packages, repositories and the toolchain."""

from __future__ import annotations

from typing import Iterator

from fxstack._checks.model import Needs
from fxstack._core.findings import Finding, error, warning
from fxstack._node.facts.records import Facts
from fxstack._stacks import toolchains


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
    if needs.packages["unavailable"]:
        found = f"No enabled repository has {' '.join(needs.packages['unavailable'])}."
        yield error("packages", found, "Enable BaseOS and AppStream, or set fxstack_dnf_repositories.")
    if needs.packages["missing"] and not needs.packages["can_install"]:
        tool = "dnf" if facts["os"]["family"] == "el" else "apt-get"
        command = f"{tool} install {' '.join(needs.packages['missing'])}"
        found = "Some OS packages are missing, and this run does not install any."
        yield warning("packages", found, f"Ask the admin for: {command}")


def tools(facts: Facts, needs: Needs) -> Iterator[Finding]:
    if needs.will_install("base"):
        return
    if not facts["git"] or toolchains.numbers(facts["git"]) < (2,):
        found = f"git is version {facts['git']}." if facts["git"] else "git is not installed."
        yield warning("git", found + " Source builds need 2.0 or later.", "Install the OS's git.")
    lacking = [tool for tool in ("make", "patch") if tool not in facts["tools"]]
    if lacking and needs.builds and needs.installs:
        yield error("tools", f"The build needs {' and '.join(lacking)}.", "Install from the OS's packages.")


def python(facts: Facts, needs: Needs) -> Iterator[Finding]:
    adopted = facts["adopted_python"]
    fix = f"Set fxstack_python to a Python {needs.python_version}, or unset it."
    if needs.python and not adopted:
        yield error("python", f"{needs.python} does not run as a Python 3.", fix)
    elif adopted and not toolchains.python(facts, needs.python_version):
        yield error("python", f"{needs.python} is Python {adopted['version']}.", fix)


def compiler(facts: Facts, needs: Needs) -> Iterator[Finding]:
    if not needs.builds or needs.will_install("compiler") or toolchains.compiler(facts, needs.gcc_minimum):
        return
    seen = ", ".join(f"{found['cxx']} {found['version']}" for found in facts["compilers"])
    seen = seen or (f"no GCC at {needs.compiler}" if needs.compiler else "none")
    package = f"gcc-toolset-{needs.gcc_minimum}-gcc-c++" if facts["os"]["family"] == "el" else "g++"
    yield error(
        "compiler",
        f"{needs.stack} needs GCC {needs.gcc_minimum} or later with C++; found {seen}.",
        f"Install {package} or a later one, or set fxstack_compiler to a site g++.",
    )


def mpi(facts: Facts, needs: Needs) -> Iterator[Finding]:
    if needs.mpi == "none" or needs.will_install("mpi") or toolchains.mpi(facts, needs.mpi):
        return
    fix = (
        "Set fxstack_mpi_root to the folder with bin/mpirun and bin/mpicc (Open MPI) or bin/mpifcc (Fujitsu)."
    )
    if needs.mpi_root or needs.mpi != "auto":
        kind = "" if needs.mpi == "auto" else f" of the kind {needs.mpi}"
        yield error("mpi", f"No working MPI{kind} is in {needs.mpi_root or 'the usual places'}.", fix)
    else:
        yield warning("mpi", "No MPI was found, so Horovod has Gloo alone, over TCP.", fix)


CHECKS = (repositories, packages, tools, python, compiler, mpi)
