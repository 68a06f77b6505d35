"""Steps that turn a lock into an installed release."""

from __future__ import annotations

from fxstack import __version__, _lock, _remote
from fxstack._artifacts import Artifact
from fxstack._bundle import built
from fxstack._deploy import providers, transfer
from fxstack._deploy.context import Context
from fxstack._files import Json
from fxstack._kernels import sources
from fxstack._node.horovod import additions


def _entry(package: _lock.Package, artifact: Artifact | None = None) -> Json:
    return {"name": package.name, "version": package.version, **(artifact or package.artifact).record()}


def download(context: Context) -> Json:
    if providers.builds(context, "wheel") and not context.check:
        transfer.download(context, _lock.read(context.stack, context.facts["arch"]).packages)
    return {}


def _is_built(context: Context, key: str) -> bool:
    if context.cache.recall(key):
        return True
    found = built.find(context.bundle, key) if context.bundle else None
    if found and not context.check:
        context.downloader.fetch(found, "", context.cache)
        context.cache.remember(key, found)
    return bool(found)


def build_horovod(context: Context) -> Json:
    if not providers.builds(context, "wheel") or _is_built(context, context.platform["horovod_key"]):
        return {}
    if not context.check:
        platform, lock = context.platform, _lock.read(context.stack, context.facts["arch"])
        recipe = {
            "source": lock.named("horovod").artifact.record(),
            "patches": [
                [path.name, path.read_text(encoding="utf-8")] for path in context.stack.horovod_patches
            ],
            "additions": additions(),
            "packages": [_entry(package) for package in lock.used_for("run", "build")],
            "uv": _entry(lock.named("uv")),
            "python": platform["python"]["path"],
            "compiler": platform["compiler"],
            "mpi": platform["mpi"],
        }
        inputs = [package.artifact for package in lock.packages]
        transfer.build(context, "horovod.compile_wheel", platform["horovod_key"], recipe, inputs)
    return {"changed": True}


def build_kernels(context: Context) -> Json:
    key = context.platform["kernels_key"] if providers.builds(context, "wheel") else ""
    if not key or _is_built(context, key):
        return {}
    if not context.check:
        stack, arch = context.stack, context.facts["arch"]
        tensorflow = _lock.read(stack, arch).named("tensorflow").artifact
        recipe = {
            "sources": sources.read(stack),
            "tensorflow": tensorflow.record(),
            "compiler": context.platform["compiler"],
            "file": sources.file_name(stack, arch),
        }
        transfer.build(context, "kernel_build.compile_library", key, recipe, [tensorflow])
    return {"changed": True}


def install(context: Context) -> Json:
    if not providers.lacks_release(context, "wheel"):
        return {}
    platform, stack = context.platform, context.stack
    if context.check or not context.is_writer():
        return {"changed": context.check}
    lock = _lock.read(stack, context.facts["arch"])
    horovod = _entry(lock.named("horovod"), transfer.built(context, platform["horovod_key"]))
    packages, uv = [*map(_entry, lock.used_for("run")), horovod], _entry(lock.named("uv"))
    samples = list(map(_entry, lock.used_for("sample")))
    kernels = transfer.built(context, platform["kernels_key"]).record() if platform["kernels_key"] else None
    transfer.ship(context, [Artifact.of(entry) for entry in (*packages, *samples, uv, kernels) if entry])
    manifest = {
        "name": platform["release"],
        "stack": stack.name,
        "provider": context.settings["provider"],
        "arch": context.facts["arch"],
        "fxstack": __version__,
        **{key: platform[key] for key in ("python", "compiler", "mpi", "patches")},
        "environment": stack.environment,
        "needs": stack.requirements(),
        "packages": packages,
        "sample_packages": samples,
        "kernels": kernels,
    }
    return {
        "changed": context.call(
            "install.release", manifest=manifest, uv=uv, sources=_remote.release_sources()
        )
    }
