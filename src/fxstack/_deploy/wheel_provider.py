"""The wheel provider: compile what has no wheel on one host, then install a lock in each prefix."""

from __future__ import annotations

from fxstack import __version__
from fxstack._bundle import built
from fxstack._core import code
from fxstack._core.artifacts import Artifact
from fxstack._core.files import Json
from fxstack._deploy import transfer
from fxstack._deploy.context import Context
from fxstack._node.build import horovod, kernel_build
from fxstack._node.release import install as installation
from fxstack._stacks import kernel_sources, locks


def _entry(package: locks.Package, artifact: Artifact | None = None) -> Json:
    return {"name": package.name, "version": package.version, **(artifact or package.artifact).record()}


def download(context: Context) -> None:
    transfer.download(context, locks.read(context.stack, context.facts["arch"]).packages)


def is_built(context: Context, key: str) -> bool:
    """Whether the controller's cache or the bundle has it."""
    if context.cache.recall(key):
        return True
    found = built.find(context.bundle, key) if context.bundle else None
    if found and not context.check:
        context.downloader.fetch(found, "", context.cache)
        context.cache.remember(key, found)
    return bool(found)


def build_horovod(context: Context, jobs: int) -> None:
    platform, lock = context.platform, locks.read(context.stack, context.facts["arch"])
    recipe = {
        "source": lock.named("horovod").artifact.record(),
        "patches": [[path.name, path.read_text(encoding="utf-8")] for path in context.stack.horovod_patches],
        "additions": horovod.additions(),
        "packages": [_entry(package) for package in lock.used_for("run", "build")],
        "uv": _entry(lock.named("uv")),
        "python": platform["python"]["path"],
        "compiler": platform["compiler"],
        "mpi": platform["mpi"],
    }
    inputs = [package.artifact for package in lock.packages]
    transfer.build(context, horovod.compile_wheel, platform["horovod_key"], recipe, inputs, jobs)


def build_kernels(context: Context, jobs: int) -> None:
    stack, arch = context.stack, context.facts["arch"]
    tensorflow = locks.read(stack, arch).named("tensorflow").artifact
    recipe = {
        "sources": kernel_sources.read(stack),
        "tensorflow": tensorflow.record(),
        "compiler": context.platform["compiler"],
        "file": kernel_sources.file_name(stack, arch),
    }
    transfer.build(
        context, kernel_build.compile_library, context.platform["kernels_key"], recipe, [tensorflow], jobs
    )


def install(context: Context) -> bool:
    platform, stack = context.platform, context.stack
    lock = locks.read(stack, context.facts["arch"])
    compiled = _entry(lock.named("horovod"), transfer.built(context, platform["horovod_key"]))
    packages, uv = [*map(_entry, lock.used_for("run")), compiled], _entry(lock.named("uv"))
    samples = list(map(_entry, lock.used_for("sample")))
    kernels = transfer.built(context, platform["kernels_key"]).record() if platform["kernels_key"] else None
    transfer.ship(context, [Artifact.of(entry) for entry in (*packages, *samples, uv, kernels) if entry])
    manifest = {
        "name": context.release,
        "stack": stack.name,
        "provider": "wheel",
        "arch": context.facts["arch"],
        "fxstack": __version__,
        "python": platform["python"],
        "compiler": platform["compiler"],
        "mpi": platform["mpi"],
        "patches": platform["patches"],
        "environment": stack.environment,
        "needs": stack.requirements(),
        "packages": packages,
        "sample_packages": samples,
        "kernels": kernels,
    }
    return context.remote.call(installation.release, manifest=manifest, uv=uv, sources=code.of_release())
