"""Upkeep of a whole prefix: pruning it, clearing its caches, forcing a rebuild, and removing it."""

from __future__ import annotations

import time

from fxstack._core import diffs
from fxstack._core.files import Json
from fxstack._deploy.context import Context, changed
from fxstack._node.release import cleanup, modulefile
from fxstack._node.system import mirror_clients, mirror_server
from fxstack._scheduler import batch


def prune(context: Context, min_age_days: float) -> Json:
    pruned = (
        context.remote.call(cleanup.prune, min_age_days=min_age_days, check=context.check)
        if context.can_write
        else []
    )
    return {**changed(diffs.of_lines(context.prefix.releases, pruned, [])), "pruned": pruned}


def clean(context: Context, controller: bool) -> Json:
    if controller:
        freed = cleanup.delete_downloads(context.cache, context.check)
    else:
        freed = context.remote.call(cleanup.clean, check=context.check) if context.can_write else 0
    return {"changed": bool(freed), "freed_bytes": freed}


def outdate(context: Context) -> Json:
    """The generation is an input of every build, so all is compiled again, into a new release."""
    if context.can_write and not context.check:
        since = max(int(time.time()), context.platform["generation"] + 1)
        context.remote.call(cleanup.start_generation, since=since)
    return {"changed": context.can_write}


def elect(context: Context) -> Json:
    """In a task of its own, since asking writes in the prefix that the chosen host deletes."""
    return {
        "elected": context.facts["deployed"] and (context.can_write if context.check else context.is_writer())
    }


def remove(context: Context, elected: bool, modulefile_link_dir: str) -> Json:
    removed = []
    if context.facts["root"]:
        if modulefile_link_dir:
            removed += context.remote.call(
                modulefile.unlink, link_dir=modulefile_link_dir, check=context.check
            )
        removed += context.remote.call(mirror_clients.remove_repository, check=context.check)
        removed += context.remote.call(mirror_server.remove, check=context.check)
    if context.runs_jobs and not context.check:
        context.remote.call(batch.cancel_all)
    if elected:
        removed += context.remote.call(cleanup.remove, check=context.check)
    return {**changed(diffs.of_lines("Paths", removed, [])), "removed": removed}
