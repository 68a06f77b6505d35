"""From the probes of one architecture: who builds, with what, and the name of the release."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path
from typing import Callable

from fxstack import _hosts, _lock, _remote, _stack, _toolchain
from fxstack._deploy import spack_inputs
from fxstack._files import Json, fingerprint, sha256_of
from fxstack._kernels import sources as kernels
from fxstack._node.prefix import Prefix
from fxstack._spack import inputs as spack
from fxstack._spack import origin

_SAME_EVERYWHERE: dict[str, Callable[[Json], str]] = {
    "fxstack_prefix": lambda probe: probe["facts"]["paths"]["prefix"]["path"],
    "fxstack_stack": lambda probe: probe["stack"],
    "fxstack_provider": lambda probe: "spack" if probe.get("spack") else "wheel",
    "fxstack_kernels": lambda probe: probe["kernels"],
    "operating system": lambda probe: _system(probe["facts"]),
}


def plan(probes: dict[str, Json]) -> Json:
    builder = min(probes, key=lambda h: (not probes[h]["wants_to_build"], not _writes(probes[h])))
    facts, stack = probes[builder]["facts"], _stack.find(probes[builder]["stack"])
    platform: Json = {
        "hosts": list(probes),
        "builder": builder,
        "conflicts": [
            text for what, read in _SAME_EVERYWHERE.items() for text in _differences(probes, what, read)
        ],
        "unready": [],
        "release": None,
        "pending": True,
        "kernels": {"timer": "", "timing": None},
    }
    compiler = _toolchain.compiler(facts, stack.gcc_minimum)
    by_spack = bool(probes[builder].get("spack"))
    misfit = _spack_misfit(stack, facts) if by_spack else _wheel_misfit(stack, facts["arch"])
    setting = probes[builder]["kernels"]
    if setting in kernels.NEEDING_LIBRARY and not stack.kernels:
        misfit = misfit or f"fxstack_kernels is {setting}, but {stack.name} has no kernel library. Unset it."
    if misfit:
        platform["conflicts"].append(misfit)
    elif not compiler:
        platform["unready"].append(f"{builder} has no GCC {stack.gcc_minimum} or later. Run preflight.yml.")
    else:
        platform["unready"] = _toolchain_problems(probes, builder, stack)
        installs = [probe["facts"]["install"] for probe in probes.values()]
        generation = max(install["generation"] for install in installs)
        platform["generation"], mpi = generation, _toolchain.mpi(facts, probes[builder]["mpi"])
        if by_spack:
            platform["unready"] += filter(None, [facts["spack"]["compiler_problem"]])
            platform.update(_identify_spack(stack, probes[builder], compiler, mpi, generation))
        else:
            platform.update(_identify(stack, probes[builder], compiler, mpi, generation))
        platform["repairs"] = max(install.get("repairs", 0) for install in installs)
        if platform["repairs"]:  # the same files under a new name, since a release is never changed in place
            platform["release"] = f"{stack.name}-{fingerprint([platform['release'], platform['repairs']])}"
        if kernels.is_wanted(stack, facts["arch"], setting):
            platform["kernels"] = _plan_timing(probes, setting, platform["release"])
        platform["pending"] = any(platform["release"] not in install["releases"] for install in installs)
        built = platform["python"].get("built")
        platform["python_pending"] = bool(built) and any(
            built not in install["pythons"] for install in installs
        )
    return platform


def _plan_timing(probes: dict[str, Json], setting: str, release: str) -> Json:
    """The host that may time the kernels, and any host's earlier timing of this release."""
    timers = [host for host, probe in probes.items() if probe["facts"]["a64fx"]]
    timers = {"auto": timers, "fastest": [*timers, *probes]}.get(setting, [])
    records = [probe["facts"]["install"]["kernels"].get(release, {}) for probe in probes.values()]
    return {
        "timer": next(iter(timers), ""),
        "timing": next((record["timing"] for record in records if record.get("timing")), None),
    }


def _wheel_misfit(stack: _stack.Stack, arch: str) -> str:
    if arch in stack.platforms:
        return ""
    if arch in stack.platforms_for("spack"):
        return f"{stack.name} has no wheels for {arch}. Set fxstack_provider: spack."
    return f"{stack.name} is not for {arch}. Take those hosts out."


def _spack_misfit(stack: _stack.Stack, facts: Json) -> str:
    if spack.lacks_environment(stack):
        return spack.lacks_environment(stack)
    if facts["arch"] not in stack.platforms_for("spack"):
        return _wheel_misfit(stack, facts["arch"])
    if spack.needs_fcc(stack) and not (facts["spack"]["fujitsu"] or facts["spack"]["compiler_problem"]):
        return (
            f"Spack builds {stack.name} with fcc, on A64FX. Set fxstack_spack_site and its compiler folder."
        )
    if not spack.solver(facts["spack"]["python_tag"], facts["arch"]):
        return f"Spack's solver is not locked for the OS's Python ({facts['spack']['python_tag']})."
    return ""


