"""Installing, verifying and activating a release on one host."""

from __future__ import annotations

from fxstack._core import diffs
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._deploy import spack_provider, wheel_provider
from fxstack._deploy.context import Context, changed
from fxstack._deploy.executor import JobError
from fxstack._node.release import cleanup, integrity, jobs, releases

_VERIFY_SECONDS = 900  # a first import from a cold shared file system is slow
_UNPLANNED = "a new release"  # in check mode, before the OS packages that decide its name are there


def target(context: Context, rollback_to: str | None) -> str:
    """The release that this run makes active here. Empty if a rollback leaves this host as it is."""
    if rollback_to is not None:
        return rollback_to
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


def verify(context: Context, rollback_to: str | None, allow_partial: bool) -> Json:
    name = target(context, rollback_to)
    if not switches(context, name) or context.check:
        return {}
    # All nodes get the same files, so one of an architecture will do, unless each may go on alone.
    # After a rollback, the stack describes another release.
    checks_starts = rollback_to is None and (
        allow_partial or context.host == context.platform["first_to_switch"]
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
        if context.can_write and not allow_partial:  # else other hosts still want it
            context.remote.call(releases.reject, name=name)
        raise FxstackError(f"{name} failed verification and was not activated. {error}") from None
    return {"verified": verified}


def activate(context: Context, rollback_to: str | None) -> Json:
    name, before = target(context, rollback_to), context.facts["install"]["current"]
    if not switches(context, name):
        return {}
    moved = context.can_write and (
        context.check
        or context.remote.call(releases.activate, name=name, expected=before, remember=rollback_to is None)
    )
    changes = diffs.of_lines(context.prefix.current, filter(None, [before]), [name]) if moved else []
    return {**changed(changes), "host": context.host, "release": name}


def revert(context: Context, rollback_to: str | None) -> Json:
    """Also if it was the lost host that switched a shared prefix."""
    name, before = target(context, rollback_to), context.facts["install"]["current"]
    if context.check or not switches(context, name) or not context.can_write:
        return {}
    moved = context.remote.call(releases.activate, name=before, expected=name, remember=False)
    return changed(diffs.of_lines(context.prefix.current, [name], filter(None, [before])) if moved else [])


def set_aside_if_damaged(context: Context) -> Json:
    """One host reads each prefix. The count of repairs is part of a release's name."""
    name = context.platform["release"] or ""
    if name not in context.facts["install"]["releases"] or not (context.check or context.is_writer()):
        return {}
    damaged = context.remote.call(integrity.damaged, release=name)
    if not damaged:
        return {}
    context.say(f"{name} is damaged, and is replaced by a new release: {integrity.in_words(damaged)}")
    if not context.check:
        context.remote.call(cleanup.count_repair, repairs=context.platform["repairs"] + 1)
    return {"changed": True}
