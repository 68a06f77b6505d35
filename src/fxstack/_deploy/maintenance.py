"""Steps that make fxstack forget: what it has built, or what it has downloaded."""

from __future__ import annotations

import time

from fxstack._deploy.context import Context
from fxstack._files import Json
from fxstack._node.cleanup import delete_downloads


def start_generation(context: Context) -> Json:
    """The generation is an input of every build, so all is compiled again, into a new release."""
    if context.can_write and not context.check:
        since = max(int(time.time()), context.platform.get("generation", 0) + 1)
        context.call("cleanup.start_generation", since=since)
    return {"changed": context.can_write}


def clean_node(context: Context) -> Json:
    freed = context.call("cleanup.clean", check=context.check) if context.can_write else 0
    return {"changed": bool(freed), "freed_bytes": freed}


def clean_controller(context: Context) -> Json:
    freed = delete_downloads(context.cache, context.check)
    return {"changed": bool(freed), "freed_bytes": freed}
