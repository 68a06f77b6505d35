"""Writing the prefix's modules, and linking them for all users."""

from __future__ import annotations

import os

from fxstack._core.diffs import Diff
from fxstack._core.files import Json
from fxstack._deploy import sharing
from fxstack._deploy.context import Context, changed
from fxstack._node.release import modulefile
from fxstack._node.system import login_shell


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
        changes += _reach_login_shells(context, link_dir)
    return changed(changes)


def _reach_login_shells(context: Context, link_dir: str) -> list[Diff]:
    if context.facts["job_user"]["uid"] is None:
        return []
    path = context.remote.call(login_shell.variable, user=context.job_user, name="MODULEPATH", after="true")
    if not path or os.path.normpath(link_dir) in map(os.path.normpath, path.split(":")):
        return []
    return context.remote.call(login_shell.add_to_module_path, check=context.check)


def check_loading(context: Context, release: str) -> None:
    """A user's own start-up files may be to blame, so this only warns."""
    load, user = "module load fxstack", context.job_user
    loaded = context.remote.call(login_shell.variable, user=user, name="FXSTACK_RELEASE", after=load)
    if loaded != str(context.prefix.releases / release):
        context.say(
            f"In the login shell of {user}, `{load}` gives {loaded or 'nothing'}, and not {release}. "
            "Check that the node has a module system, and its MODULEPATH. Meanwhile users can type: "
            f"source {context.prefix.current}/bin/activate"
        )
