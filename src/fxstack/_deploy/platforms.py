"""From the facts of one architecture's hosts: who builds, with what, and the name of the release."""

from __future__ import annotations

from typing import Callable

from fxstack._core.files import fingerprint
from fxstack._deploy import release_id
from fxstack._deploy.records import Node, Platform
from fxstack._node.facts.records import Facts, SpackFacts
from fxstack._scheduler import hostlist
from fxstack._stacks import kernel_sources, stacks, toolchains
from fxstack._stacks.spack import inputs as spack

_SAME_EVERYWHERE: dict[str, Callable[[Node], str]] = {
    "fxstack_prefix": lambda node: node["facts"]["paths"]["prefix"]["path"],
    "fxstack_stack": lambda node: node["stack"],
    "fxstack_provider": lambda node: node["provider"],
    "fxstack_kernels": lambda node: node["kernels"],
    "operating system": lambda node: release_id.system(node["facts"]),
}


def plan(nodes: list[Node], trainers: list[str], compute: list[str]) -> Platform:
    builder = min(
        nodes, key=lambda n: (not n["wants_to_build"], not n["facts"]["paths"]["prefix"]["writable"])
    )
    facts, stack = builder["facts"], stacks.find(builder["stack"])
    names = {node["host"]: node["name"] for node in nodes}
    installs = [node["facts"]["install"] for node in nodes]
    platform = Platform(
        hosts=list(names),
        builder=builder["host"],
        launcher=next((host for host in trainers if host in names), ""),
        trainers={host: names[host] for host in trainers if host in names},
        job_hosts={host: names[host] for host in (*trainers, *compute) if host in names},
        conflicts=[
            text for what, read in _SAME_EVERYWHERE.items() for text in _differences(nodes, what, read)
        ],
        unready=[],
        release=None,
        pending=False,
        damaged=False,
        first_to_switch="",
        read_only=[node["host"] for node in nodes if not node["facts"]["paths"]["prefix"]["writable"]],
        switch_refused="",
        generation=max(install["generation"] for install in installs),
        repairs=max(install["repairs"] for install in installs),
        python={},
        python_pending=False,
        compiler=toolchains.compiler(facts, stack.gcc_minimum),
        mpi=toolchains.mpi_to_build_with(facts, builder["mpi"]),
        patches={},
        horovod_key="",
        kernels_key="",
        kernels_timer="",
        kernels_timing=None,
        spack_site={},
    )
    mismatch = _stack_mismatch(stack, builder)
    if mismatch:
        platform["conflicts"].append(mismatch)
    elif not platform["compiler"]:
        platform["unready"] = [
            f"{builder['host']} has no GCC {stack.gcc_minimum} or later. Run preflight.yml."
        ]
    else:
        platform["unready"] = _toolchain_problems(nodes, builder, stack)
        release = release_id.identify(platform, stack, builder, platform["compiler"])
        if platform["repairs"]:  # the same files under a new name, since a release is never changed in place
            release = f"{stack.name}-{fingerprint([release, platform['repairs']])}"
        _compare_with_installed(platform, nodes, release)
        if kernel_sources.is_wanted(stack, facts["arch"], builder["kernels"]):
            _plan_timing(platform, nodes, builder["kernels"], release)
    if platform["conflicts"] or platform["unready"]:  # so that the roles run, and report it
        platform["pending"] = platform["python_pending"] = True
    return platform


def _compare_with_installed(platform: Platform, nodes: list[Node], release: str) -> None:
    installs, python = (
        {node["host"]: node["facts"]["install"] for node in nodes},
        platform["python"].get("built"),
    )
    platform["release"] = release
    platform["pending"] = any(release not in install["releases"] for install in installs.values())
    platform["damaged"] = any(release in install["damaged"] for install in installs.values())
    platform["first_to_switch"] = next(
        (host for host in installs if installs[host]["current"] != release), ""
    )
    platform["python_pending"] = bool(python) and any(
        python not in each["pythons"] for each in installs.values()
    )


