"""Whether a bundle fits a node."""

from __future__ import annotations

from typing import Iterator

from fxstack import _lock, _toolchain
from fxstack._artifacts import Artifact
from fxstack._checks.model import Finding, Needs, error
from fxstack._deploy import spack, training
from fxstack._deploy.context import Context
from fxstack._errors import BadInputError
from fxstack._files import Json
from fxstack._node.bundle import rpm_misfit


def require_fit(context: Context, facts: Json) -> None:
    admitted = context.admitted
    if admitted and admitted["arch"] != facts["arch"]:
        raise BadInputError(
            f"{admitted['file']} is for {admitted['arch']}, and {context.host} is {facts['arch']}. Make one "
            f"with --arch {facts['arch']} and set fxstack_bundle for such hosts, or leave them out."
        )


def require_own_rpms(context: Context) -> None:
    misfit = rpm_misfit(context.admitted["rpms"], context.facts["os"])
    if misfit:
        raise BadInputError(
            f"{context.admitted['file']}: {misfit} Make one from this release's repositories, or set "
            "fxstack_dnf_repositories to a copy of them."
        )


def findings(context: Context, needs: Needs) -> Iterator[Finding]:
    if not context.is_builder or not context.bundle:
        return
    bundle, settings = context.bundle, context.settings
    held = {entry.sha256 for entry in bundle.files.values()}
    for part, artifacts in _needed(context, needs).items():
        absent = [a.file for a in artifacts if a.sha256 not in held and not context.cache.has(a)]
        if absent:
            names = ", ".join(absent[:3]) + (f" and {len(absent) - 3} more" if len(absent) > 3 else "")
            fix = f"Make a bundle of this stack with the part {part}; with --since, it holds only that."
            yield error("bundle", f"{bundle.path} lacks {names}.", fix)
    if settings["provider"] == "spack" and context.platform["pending"]:
        for misfit in spack.misfits(bundle, settings, context.stack):
            found, _, fix = misfit.rpartition(". ")
            yield error("bundle", found + "." if found else fix, fix if found else "Make the bundle again.")


def _needed(context: Context, needs: Needs) -> dict[str, list[Artifact]]:
    facts, stack, needed = context.facts, context.stack, {}
    if not context.settings["data_source"]:
        needed["data"] = [file for dataset in training.absent_datasets(context) for file in dataset.files]
    if context.settings["provider"] == "wheel" and context.platform["pending"]:
        if facts["arch"] in stack.platforms:
            needed["python"] = [package.artifact for package in _lock.read(stack, facts["arch"]).packages]
        built = any(name.startswith(stack.python + ".") for name in facts["install"]["pythons"])
        if not (
            needs.python or built or needs.will_install("python") or _toolchain.python(facts, stack.python)
        ):
            needed["python-source"] = [stack.python_source.artifact]
    return needed
