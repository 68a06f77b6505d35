"""Writing the modulefile, and linking it for all users."""

from __future__ import annotations

from fxstack._core.files import Json
from fxstack._deploy.context import Context, changed
from fxstack._node.release import modulefile


def install(context: Context, content: str, link_dir: str) -> Json:
    content, link_dir = content if context.can_write else "", link_dir if context.facts["root"] else ""
    return changed(
        context.remote.call(modulefile.install, content=content, link_dir=link_dir, check=context.check)
    )
