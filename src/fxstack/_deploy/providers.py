"""Which host has work to do for a provider. The answer is the same for `wheel` and `spack`."""

from __future__ import annotations

from fxstack._deploy.context import Context


def builds(context: Context, provider: str) -> bool:
    return _is_ready(context, provider) and context.is_builder and context.platform["pending"]


def lacks_release(context: Context, provider: str) -> bool:
    return (
        _is_ready(context, provider)
        and context.platform["release"] not in context.facts["install"]["releases"]
    )


def _is_ready(context: Context, provider: str) -> bool:
    if context.settings["provider"] != provider:
        return False
    context.require_toolchain()
    return True
