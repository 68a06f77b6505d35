"""Steps that give the nodes the stack's Python when the OS has none."""

from __future__ import annotations

from fxstack._deploy import transfer
from fxstack._deploy.context import Context
from fxstack._files import Json


def _key(context: Context) -> str:
    return f"python-{context.platform['python']['built']}"


def build(context: Context) -> Json:
    context.require_toolchain()
    if (
        not context.is_builder
        or not context.platform["python_pending"]
        or context.cache.recall(_key(context))
    ):
        return {}
    if not context.check:
        source = context.stack.python_source
        context.downloader.fetch(source.artifact, source.url, context.cache)
        recipe = {"source": source.artifact.record(), "compiler": context.platform["compiler"]}
        transfer.build(context, "cpython.compile_archive", _key(context), recipe, [source.artifact])
    return {"changed": True}


def install(context: Context) -> Json:
    context.require_toolchain()
    name = context.platform["python"].get("built")
    if not name or name in context.facts["install"]["pythons"]:
        return {}
    if context.check or not context.is_writer():
        return {"changed": context.check}
    archive = transfer.built(context, _key(context))
    transfer.ship(context, [archive])
    return {"changed": context.call("cpython.install", name=name, archive=archive.record())}
