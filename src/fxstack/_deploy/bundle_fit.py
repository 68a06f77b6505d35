"""Whether a bundle fits a node."""

from __future__ import annotations

from typing import Iterator

from fxstack._checks.model import Needs
from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._core.findings import Finding, error
from fxstack._deploy import spack_bundle
from fxstack._deploy.actions import dataset
from fxstack._deploy.context import Context
from fxstack._node.bundle.reader import rpm_mismatch
from fxstack._stacks import locks, toolchains


def require_architecture(record: Json, host: str, arch: str) -> None:
    if record and record["arch"] != arch:
        raise BadInputError(
            f"{record['file']} is for {record['arch']}, and {host} is {arch}. Make one "
            f"with --arch {arch} and set fxstack_bundle for such hosts, or leave them out."
        )


def require_own_rpms(context: Context) -> None:
    mismatch = rpm_mismatch(context.bundle_record["rpms"], context.facts["os"])
    if mismatch:
        raise BadInputError(
            f"{context.bundle_record['file']}: {mismatch} Make one from this release's repositories, or set "
            "fxstack_dnf_repositories to a copy of them."
        )


def findings(context: Context, needs: Needs, datasets: list[str]) -> Iterator[Finding]:
    """`datasets` are those that must come from the bundle."""
    if not context.is_builder or not context.bundle:
        return
    bundle = context.bundle
    held = {entry.sha256 for entry in bundle.files.values()}
    for part, artifacts in _needed(context, needs, datasets).items():
        absent = [a.file for a in artifacts if a.sha256 not in held and not context.cache.has(a)]
        if absent:
            names = ", ".join(absent[:3]) + (f" and {len(absent) - 3} more" if len(absent) > 3 else "")
            fix = f"Make a bundle of this stack with the part {part}; with --since, it holds only that."
            yield error("bundle", f"{bundle.path} lacks {names}.", fix)
    if context.node["spack"] and context.platform["pending"]:
        for mismatch in spack_bundle.mismatches(bundle, context.node["spack"], context.stack):
            found, _, fix = mismatch.rpartition(". ")
            yield error("bundle", found + "." if found else fix, fix if found else "Make the bundle again.")


def _needed(context: Context, needs: Needs, datasets: list[str]) -> dict[str, list[Artifact]]:
    facts, stack = context.facts, context.stack
    needed = {"data": [file for absent in dataset.absent(context, datasets) for file in absent.files]}
    if context.node["provider"] == "wheel" and context.platform["pending"]:
        if facts["arch"] in stack.platforms:
            needed["python"] = [package.artifact for package in locks.read(stack, facts["arch"]).packages]
        built = any(name.startswith(stack.python + ".") for name in facts["install"]["pythons"])
        if not (
            needs.python or built or needs.will_install("python") or toolchains.python(facts, stack.python)
        ):
            needed["python-source"] = [stack.python_source.artifact]
    return needed
