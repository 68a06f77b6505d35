"""Installing, verifying and activating a release on one host."""

from __future__ import annotations

from fxstack._core import diffs
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.prefix import MANIFEST
from fxstack._deploy import identity, sharing, spack_provider, wheel_provider
from fxstack._deploy.actions import modulefile
from fxstack._deploy.context import Context, changed
from fxstack._deploy.executor import JobError
from fxstack._node.release import cleanup, history, holds, integrity, jobs, nodes, releases

_VERIFY_SECONDS = 900  # a first import from a cold shared file system is slow
_UNPLANNED = "a new release"  # in check mode, before the OS packages that decide its name are there


def target(context: Context, named: str | None) -> str:
    """The release that this run works on here. Empty if a rollback or promotion leaves this host as it is."""
    if named is not None:
        return named
    return context.release if context.is_ready() else _UNPLANNED


def switches(context: Context, name: str) -> bool:
    return name not in ("", context.facts["install"]["current"])


def install(context: Context, spack_archives: Json) -> Json:
    name = target(context, None)
    if name in context.facts["install"]["releases"]:
        return {}
    if context.check:
        is_new = context.can_write
    elif context.node["provider"] == "spack":
        is_new = context.is_writer() and spack_provider.install(context, spack_archives)
    else:
        is_new = context.is_writer() and wheel_provider.install(context)
    return changed(diffs.of_lines(context.prefix.releases, [], [name] if is_new else []))


def verify(context: Context, named: str | None, allow_partial: bool) -> Json:
    name = target(context, named)
    if named and switches(context, name):
        _require_right_to_switch(context, name)
    if not name or context.check:
        return {}
    # All nodes get the same files, so one of an architecture will do, unless each may go on alone or its own
    # software has changed. The stack describes only the planned release.
    checks_starts = named is None and (
        allow_partial or context.host == context.platform["first_to_switch"] or not switches(context, name)
    )
    try:
        verified = context.remote.call(
            jobs.verify,
            release=name,
            user=context.job_user,
            launch=["--ranks-per-node=2"],
            timeout=_VERIFY_SECONDS,
            shared=context.has_network_prefix,
            starts=context.stack.verify if checks_starts else None,
        )
    except JobError as error:
        raise FxstackError(f"{name} could not be verified and was not activated. {error}") from None
    except FxstackError as error:
        if not switches(context, name):
            raise FxstackError(f"{name} is active, but does not work on this node. {error}") from None
        if context.can_write and not allow_partial:  # else other hosts still want it
            context.remote.call(releases.reject, name=name)
        raise FxstackError(f"{name} failed verification and was not activated. {error}") from None
    software = verified.pop("software")
    passed = {"host": context.host, "hostname": context.facts["hostname"], "software": software}
    if context.runs_jobs:  # each job may get another node
        passed.update(hostname="", software=context.facts["software"])
    passed["release"] = name
    if context.can_write:
        record_nodes(context, [passed])
    elif context.facts["root"]:
        context.remote.call(holds.accept_venvs, on_this_node=True)
    return {"verified": verified, "passed": passed}


def record_nodes(context: Context, passed: list[Json]) -> Json:
    """A first record that lacked some of an old prefix's hosts would hide them from later runs."""
    is_complete = context.node["users"] is not None or not sharing.others(context.node, context.plan)
    if passed and is_complete and context.can_write:
        context.remote.call(nodes.record, passed=passed, forget=context.plan["forget_hosts"])
    return {}


def _require_right_to_switch(context: Context, name: str) -> None:
    if context.facts["install"]["current"]:
        context.require_whole_prefix(f"make {name} the active release")


def activate(context: Context, named: str | None, how: str, modulefile_link_dir: str) -> Json:
    name, before = target(context, named), context.facts["install"]["current"]
    if not switches(context, name):
        return {}
    _require_right_to_switch(context, name)
    moved = context.can_write and (
        context.check
        or context.remote.call(releases.activate, name=name, expected=before, event=identity.event(how))
    )
    # Only the host that renamed the link is sure to see it yet.
    if moved and not context.check and context.facts["root"] and modulefile_link_dir:
        modulefile.check_loading(context, name)
    changes = diffs.of_lines(context.prefix.current, filter(None, [before]), [name]) if moved else []
    return {**changed(changes), "host": context.host, "release": name}


def offer(context: Context) -> Json:
    name = target(context, None)
    is_new = context.can_write and name not in context.facts["install"]["offered"]
    if not context.check and context.can_write:
        is_new = context.remote.call(releases.offer, name=name)
    changes = diffs.of_lines(context.prefix.modules_link, [], [name] if is_new else [])
    return {**changed(changes), "host": context.host, "offered": name}


def revert(context: Context, named: str | None) -> Json:
    """Also if it was the lost host that switched a shared prefix."""
    name, before = target(context, named), context.facts["install"]["current"]
    if context.check or not switches(context, name) or not context.can_write:
        return {}
    event = identity.event(history.REVERTED)
    moved = context.remote.call(releases.activate, name=before, expected=name, event=event)
    return changed(diffs.of_lines(context.prefix.current, [name], filter(None, [before])) if moved else [])


def set_aside_if_damaged(context: Context, verify: str) -> Json:
    """One host reads each prefix. The count of repairs is part of a release's name."""
    name, install = context.platform["release"] or "", context.facts["install"]
    damaged: list[str] | None = None
    if name in install["damaged"]:
        damaged = [MANIFEST] if context.can_write else []
    elif verify == "full" and name in install["releases"] and (context.check or context.is_writer()):
        damaged = context.remote.call(integrity.damaged, release=name)
    if not damaged:
        return {}
    context.require_whole_prefix(f"replace {name}, which is damaged")
    context.say(f"{name} is damaged, and is replaced by a new release: {integrity.in_words(damaged)}")
    if not context.check:
        context.remote.call(cleanup.count_repair, repairs=context.platform["repairs"] + 1)
    return {"changed": True}
