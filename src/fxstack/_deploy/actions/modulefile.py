"""Writing the prefix's modules, and linking them for all users."""

from __future__ import annotations

from fxstack._core.files import Json
from fxstack._deploy import sharing
from fxstack._deploy.context import Context, changed
from fxstack._node.release import modulefile


def install(context: Context, content: str, modulerc: str, link_dir: str) -> Json:
    refusal = sharing.refusal(context.node, context.plan, "change the modules, so they stay as they are")
    changes = []
    if context.can_write:
        only_ask = context.check or bool(refusal)
        changes = context.remote.call(modulefile.write, modulefile=content, modulerc=modulerc, check=only_ask)
    if changes and refusal:
        context.say(refusal)
        changes = []
    if link_dir and context.facts["root"]:
        changes += context.remote.call(modulefile.link, link_dir=link_dir, check=context.check)
    return changed(changes)
