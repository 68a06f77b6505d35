"""The spack provider: build on one host, then install each prefix from the signed binaries."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import TypedDict

from fxstack import __version__
from fxstack._core import code
from fxstack._core.artifacts import Artifact
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, read_record, sha256_of
from fxstack._deploy import spack_bundle, spack_downloads, spack_inputs, transfer
from fxstack._deploy.context import Context
from fxstack._node.spack import spack_build, spack_files
from fxstack._node.spack.spack_files import Layout, tool_folder
from fxstack._stacks.spack import builds, recording


def is_built(context: Context) -> bool:
    return _is_cached(context) or spack_bundle.has_build(context)


def build(context: Context, archives: Json, jobs: int) -> None:
    if not is_built(context):
        _build(context, archives, jobs)
    elif context.bundle and not _is_cached(context):
        spack_bundle.take_build(context, context.bundle)
    _deliver(context)


def _build(context: Context, archives: Json, jobs: int) -> None:
    if context.bundle and context.bundle.parts["spack"]["builds"]:
        context.say("The bundle's binaries are for another compiler, MPI, Python or fxstack; compiling")
    plan = _concretize(context, archives)
    if plan["unrecorded"] and not context.bundle:
        recording.record(context.stack, context.facts["arch"], context.downloader, context.cache, context.say)
        plan = _concretize(context, archives)
    if plan["unrecorded"]:  # the node may have no route out
        raise FxstackError(recording.lacking(context.stack, plan["unrecorded"]))
    if plan["problems"]:
        raise FxstackError("\n".join(plan["problems"]))
    local = plan["local_files"] if context.bundle else []
    sources = spack_downloads.sources(context, [*plan["downloads"], *local])
    transfer.ship(context, list(dict.fromkeys(sources.values())))
    context.remote.call(
        spack_files.place_sources, files={path: found.record() for path, found in sources.items()}
    )
    _compile(context, plan["packages"], jobs)
    context.say("Signing the packages into the binary cache")
    _bring_home(context, context.remote.call(spack_build.push, **_where(context)))


def install(context: Context, archives: Json) -> bool:
    built = read_record(context.cache.path(transfer.built(context, _key(context))))
    _lay_out(context, archives, built["files"])
    lacking = context.remote.call(spack_files.lacking_binaries, files=built["binaries"])
    transfer.ship(context, list(map(Artifact.of, lacking.values())), builds.store(context.cache))
    context.remote.call(spack_files.place_binaries, files=lacking)
    own = {"name": context.release, "stack": context.stack.name, "fxstack": __version__}
    return context.remote.call(
        spack_build.release,
        **_where(context),
        public_key=built["public_key"],
        own=own,
        sources=code.of_release(),
    )


class _Where(TypedDict):
    key: str
    build_dir: str


def _where(context: Context) -> _Where:
    return {"key": context.release, "build_dir": context.facts["paths"]["build"]["real"]}


def _lay_out(context: Context, chosen: Json, extra_files: dict[str, str]) -> None:
    facts = spack_inputs.settings_and_facts(context.node)[1]
    adopted = {"spack": facts["root"], "packages": facts["packages_root"]}
    archives = {
        name: spack_downloads.archive(context, name, chosen) for name, root in adopted.items() if not root
    }
    solver = spack_downloads.solver(context, facts["python_tag"])
    tools = [*archives.values(), *solver]
    transfer.ship(context, tools)
    description = {
        "stack": context.stack.name,
        "site": context.platform["spack_site"],
        "solver": list(map(tool_folder, solver)),
        **{name: root or tool_folder(archives[name]) for name, root in adopted.items()},
    }
    context.remote.call(
        spack_files.lay_out,
        key=context.release,
        files={**spack_inputs.files(context.stack, context.platform["generation"]), **extra_files},
        tools=[tool.record() for tool in tools],
        description=description,
    )


def _recorded(context: Context) -> dict[str, str]:
    if context.bundle:
        return spack_bundle.recorded(context, context.bundle)
    return recording.recorded(context.stack, context.cache)


def _concretize(context: Context, archives: Json) -> Json:
    _lay_out(context, archives, _recorded(context))
    context.say("Concretizing")
    return context.remote.call(spack_build.concretize, **_where(context))


def _compile(context: Context, packages: list[Json], jobs: int) -> None:
    pending = [
        {**package, "label": f"Building {package['name']}@{package['version']} ({number} of {len(packages)})"}
        for number, package in enumerate(packages, 1)
        if not package["installed"]
    ]
    jobs = transfer.build_jobs(context, jobs)
    if context.runs_jobs and pending:  # one wait in the queue; the job reports its own progress
        context.remote.call(spack_build.build, packages=pending, jobs=jobs, **_where(context))
        return
    for package in pending:
        context.say(package["label"])
        context.remote.call(spack_build.build, packages=[package], jobs=jobs, **_where(context))


def _is_cached(context: Context) -> bool:
    """Whether the controller has all of this platform's build."""
    record, store = read_record(_record(context)), builds.store(context.cache)
    return bool(record) and all(store.has(Artifact.of(file)) for file in record["binaries"].values())


def _deliver(context: Context) -> None:
    """Hand the build's record to the other hosts, which then need not hash the binaries again."""
    artifact = Artifact("build.json", sha256_of(_record(context)))
    with tempfile.TemporaryDirectory(dir=context.cache.root) as folder:
        Path(folder, "copy").write_bytes(_record(context).read_bytes())
        context.cache.add(artifact, Path(folder, "copy"), context.host)
    context.cache.remember(_key(context), artifact)


def _record(context: Context) -> Path:
    return builds.path(context.cache, context.release)


def _key(context: Context) -> str:
    return f"spack-{context.release}"


def _bring_home(context: Context, pushed: Json) -> None:
    store, cache = builds.store(context.cache), Layout(context.prefix, "").cache
    for path, record in pushed["binaries"].items():
        transfer.bring(context, cache / path, Artifact.of(record), store)
    files = _recorded(context)
    files[f"stacks/{context.stack.name}/spack.lock"] = pushed.pop("lock")
    builds.write(context.cache, context.release, {**pushed, "files": files})
