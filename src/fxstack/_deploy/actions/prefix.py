"""Upkeep of a whole prefix: pruning it, clearing its caches, and forcing a rebuild."""

from __future__ import annotations

import time

from fxstack._core import diffs
from fxstack._core.files import Json
from fxstack._deploy.context import Context, changed
from fxstack._node.release import cleanup
from fxstack._scheduler import hostlist


def prune(
    context: Context, min_age_days: float, held: Json, ignore_holds: list[str], lost_hosts: list[str]
) -> Json:
    context.require_whole_prefix("delete releases without seeing every node's jobs", lost_hosts)
    return delete_releases(context, min_age_days, held, ignore_holds) if context.can_write else {}


def delete_releases(
    context: Context, min_age_days: float | None, held: Json, ignore_holds: list[str]
) -> Json:
    why = held[context.facts["arch"]]
    deleted, kept = context.remote.call(
        cleanup.prune,
        min_age_days=min_age_days,
        held=list(why),
        ignore_holds=ignore_holds,
        check=context.check,
    )
    lines = []
    for name, reason in kept.items():
        holds = [f"it is held by {'; '.join(why[name])}"] if name in why else []
        lines.append(
            f"{name}: " + ", and ".join(holds if reason == cleanup.HELD and holds else [reason, *holds])
        )
    only_held = [name for name, reason in kept.items() if reason == cleanup.HELD]
    changes = diffs.of_lines(context.prefix.releases, deleted, [])
    return {**changed(changes), "host": context.host, "deleted": deleted, "kept": lines, "held": only_held}


def clean(context: Context, controller: bool) -> Json:
    if controller:
        freed = cleanup.delete_downloads(context.cache, context.check)
    else:
        freed = context.remote.call(cleanup.clean, check=context.check) if context.can_write else 0
    return {"changed": bool(freed), "freed_bytes": freed}


def outdate(context: Context) -> Json:
    """The generation is an input of every build, so all is compiled again, into a new release."""
    context.require_whole_prefix("have everything compiled again")
    if context.can_write and not context.check:
        since = max(int(time.time()), context.platform["generation"] + 1)
        context.remote.call(cleanup.start_generation, since=since)
    return {"changed": context.can_write}


def report(context: Context, results: list[Json]) -> Json:
    """Hosts that did the same share their lines."""
    lines: dict[str, list[str]] = {}
    verbs = {"deleted": "Would delete" if context.check else "Deleted", "kept": "Kept"}
    for key, verb in verbs.items():
        for result in results:
            for what in result.get(key, []):
                lines.setdefault(f"{verb} {what}", []).append(result["host"])
    by_hosts: dict[str, list[str]] = {}
    for line, hosts in lines.items():
        by_hosts.setdefault(hostlist.abbreviate(hosts), []).append(f"  {line}")
    text = [line for hosts, some in by_hosts.items() for line in (f"On {hosts}:", *some)]
    held = sorted({name for result in results for name in result.get("held", [])})
    if held:
        text.append(f"To delete what is held all the same, add -e fxstack_ignore_holds={','.join(held)}")
    return {"text": "\n".join(text) or "There is nothing to delete.", "held": held}
