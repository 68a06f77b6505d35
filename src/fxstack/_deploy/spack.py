"""The spack provider's steps: build on one host, then install each prefix from the signed binaries."""

from __future__ import annotations

from fxstack import __version__
from fxstack._artifacts import Artifact, Store
from fxstack._deploy import providers, remote, spack_downloads, spack_inputs, transfer
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json, read_record, write_record
from fxstack._node.spack_files import Layout, tool_folder


def build(context: Context) -> Json:
    if not providers.builds(context, "spack") or _built(context):
        return {}
    if context.check:
        return {"changed": True}
    plan = _concretize(context)
    if plan["unrecorded"]:
        spack_downloads.record_sources(context)
        plan = _concretize(context)
    if plan["problems"]:
        raise FxstackError("\n".join(plan["problems"]))
    sources = spack_downloads.sources(context, plan["downloads"])
    transfer.ship(context, list(dict.fromkeys(sources.values())))
    context.call("spack_files.place_sources", files={path: found.record() for path, found in sources.items()})
    _compile(context, plan["packages"])
    context.say("Signing the packages into the binary cache")
    _bring_home(context, context.call("spack_build.push", **_where(context)))
    return {"changed": True}


def install(context: Context) -> Json:
    if not providers.lacks_release(context, "spack"):
        return {}
    platform, stack = context.platform, context.stack
    if context.check or not context.is_writer():
        return {"changed": context.check}
    built = _built(context)
    if not built:
        raise FxstackError(
            f"{platform['builder']} did not deliver {platform['release']}. See its error above."
        )
    _lay_out(context, built["files"])
    lacking = context.call("spack_files.lacking_binaries", files=built["binaries"])
    transfer.ship(context, list(map(Artifact.of, lacking.values())), _binaries(context))
    context.call("spack_files.place_binaries", files=lacking)
    own = {"name": platform["release"], "stack": stack.name, "fxstack": __version__}
    parts = {"public_key": built["public_key"], "own": own, "sources": remote.release_sources()}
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


def _concretize(context: Context) -> Json:
    _lay_out(context, spack_downloads.recorded_sources(context))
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


def _binaries(context: Context) -> Store:
    """Apart from the downloads, which playbooks/clean.yml deletes."""
    return Store(context.cache.root / "spack")


def _built(context: Context) -> Json:
    """The record of this platform's build, if the controller has all of it."""
    store = _binaries(context)
    record = read_record(store.root / "builds" / f"{context.platform['release']}.json")
    return (
        record if record and all(store.has(Artifact.of(file)) for file in record["binaries"].values()) else {}
    )


def _bring_home(context: Context, pushed: Json) -> None:
    store, cache = _binaries(context), Layout(context.prefix, "").cache
    for path, record in pushed["binaries"].items():
        transfer.bring(context, cache / path, Artifact.of(record), store)
    files = spack_downloads.recorded_sources(context)
    files[f"stacks/{context.stack.name}/spack.lock"] = pushed.pop("lock")
    (store.root / "builds").mkdir(exist_ok=True)
    write_record(store.root / "builds" / f"{context.platform['release']}.json", {**pushed, "files": files})
