"""Concretizing for a target that this host has never seen, to learn what Spack will fetch there."""

from __future__ import annotations

import importlib.util
import os
import re
import shlex
import sys
from pathlib import Path

from fxstack import __version__
from fxstack._bundle.request import Request
from fxstack._core.artifacts import Artifact
from fxstack._core.errors import BadInputError, FxstackError, suggest
from fxstack._core.files import Json, delete, fingerprint, locked, read_record, write_atomically, write_record
from fxstack._core.prefix import Prefix
from fxstack._node.facts import toolchain
from fxstack._node.facts.records import Mpi, Python
from fxstack._node.spack import spack_files, spack_session, spack_site
from fxstack._stacks import os_packages
from fxstack._stacks.spack import inputs

_PACKAGE = Path(__file__).resolve().parents[1]
# An EL8 node's externals. Any near version leads to the same sources, and the node solves again for its own.
_MAKE = {"path": "/usr/bin/make", "version": "4.2.1"}
_OPEN_MPI: Mpi = {
    "kind": "openmpi",
    "root": toolchain.EL_OPEN_MPI,
    "version": "4.1.1",
    "launcher": "",
    "include_dirs": [],
    "library_dirs": [],
    "libraries": [],
}
_FCC_VERSION, _CLANG_VERSION = "4.10.0", "17.0.6"


def check(request: Request) -> None:
    stack, site = request.stack, request.spack_site
    if site not in spack_site.SITES:
        raise BadInputError(f"There is no Spack site {site!r}. {suggest(site, spack_site.SITES)}")
    if not re.fullmatch(r"[\w +~=,.@:%-]*", request.spack_variants, re.ASCII):
        raise BadInputError("--spack-variants takes variants, such as ~wheel ~mpi.")
    if len({inputs.archive(name, request.spack_archives)[0].file for name in inputs.TOOLS}) == 1:
        raise BadInputError("The two files of fxstack_spack_archives have one name. Rename one.")
    if inputs.lacks_environment(stack):
        raise BadInputError(inputs.lacks_environment(stack))
    if request.arch not in stack.platforms_for("spack"):
        raise BadInputError(f"Spack does not build {stack.name} for {request.arch}. Correct --arch.")
    if site != "gcc" and request.arch != "aarch64":
        raise BadInputError(f"The site {site} is an A64FX. Use --arch aarch64, or --spack-site gcc.")
    if site == "gcc" and inputs.needs_fcc(stack):
        raise BadInputError(
            f"Spack builds {stack.name} with fcc, on A64FX. Give --spack-site, such as fx700."
        )


def site(request: Request, node: Path) -> Json:
    """`node` is where _pose_as_node() puts its compilers."""
    stack, cc = request.stack, str(node / "bin/fcc")
    fujitsu = None if request.spack_site == "gcc" else {"folder": str(node), "version": _FCC_VERSION}
    gcc = next((n for n in os_packages.TOOLSETS if n >= stack.gcc_minimum), stack.gcc_minimum)
    compiler = dict.fromkeys(("cc", "cxx", "fortran"), cc)
    python: Python = {"version": stack.python_source.version, "path": f"/usr/bin/python{stack.python}"}
    return spack_site.configuration(
        target="a64fx" if fujitsu else request.arch,
        compilers=[{**compiler, "version": f"{gcc}.2.1"}],
        pythons=[python] if request.spack_python == "os" else [],
        mpi={**_OPEN_MPI, "kind": "fujitsu", "root": str(node)} if fujitsu else _OPEN_MPI,
        gmake=_MAKE,
        fujitsu=fujitsu,
        module="",
        variants=request.spack_variants,
        llvm={**compiler, "version": _CLANG_VERSION}
        if inputs.needs_clang(stack, request.spack_variants)
        else None,
    )


