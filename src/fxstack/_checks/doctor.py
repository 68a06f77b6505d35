"""`fxstack doctor`: preflight's checks on this host, and those of the release that it runs from."""

from __future__ import annotations

import os
import pkgutil
from pathlib import Path
from typing import Iterator

from fxstack import _checks
from fxstack._checks.model import Needs
from fxstack._core.findings import Finding, error, warning
from fxstack._core.own_release import Release
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, tail
from fxstack._node.facts import node_facts
from fxstack._node.facts.records import Facts
from fxstack._node.release import integrity
from fxstack._stacks import toolchains

_IMPORTS = "import tensorflow, horovod.tensorflow.keras"


def examine(release: Release | None) -> tuple[Facts, list[Finding]]:
    if not release:
        from fxstack._stacks import stacks

        stack = stacks.find(stacks.DEFAULT)
        facts = node_facts.facts(Prefix.at(""))
        needs = Needs(**stack.requirements(), builds=True, installs=True, writes_prefix=True)
        return facts, _checks.review(facts, needs)
    mpi = release.manifest["mpi"]
    facts = node_facts.facts(
        Prefix(release.prefix.root, Prefix.at("").arch), mpi_root=mpi["root"] if mpi else ""
    )
    needs = Needs(
        **release.manifest["needs"], mpi=mpi["kind"] if mpi else "none", mpi_root=mpi["root"] if mpi else ""
    )
    return facts, [*_checks.review(facts, needs), *_release_findings(release, facts)]


def _release_findings(release: Release, facts: Facts) -> Iterator[Finding]:
    built_with, found = release.manifest["mpi"], toolchains.mpi(facts, "auto")
    if built_with and found and found["version"] != built_with["version"]:
        change = f"Horovod was built with MPI {built_with['version']}; this node has {found['version']}."
        yield warning("mpi-changed", change, "Run site.yml, which builds a release for it.")
    active = facts["install"]["current"]
    if release.is_deployed and active != release.path.name:
        which = f"This is {release.path.name}, but the active release is {active}."
        yield warning("not-current", which, "Load the module again to use the active one.")
    damaged = not release.is_staged and integrity.damaged_in(release.path)
    if damaged:
        files = f"Changed, missing or unreadable in {release.path}: {integrity.in_words(damaged)}."
        yield error("damaged", files, "Run site.yml with -e fxstack_verify=full.")
    yield from shadowing(release.path, os.environ.get("PYTHONPATH", ""))
    status, output = attempt([str(release.path / "bin/python"), "-I", "-c", _IMPORTS], timeout=600)
    if status:
        fix = "Roll back, or run site.yml with -e fxstack_verify=full."
        yield error("imports", f"TensorFlow or Horovod does not load: {tail(output, 1)}", fix)


def shadowing(release: Path, search_path: str) -> Iterator[Finding]:
    """fxstack's own commands ignore PYTHONPATH, but a user's script takes from it first."""
    folders = [str(folder) for folder in release.glob("lib/python*/site-packages")]
    ours = {module.name for module in pkgutil.iter_modules(folders)}
    for folder in filter(None, search_path.split(":")):
        hidden = sorted(ours & {module.name for module in pkgutil.iter_modules([folder])})
        if hidden and os.path.realpath(folder) not in map(os.path.realpath, folders):
            found = f"In your scripts, {folder} hides the release's {integrity.in_words(hidden)}."
            yield warning("pythonpath", found, "Take it out of PYTHONPATH, unless that is intended.")
