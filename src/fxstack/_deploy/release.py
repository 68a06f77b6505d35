"""Steps that verify a release and move the whole cluster to it, or none of it."""

from __future__ import annotations

from fxstack import _hosts
from fxstack._checks.model import NETWORK_FILE_SYSTEMS
from fxstack._deploy.context import Context
from fxstack._deploy.executor import JobError
from fxstack._errors import BadInputError, FxstackError, suggest
from fxstack._files import Json

_VERIFY_SECONDS = 900  # a first import from a cold shared file system is slow


def choose_planned(context: Context) -> Json:
    context.require_toolchain()
    return {"release": context.platform["release"], "rollback": False}


def choose_earlier(context: Context) -> Json:
    """For each architecture, the release to roll back to. All its hosts must agree and have it."""
    wanted, chosen = context.settings["rollback_to"], {}
    known: set[str] = set()
    for arch, platform in context.recall("plan")["platforms"].items():
        installs = {host: context.recall("probe", host)["facts"]["install"] for host in platform["hosts"]}
        here = {name for install in installs.values() for name in install["releases"]}
        known |= here
        names = set(wanted) & here if wanted else {install["previous"] for install in installs.values()}
        if wanted and not names:  # named only for another architecture
            continue
        if len(names) != 1 or None in names:
            problem = "no earlier release" if names == {None} else "more than one release to go back to"
            raise BadInputError(
                f"The {arch} hosts have {problem}. "
                f"Set fxstack_rollback_to to an installed one: {', '.join(sorted(here)) or 'there is none'}."
            )
        chosen[arch] = names.pop()
        lacking = [host for host, install in installs.items() if chosen[arch] not in install["releases"]]
        if lacking:
            raise FxstackError(
                f"{chosen[arch]} is not installed on {_hosts.abbreviate(lacking)}. Deploy it again."
            )
    for name in set(wanted) - known:
        raise BadInputError(f"No host has a release {name}. {suggest(name, known)}")
    return {"by_arch": chosen, "rollback": True}


def target(context: Context) -> str | None:
    """The release that this run makes active here; None if it leaves this host as it is."""
    return chosen_for(context.recall("target"), context.facts["arch"])


def chosen_for(chosen: Json, arch: str) -> str | None:
    """The release in what choose_planned or choose_earlier gave."""
    name: str | None = chosen.get("release") or chosen.get("by_arch", {}).get(arch)
    return name


def moves(context: Context) -> bool:
    return target(context) not in (None, context.facts["install"]["current"])


def job_place(context: Context) -> Json:
    """For jobs.enter."""
    shared = context.facts["paths"]["prefix"]["fs"] in NETWORK_FILE_SYSTEMS
    return {"user": context.facts["job_user"]["name"], "shared": shared}


def run_sample(context: Context, release: str, launch: list[str], arguments: list[str], timeout: int) -> Json:
    job = {"launch": launch, "arguments": arguments, "timeout": timeout}
    return dict(context.call("jobs.sample", release=release, **job_place(context), **job))


def _checks_starts(context: Context) -> bool:
    """All nodes get the same files, so one of an architecture will do, unless each may go on alone."""
    if context.recall("target").get("rollback"):  # the stack describes another release
        return False
    hosts = [host for host in context.platform["hosts"] if host in context.cluster.live]
    moving = [
        h for h in hosts if context.recall("probe", h)["facts"]["install"]["current"] != target(context)
    ]
    return bool(context.settings["allow_partial"] or moving[:1] == [context.host])


def verify(context: Context) -> Json:
    name = target(context)
    if not name or not moves(context) or context.check:
        return {}
    try:
        job = {
            "timeout": _VERIFY_SECONDS,
            "starts": context.stack.verify if _checks_starts(context) else None,
        }
        return {"verified": context.call("jobs.verify", release=name, **job_place(context), **job)}
    except JobError as error:
        raise FxstackError(f"{name} could not be verified and was not activated. {error}") from None
    except FxstackError as error:
        if context.can_write and not context.settings["allow_partial"]:  # else other hosts still want it
            context.call("releases.reject", name=name)
        raise FxstackError(f"{name} failed verification and was not activated. {error}") from None


def require_all_hosts(context: Context) -> Json:
    if context.cluster.lost and not context.settings["allow_partial"]:
        raise FxstackError(
            f"{_hosts.abbreviate(context.cluster.lost)} failed or cannot be reached, so the other hosts keep "
            "the release that they had. Correct that and run again, or set fxstack_allow_partial: true."
        )
    return {}


def activate(context: Context) -> Json:
    if not moves(context) or not context.can_write:
        return {}
    expected, remember = context.facts["install"]["current"], not context.recall("target")["rollback"]
    moved = context.check or context.call(
        "releases.activate", name=target(context), expected=expected, remember=remember
    )
    return {"changed": moved}


def undo(context: Context) -> Json:
    """Go back if a host was lost during activation."""
    if not context.cluster.lost or context.settings["allow_partial"] or context.check:
        return {}
    if not moves(context) or not context.can_write:  # even if it was the lost host that moved a shared one
        return {}
    before = context.facts["install"]["current"]
    return {
        "changed": context.call("releases.activate", name=before, expected=target(context), remember=False)
    }


def prune(context: Context) -> Json:
    if not context.can_write:
        return {}
    pruned = context.call(
        "cleanup.prune", min_age_days=context.settings["prune_min_age_days"], check=context.check
    )
    return {"changed": bool(pruned), "pruned": pruned}
