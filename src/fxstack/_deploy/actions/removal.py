"""Removing fxstack from a node, and with the last node that uses it, the prefix."""

from __future__ import annotations

from fxstack._core import diffs
from fxstack._core.files import Json
from fxstack._core.mounts import NETWORK_FILE_SYSTEMS
from fxstack._deploy import sharing
from fxstack._deploy.actions import prefix
from fxstack._deploy.context import Context, changed
from fxstack._node.release import cleanup, holds, modulefile, nodes
from fxstack._node.system import firewall, job_keys, login_shell, mirror_clients, mirror_server, proxy_clients
from fxstack._scheduler import batch


def elect(context: Context) -> Json:
    """In a task of its own, since asking writes in the prefix that the chosen host deletes."""
    return {
        "elected": context.facts["deployed"] and (context.can_write if context.check else context.is_writer())
    }


def remove(
    context: Context,
    *,
    elected: bool,
    held: Json,
    ignore_holds: list[str],
    lost_hosts: list[str],
    modulefile_link_dir: str,
) -> Json:
    others = [] if context.plan["whole_prefix"] else sharing.others(context.node, context.plan, lost_hosts)
    names = list(held[context.facts["arch"]])
    if names and not others:  # a job also needs its Python, its data and the way to its peers
        done = prefix.delete_releases(context, None, held, ignore_holds) if elected else {}
        lines = [*done.get("kept", []), "all that is no release, since what is held needs it"]
        return {**done, "host": context.host, "kept": lines, "held": names}
    deleted, kept = _leave_node(context, modulefile_link_dir, lost_hosts, bool(others))
    if others:
        deleted += _leave_prefix(context, kept)
        kept.append(f"the prefix. {sharing.explain(context.node, context.plan, others)}")
    elif elected:
        deleted += context.remote.call(cleanup.remove, check=context.check)
    return {
        **changed(diffs.of_lines("Paths", deleted, [])),
        "host": context.host,
        "deleted": deleted,
        "kept": kept,
    }


def _leave_prefix(context: Context, kept: list[str]) -> list[str]:
    if context.host not in (context.node["users"] or "").split(","):
        return []
    if not context.can_write:
        kept.append(f"its name in the prefix. Add {context.host} to fxstack_forget_hosts.")
        return []
    if not context.check:
        context.remote.call(nodes.record, passed=[], forget=[context.host])
    return [f"its name from {context.prefix.nodes}"]


def _leave_node(
    context: Context, link_dir: str, lost: list[str], retires: bool
) -> tuple[list[str], list[str]]:
    """What is deleted, and what is kept."""
    facts, check, call = context.facts, context.check, context.remote.call
    deleted: list[str] = []
    kept = []
    if context.runs_jobs and not check:
        call(batch.cancel_all)
    if facts["root"]:
        deleted += call(modulefile.unlink, link_dir=link_dir, check=check) if link_dir else []
        deleted += call(login_shell.remove, check=check)
        deleted += call(mirror_clients.remove_repository, check=check)
        deleted += call(mirror_server.remove, check=check)
        deleted += call(proxy_clients.remove, check=check)
        mirror = context.node["mirror"]
        port = mirror["port"] if mirror and mirror["kind"] == "nginx" else 0
        closed, unknown = call(
            firewall.close, peers=context.peers, port=port, is_running=facts["firewalld"], check=check
        )
        deleted += [f"firewalld's {rule}" for rule in closed]
        if unknown:
            kept.append(f"firewalld's {', '.join(unknown)}: there is no record that fxstack added that")
        if not check:
            call(holds.remove_from_node)
    user = facts["job_user"]
    if not context.runs_jobs and user["uid"] is not None and (facts["root"] or user["is_caller"]):
        some_stay = retires or lost or set(context.plan["inventory"]) - set(context.plan["hosts"])
        is_remote = user["home_fs"] in NETWORK_FILE_SYSTEMS if some_stay else None
        files, why = call(job_keys.remove, user=user["name"], home_is_remote=is_remote, check=check)
        deleted += files
        kept += [f"the SSH key of {user['name']}: {why}"] if why else []
    return deleted, kept
