"""Steps that make fxstack forget: what it has built, installed or downloaded."""

from __future__ import annotations

import time

from fxstack._deploy.context import Context
from fxstack._files import Json
from fxstack._node import integrity
from fxstack._node.cleanup import delete_downloads


def start_generation(context: Context) -> Json:
    """The generation is an input of every build, so all is compiled again, into a new release."""
    if context.can_write and not context.check:
        since = max(int(time.time()), context.platform.get("generation", 0) + 1)
        context.call("cleanup.start_generation", since=since)
    return {"changed": context.can_write}


def set_aside_if_damaged(context: Context) -> Json:
    """One host reads each prefix. The count of repairs is part of a release's name."""
    name = context.platform["release"]
    if name not in context.facts["install"]["releases"] or not (context.check or context.is_writer()):
        return {}
    damaged = context.call("integrity.damaged", release=name)
    if not damaged:
        return {}
    context.say(f"{name} is damaged, and is replaced by a new release: {integrity.in_words(damaged)}")
    if not context.check:
        context.call("cleanup.count_repair", repairs=context.platform["repairs"] + 1)
    return {"changed": True}


def clean_node(context: Context) -> Json:
    freed = context.call("cleanup.clean", check=context.check) if context.can_write else 0
    return {"changed": bool(freed), "freed_bytes": freed}


def clean_controller(context: Context) -> Json:
    freed = delete_downloads(context.cache, context.check)
    return {"changed": bool(freed), "freed_bytes": freed}
