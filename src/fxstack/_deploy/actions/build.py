"""The build host's work for a release, whose results go to the controller's cache."""

from __future__ import annotations

from fxstack._core.files import Json
from fxstack._deploy import spack_provider, wheel_provider
from fxstack._deploy.context import Context
from fxstack._stacks import kernel_sources


def download(context: Context) -> Json:
    if context.is_ready() and not context.check:
        wheel_provider.download(context)
    return {}


def horovod(context: Context, jobs: int) -> Json:
    if context.is_ready() and wheel_provider.is_built(context, context.platform["horovod_key"]):
        return {}
    if not context.check:
        wheel_provider.build_horovod(context, jobs)
    return {"changed": True}


def kernels(context: Context, jobs: int) -> Json:
    if not kernel_sources.is_wanted(context.stack, context.facts["arch"], context.node["kernels"]):
        return {}
    if context.is_ready() and wheel_provider.is_built(context, context.platform["kernels_key"]):
        return {}
    if not context.check:
        wheel_provider.build_kernels(context, jobs)
    return {"changed": True}


def spack(context: Context, jobs: int, spack_archives: Json) -> Json:
    compiles = not (context.is_ready() and spack_provider.is_built(context))
    if not context.check:
        spack_provider.build(context, spack_archives, jobs)
    return {"changed": compiles}
