"""Giving the nodes the stack's Python when their OS has none."""

from __future__ import annotations

from fxstack._core import diffs
from fxstack._core.files import Json
from fxstack._deploy import transfer
from fxstack._deploy.context import Context, changed
from fxstack._node.build import cpython
from fxstack._stacks import toolchains


def build(context: Context, jobs: int, coming_packages: list[str]) -> Json:
    if not _is_compiled(context, coming_packages):
        return {}
    if not context.is_ready():
        return {"changed": True}
    if context.cache.recall(_key(context)):
        return {}
    if not context.check:
        source = context.stack.python_source
        context.downloader.fetch(source.artifact, source.url, context.cache)
        recipe = {"source": source.artifact.record(), "compiler": context.platform["compiler"]}
        transfer.build(context, cpython.compile_archive, _key(context), recipe, [source.artifact], jobs)
    return {"changed": True}


def install(context: Context, coming_packages: list[str]) -> Json:
    name = context.platform["python"].get("built", "")
    if not _is_compiled(context, coming_packages) or name in context.facts["install"]["pythons"]:
        return {}
    if not context.check:
        if not context.is_writer():
            return {}
        archive = transfer.built(context, _key(context))
        transfer.ship(context, [archive])
        if not context.remote.call(cpython.install, name=name, archive=archive.record()):
            return {}
    return changed(diffs.of_lines(context.prefix.pythons, [], [name or f"Python {context.stack.python}"]))


def _is_compiled(context: Context, coming_packages: list[str]) -> bool:
    """In check mode, the plan knows nothing of the OS packages that a real run installs first."""
    is_ready = context.is_ready()
    if context.node["provider"] != "wheel" or (context.check and "python" in coming_packages):
        return False
    return (
        "built" in context.platform["python"]
        if is_ready
        else not toolchains.python(context.facts, context.stack.python)
    )


def _key(context: Context) -> str:
    return f"python-{context.platform['python']['built']}"