def _writes(probe: Json) -> bool:
    return bool(probe["facts"]["paths"]["prefix"]["writable"])


def _system(facts: Json) -> str:
    """Rebuilds of RHEL run each other's binaries."""
    system = facts["os"]
    return f"{'el' if system['family'] == 'el' else system['id']}{system['major']}"


def _differences(probes: dict[str, Json], what: str, read: Callable[[Json], str]) -> list[str]:
    hosts: dict[str, list[str]] = {}
    for host, probe in probes.items():
        hosts.setdefault(read(probe), []).append(host)
    if len(hosts) == 1:
        return []
    sides = "; ".join(f"{value} on {_hosts.abbreviate(names)}" for value, names in hosts.items())
    return [f"Hosts of one architecture share a build, but differ in {what}: {sides}."]


def _toolchain_problems(probes: dict[str, Json], builder: str, stack: _stack.Stack) -> list[str]:
    def mpi(probe: Json) -> str:
        return _toolchain.describe_mpi(_toolchain.mpi(probe["facts"], probe["mpi"]))

    def python(probe: Json) -> str:
        return str((_toolchain.python(probe["facts"], stack.python) or {"path": "none"})["path"])

    problems = _differences(probes, "MPI", mpi)
    first = probes[builder]
    if python(first) != "none":
        problems += _differences(probes, f"Python {stack.python}", python)
    elif first["adopts_python"]:
        problems.append(f"fxstack_python is not a Python {stack.python} on {builder}. Run preflight.yml.")
    if first["needs_mpi"] and not _toolchain.mpi(first["facts"], first["mpi"]):
        problems.append(f"{builder} lacks the MPI that the settings name. Run preflight.yml.")
    return problems


def _identify(stack: _stack.Stack, probe: Json, compiler: Json, mpi: Json | None, generation: int) -> Json:
    """Each ID is a hash of all that goes into the thing, the code that builds it included."""
    facts, arch = probe["facts"], probe["facts"]["arch"]
    lock = _lock.read(stack, arch)
    machine = [arch, _system(facts), compiler, *filter(None, [generation])]
    python = _toolchain.python(facts, stack.python)
    if not python:
        source = stack.python_source
        name = (
            f"{source.version}-{fingerprint([source.sha256, machine, _remote.sources('_node/cpython.py')])}"
        )
        folder = Prefix(Path(facts["paths"]["prefix"]["path"]), arch).pythons / name
        python = {"version": source.version, "path": f"{folder}/bin/python{stack.python}", "built": name}
    patches = {os.path.relpath(patch, stack.folder): sha256_of(patch) for patch in stack.horovod_patches}
    compiled = [lock.named(name).sha256 for name in ("horovod", "tensorflow")]
    recipe = _remote.sources("_node/horovod.py", "_horovod/**/*.py")
    horovod = fingerprint([compiled, list(patches.items()), stack.python, machine, mpi, recipe])
    packages = [asdict(package) for package in lock.packages]
    library = ""
    if kernels.is_wanted(stack, arch, probe["kernels"]):
        sources = [kernels.read(stack), _remote.sources("_node/kernel_build.py")]
        library = f"kernels-{fingerprint([lock.named('tensorflow').sha256, sources, machine])}"
    inputs = [packages, horovod, library, python, stack.environment, _remote.release_sources()]
    return {
        "release": f"{stack.name}-{fingerprint(inputs)}",
        "horovod_key": f"horovod-{horovod}",
        "kernels_key": library,
        "python": python,
        "compiler": compiler,
        "mpi": mpi,
        "patches": patches,
    }


def _identify_spack(
    stack: _stack.Stack, probe: Json, compiler: Json, mpi: Json | None, generation: int
) -> Json:
    """The prefix is no input: binaries are relocated, so another cluster takes the same build."""
    facts, site = probe["facts"], spack_inputs.site(probe, stack, compiler, mpi)
    archives = {name: source["sha256"] for name, source in spack.pinned()["archives"].items()}
    noted = origin.of(stack)
    tools = [{**archives, **noted["archives"], **probe["spack"]["archives"]}, facts["spack"]["version"]]
    files = origin.before_recording(noted, spack_inputs.files(stack, generation))
    name = fingerprint([facts["arch"], _system(facts), site, tools, files])
    return {
        "release": f"{stack.name}-{name}",
        "spack_site": site,
        "python": {},  # Spack's to choose or build
        "compiler": compiler,
        "mpi": mpi,
    }
