"""The spack provider's steps: build on one host, then install each prefix from the signed binaries."""

from __future__ import annotations

import tempfile
from pathlib import Path

from fxstack import __version__, _remote
from fxstack._artifacts import Artifact
from fxstack._deploy import providers, spack_bundle, spack_downloads, spack_inputs, transfer
from fxstack._deploy.context import Context
from fxstack._deploy.spack_bundle import misfits
from fxstack._errors import FxstackError
from fxstack._files import Json, read_record, sha256_of
from fxstack._node.spack_files import Layout, tool_folder
from fxstack._spack import builds, recording

__all__ = ["build", "install", "misfits"]


def build(context: Context) -> Json:
    if not providers.builds(context, "spack"):
        return {}
    cached = _is_cached(context)
    compiles = not cached and not spack_bundle.has_build(context)
    if context.check:
        return {"changed": compiles}
    if compiles:
        _build(context)
    elif context.bundle and not cached:
        spack_bundle.take_build(context, context.bundle)
    _deliver(context)
    return {"changed": compiles}


def _build(context: Context) -> None:
    if context.bundle and context.bundle.parts["spack"]["builds"]:
        context.say("The bundle's binaries are for another compiler, MPI, Python or fxstack; compiling")
    plan = _concretize(context)
    if plan["unrecorded"] and not context.bundle:
        recording.record(context.stack, context.facts["arch"], context.downloader, context.cache, context.say)
        plan = _concretize(context)
    if plan["unrecorded"]:  # the node may have no route out
        raise FxstackError(recording.lacking(context.stack, plan["unrecorded"]))
    if plan["problems"]:
        raise FxstackError("\n".join(plan["problems"]))
    local = plan["local_files"] if context.bundle else []
    sources = spack_downloads.sources(context, [*plan["downloads"], *local])
    transfer.ship(context, list(dict.fromkeys(sources.values())))
    context.call("spack_files.place_sources", files={path: found.record() for path, found in sources.items()})
    _compile(context, plan["packages"])
    context.say("Signing the packages into the binary cache")
    _bring_home(context, context.call("spack_build.push", **_where(context)))


def install(context: Context) -> Json:
    if not providers.lacks_release(context, "spack"):
        return {}
    platform, stack = context.platform, context.stack
    if context.check or not context.is_writer():
        return {"changed": context.check}
    built = read_record(context.cache.path(transfer.built(context, _key(context))))
    _lay_out(context, built["files"])
    lacking = context.call("spack_files.lacking_binaries", files=built["binaries"])
    transfer.ship(context, list(map(Artifact.of, lacking.values())), builds.store(context.cache))
    context.call("spack_files.place_binaries", files=lacking)
    own = {"name": platform["release"], "stack": stack.name, "fxstack": __version__}
    parts = {"public_key": built["public_key"], "own": own, "sources": _remote.release_sources()}
    return {"changed": context.call("spack_build.release", **_where(context), **parts)}


def _where(context: Context) -> Json:
    return {"key": context.platform["release"], "build_dir": context.facts["paths"]["build"]["real"]}


def _lay_out(context: Context, extra_files: dict[str, str]) -> None:
    adopted = {"spack": context.facts["spack"]["root"], "packages": context.facts["spack"]["packages_root"]}
    archives = {name: spack_downloads.archive(context, name) for name, root in adopted.items() if not root}
    solver = spack_downloads.solver(context)
    tools = [*archives.values(), *solver]
    transfer.ship(context, tools)
    description = {
        "stack": context.stack.name,
        "site": context.platform["spack_site"],
        "solver": list(map(tool_folder, solver)),
        **{name: root or tool_folder(archives[name]) for name, root in adopted.items()},
    }
    context.call(
        "spack_files.lay_out",
        key=context.platform["release"],
        files={**spack_inputs.files(context.stack, context.platform["generation"]), **extra_files},
        tools=[tool.record() for tool in tools],
        description=description,
    )


def _recorded(context: Context) -> dict[str, str]:
    if context.bundle:
        return spack_bundle.recorded(context, context.bundle)
    return recording.recorded(context.stack, context.cache)


def _concretize(context: Context) -> Json:
    _lay_out(context, _recorded(context))
    context.say("Concretizing")
    return dict(context.call("spack_build.concretize", **_where(context)))


def _compile(context: Context, packages: list[Json]) -> None:
    pending = [
        {**package, "label": f"Building {package['name']}@{package['version']} ({number} of {len(packages)})"}
        for number, package in enumerate(packages, 1)
        if not package["installed"]
    ]
    arguments = {**_where(context), "jobs": transfer.build_jobs(context)}
    if context.runs_jobs and pending:  # one wait in the queue; the job reports its own progress
        context.call("spack_build.build", packages=pending, **arguments)
        return
    for package in pending:
        context.say(package["label"])
        context.call("spack_build.build", packages=[package], **arguments)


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
    return builds.path(context.cache, context.platform["release"])


def _key(context: Context) -> str:
    return f"spack-{context.platform['release']}"


def _bring_home(context: Context, pushed: Json) -> None:
    store, cache = builds.store(context.cache), Layout(context.prefix, "").cache
    for path, record in pushed["binaries"].items():
        transfer.bring(context, cache / path, Artifact.of(record), store)
    files = _recorded(context)
    files[f"stacks/{context.stack.name}/spack.lock"] = pushed.pop("lock")
    builds.write(context.cache, context.platform["release"], {**pushed, "files": files})
