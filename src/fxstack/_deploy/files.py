"""Steps that keep a few small files in place, or take all of fxstack's away."""

from __future__ import annotations

from fxstack._deploy.context import Context
from fxstack._files import Json


def _link_folder(context: Context) -> str:
    return str(context.settings["modulefile_link_dir"]) if context.facts["root"] else ""


def configure_proxy(context: Context) -> Json:
    if not context.can_write or context.bundle_path:  # behind an air gap, not even the proxy is asked
        return {}
    return {
        "changed": context.call("proxy_files.configure", proxy=context.proxy._asdict(), check=context.check)
    }


def write_modulefile(context: Context) -> Json:
    return {
        "changed": context.can_write
        and context.call("activation_files.write_modulefile", check=context.check)
    }


def link_modulefile(context: Context) -> Json:
    folder = _link_folder(context)
    if not folder:
        return {}
    return {"changed": context.call("activation_files.link_modulefile", folder=folder, check=context.check)}


def elect_remover(context: Context) -> Json:
    return {
        "removes": context.facts["deployed"] and (context.can_write if context.check else context.is_writer())
    }


def remove(context: Context) -> Json:
    removed = []
    if _link_folder(context):
        removed += context.call(
            "cleanup.unlink_modulefile", folder=_link_folder(context), check=context.check
        )
    if context.facts["root"]:
        removed += context.call("mirror_clients.remove_repository", check=context.check)
        removed += context.call("mirror_server.remove", check=context.check)
    if context.runs_jobs and not context.check:
        context.call("batch.cancel_all")
    if context.recall("remover")["removes"]:
        removed += context.call("cleanup.remove", check=context.check)
    return {"changed": bool(removed), "removed": removed}