def _plan_timing(platform: Platform, nodes: list[Node], setting: str, release: str) -> None:
    on_a64fx = [node["host"] for node in nodes if node["facts"]["a64fx"]]
    timers = {"auto": on_a64fx, "fastest": [*on_a64fx, *platform["hosts"]]}.get(setting, [])
    records = [node["facts"]["install"]["kernels"].get(release, {}) for node in nodes]
    platform["kernels_timer"] = next(iter(timers), "")
    platform["kernels_timing"] = next((record["timing"] for record in records if record.get("timing")), None)


def _stack_mismatch(stack: stacks.Stack, builder: Node) -> str:
    """Why the stack cannot be built for this host with its settings; empty if it can."""
    facts, setting = builder["facts"], builder["kernels"]
    found = (
        _spack_mismatch(stack, facts, facts["spack"])
        if facts["spack"]
        else _wheel_mismatch(stack, facts["arch"])
    )
    if not found and setting in kernel_sources.NEEDING_LIBRARY and not stack.kernels:
        return f"fxstack_kernels is {setting}, but {stack.name} has no kernel library. Unset it."
    return found


def _wheel_mismatch(stack: stacks.Stack, arch: str) -> str:
    if arch in stack.platforms:
        return ""
    if arch in stack.platforms_for("spack"):
        return f"{stack.name} has no wheels for {arch}. Set fxstack_provider: spack."
    return f"{stack.name} is not for {arch}. Take those hosts out."


def _spack_mismatch(stack: stacks.Stack, facts: Facts, for_spack: SpackFacts) -> str:
    if spack.lacks_environment(stack):
        return spack.lacks_environment(stack)
    if facts["arch"] not in stack.platforms_for("spack"):
        return _wheel_mismatch(stack, facts["arch"])
    if spack.needs_fcc(stack) and not (for_spack["fujitsu"] or for_spack["compiler_problem"]):
        return (
            f"Spack builds {stack.name} with fcc, on A64FX. Set fxstack_spack_site and its compiler folder."
        )
    if not spack.solver(for_spack["python_tag"], facts["arch"]):
        return f"Spack's solver is not locked for the OS's Python ({for_spack['python_tag']})."
    return ""


def _differences(nodes: list[Node], what: str, read: Callable[[Node], str]) -> list[str]:
    hosts: dict[str, list[str]] = {}
    for node in nodes:
        hosts.setdefault(read(node), []).append(node["host"])
    if len(hosts) == 1:
        return []
    sides = "; ".join(f"{value} on {hostlist.abbreviate(names)}" for value, names in hosts.items())
    return [f"Hosts of one architecture share a build, but differ in {what}: {sides}."]


def _toolchain_problems(nodes: list[Node], builder: Node, stack: stacks.Stack) -> list[str]:
    def mpi(node: Node) -> str:
        return toolchains.describe_mpi(toolchains.mpi(node["facts"], node["mpi"]))

    def python(node: Node) -> str:
        found = toolchains.python(node["facts"], stack.python)
        return found["path"] if found else "none"

    host, facts = builder["host"], builder["facts"]
    built_with = toolchains.mpi_to_build_with(facts, builder["mpi"])
    others_could = any(toolchains.mpi_to_build_with(node["facts"], node["mpi"]) for node in nodes)
    problems = _differences(nodes, "MPI", mpi) if built_with or others_could else []
    if python(builder) != "none":
        problems += _differences(nodes, f"Python {stack.python}", python)
    elif builder["python"]:
        problems.append(f"fxstack_python is not a Python {stack.python} on {host}. Run preflight.yml.")
    needs_mpi = builder["mpi"] != "none" and (builder["mpi"] != "auto" or builder["mpi_root"])
    if needs_mpi and not built_with:
        problems.append(f"{host} lacks the MPI that the settings name. Run preflight.yml.")
    if facts["spack"] and facts["spack"]["compiler_problem"]:
        problems.append(facts["spack"]["compiler_problem"])
    return problems
