"""The names of a release and of its builds. Each is a hash of its inputs and of the code that makes it."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

from fxstack._core import code
from fxstack._core.files import fingerprint, sha256_of
from fxstack._core.prefix import Prefix
from fxstack._deploy import spack_inputs
from fxstack._deploy.records import Node, Platform
from fxstack._node.facts.records import Compiler, Facts
from fxstack._node.release import install
from fxstack._stacks import kernel_sources, locks, stacks, toolchains
from fxstack._stacks.spack import inputs as spack
from fxstack._stacks.spack import origin


def system(facts: Facts) -> str:
    """Rebuilds of RHEL run each other's binaries."""
    found = facts["os"]
    return f"{'el' if found['family'] == 'el' else found['id']}{found['major']}"


def identify(platform: Platform, stack: stacks.Stack, builder: Node, compiler: Compiler) -> str:
    """Returns the release's name, and enters the names of its builds in `platform`."""
    identify_for_provider = _for_spack if builder["spack"] else _for_wheels
    return f"{stack.name}-{identify_for_provider(platform, stack, builder, compiler)}"


def _for_wheels(platform: Platform, stack: stacks.Stack, builder: Node, compiler: Compiler) -> str:
    facts, arch = builder["facts"], builder["facts"]["arch"]
    lock = locks.read(stack, arch)
    machine = [arch, system(facts), compiler, *filter(None, [platform["generation"]])]
    platform["python"] = dict(toolchains.python(facts, stack.python) or {})
    if not platform["python"]:
        source, recipe = stack.python_source, code.sources("_node/build/cpython.py")
        name = f"{source.version}-{fingerprint([source.sha256, machine, recipe])}"
        folder = Prefix(Path(facts["paths"]["prefix"]["path"]), arch).pythons / name
        platform["python"] = {
            "version": source.version,
            "path": f"{folder}/bin/python{stack.python}",
            "built": name,
        }
    platform["patches"] = {stack.name_of(patch): sha256_of(patch) for patch in stack.horovod_patches}
    compiled = [lock.named(name).sha256 for name in ("horovod", "tensorflow")]
    recipe = {**code.sources("_node/build/horovod.py"), **code.horovod_additions()}
    horovod = [compiled, list(platform["patches"].items()), stack.python, machine, platform["mpi"], recipe]
    platform["horovod_key"] = f"horovod-{fingerprint(horovod)}"
    if kernel_sources.is_wanted(stack, arch, builder["kernels"]):
        sources = [kernel_sources.read(stack), code.sources("_node/build/kernel_build.py")]
        platform["kernels_key"] = (
            f"kernels-{fingerprint([lock.named('tensorflow').sha256, sources, machine])}"
        )
    packages = [asdict(package) for package in lock.packages]
    builds = [platform["horovod_key"], platform["kernels_key"], platform["python"]]
    own_code = {**code.of_release(), **code.with_imports([install.__name__])}
    return fingerprint([packages, builds, stack.environment, own_code])


def _for_spack(platform: Platform, stack: stacks.Stack, builder: Node, compiler: Compiler) -> str:
    """The prefix is no input: binaries are relocated, so another cluster takes the same build."""
    facts, (settings, found) = builder["facts"], spack_inputs.settings_and_facts(builder)
    platform["spack_site"] = spack_inputs.site(builder, stack, compiler, platform["mpi"])
    archives = {name: source["sha256"] for name, source in spack.pinned()["archives"].items()}
    noted = origin.of(stack)
    tools = [{**archives, **noted["archives"], **settings["archives"]}, found["version"]]
    files = origin.before_recording(noted, spack_inputs.files(stack, platform["generation"]))
    return fingerprint([facts["arch"], system(facts), platform["spack_site"], tools, files])