def _pose_as_node(node: Path, glibc: str) -> None:
    """The solver runs each compiler to find its loader, and then the loader to learn the C library."""
    loader = node / "lib64/ld.so"
    answers = {
        node / "bin/fcc": f"ld -dynamic-linker {shlex.quote(str(loader))}",
        loader: f"ld.so (GNU libc) stable release version {glibc}. Free Software Foundation",
    }
    for program, answer in answers.items():
        program.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(program, f"#!/bin/sh\necho {shlex.quote(answer)}\n".encode(), 0o755)
    write_atomically(node / "os-release", b'ID="rhel"\nVERSION_ID="8.10"\n')


def solve(request: Request, recorded: dict[str, str]) -> Json:
    """What describe.py would say on a new node. `recorded` replaces files of the stack."""
    files = {**inputs.recipes(request.stack), **recorded}
    tools = [inputs.archive(name, request.spack_archives)[0].sha256 for name in inputs.TOOLS]
    root = request.cache.root / spack_files.ON_CONTROLLER / fingerprint(tools)  # Spack's index goes by dates
    key = fingerprint([files, site(request, Path("/")), request.arch, request.stack.glibc, __version__])
    answer = root / "solved" / f"{key}.json"
    answer.parent.mkdir(parents=True, exist_ok=True)
    with locked(root / "lock"):
        if not answer.exists():
            write_record(answer, _run(request, root, files))
        return read_record(answer)


def _run(request: Request, root: Path, files: dict[str, str]) -> Json:
    prefix = Prefix(root, os.uname().machine)
    prefix.store = request.cache
    python, wheels = _python()
    archives = {name: _archive(request, name) for name in inputs.TOOLS}
    solver = [_wheel(request, wheel) for wheel in wheels]
    layout = spack_files.Layout(prefix, "bundle")
    pose = layout.build / "spack_repo/fxstack/pose.py"
    node = root / f"node-{request.stack.glibc}"
    _pose_as_node(node, request.stack.glibc)
    description = {
        "stack": request.stack.name,
        "site": site(request, node),
        "launcher": [python, str(pose), request.arch, str(node)],
        "solver": list(map(spack_files.tool_folder, solver)),
        **{name: spack_files.tool_folder(archive) for name, archive in archives.items()},
    }
    request.say(f"Concretizing {request.stack.name} for {request.arch}; the first time takes some minutes")
    delete(layout.build)
    tools = [tool.record() for tool in [*archives.values(), *solver]]
    spack_files.lay_out(
        prefix, "bundle", {**files, **inputs.texts(_PACKAGE, "src/fxstack")}, tools, description
    )
    with spack_session.start(prefix, "bundle", "", "spack-concretize", "Concretizing") as session:
        session.in_environment("concretize", "--force")
        described = session.describe()
    if spack_site.version_problem(described["spack"]):
        raise BadInputError(spack_site.version_problem(described["spack"]))
    return described


def _python() -> tuple[str, list[Json]]:
    """A Python of this host that can run Spack, and the wheels that it needs for that."""
    own: Python = {"path": sys.executable, "version": "{}.{}".format(*sys.version_info)}
    for python in [own, *toolchain.system_pythons()]:
        wheels = inputs.solver("cp" + "".join(python["version"].split(".")[:2]), os.uname().machine)
        if wheels:
            return python["path"], wheels
    if importlib.util.find_spec("clingo"):
        return sys.executable, []
    raise FxstackError(
        f"Spack's solver is locked for no Python on this host. Run: {sys.executable} -m pip install clingo"
    )


def _archive(request: Request, name: str) -> Artifact:
    artifact, url = inputs.archive(name, request.spack_archives)
    request.downloader.fetch(artifact, url, request.cache)
    return artifact


def _wheel(request: Request, wheel: Json) -> Artifact:
    artifact = Artifact.of(wheel)
    if not request.cache.has(artifact):
        request.downloader.fetch(
            artifact, request.index.find(wheel["name"], wheel["file"]).url, request.cache
        )
    return artifact
