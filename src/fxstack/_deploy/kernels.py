"""Steps that choose a release's kernels. One node times them, so all of an architecture compute alike."""

from __future__ import annotations

from fxstack._checks.model import Finding, render
from fxstack._deploy import release
from fxstack._deploy.context import Context
from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._kernels import ONEDNN, OURS, SHORT, STOCK, WAYS, comparison, listing

_START_SECONDS = 60  # beyond what the command itself allows its steps


def measure(context: Context) -> Json:
    """Once for each release. Whatever goes wrong here only leaves a way, or all, unchosen."""
    name, platform = release.target(context), context.platform
    if not name or context.recall("target")["rollback"]:
        return {}
    if context.host != platform["kernels"]["timer"] or platform["kernels"]["timing"]:
        return {}
    if context.check:
        return {"changed": True}
    try:
        if not context.call("kernels.offered", release=name)["library"]:  # Spack was told to leave it out
            return {}
        report = _doctor(context, name, "", ["--compare", SHORT], len(WAYS) * comparison.SHORT_SECONDS)
    except FxstackError as error:
        context.say(f"The kernels could not be timed, so none is chosen. The next run tries again. {error}")
        return {}
    timing = {"machine": report["machine"], **report["models"][SHORT]}
    for way, result in timing["ways"].items():
        found = f"{result['problem']}: {result['detail']}" if "problem" in result else ""
        found = found or f"{result['seconds_per_step']:.3f} s a step"
        context.say(f"Kernels, {way}: {found}" + (", the fastest" if way == timing["fastest"] else ""))
    return {"changed": True, "timing": timing} if timing["fastest"] else {}


def verify(context: Context) -> Json:
    """Before the choice is recorded, since the release may be the active one."""
    name = release.target(context)
    if not name or context.check:
        return {}
    choice, forces_ours = _choice(context, name), context.settings["kernels"] == OURS
    way = choice.get("way", "")
    if not release.moves(context) and choice == _recorded(context, name):
        return {}
    if not context.facts["a64fx"] and not (forces_ours and way == OURS):
        return {}
    if not context.call("kernels.offered", release=name)["doctor"]:
        return {}
    try:
        report = _doctor(context, name, way, [], listing.SECONDS)
        text = render((context.host, Finding(**finding)) for finding in report["findings"])
    except FxstackError as error:
        report, text = {"ok": False}, str(error)
    if way == OURS and not report["ok"]:
        raise FxstackError(
            f"fxstack's kernels failed verification in {name}, so nothing was activated or chosen. Set "
            f"fxstack_kernels to {STOCK} or {ONEDNN}, or correct this:\n{text}"
        )
    if text:
        context.say(text)
    return {"verified_kernels": report.get("kernels")}


def record(context: Context) -> Json:
    name = release.target(context)
    if not name or not context.can_write:
        return {}
    choice = _choice(context, name)
    if choice == _recorded(context, name):
        return {}
    return {"changed": context.check or context.call("kernels.record", release=name, choice=choice)}


def _recorded(context: Context, name: str) -> Json:
    return dict(context.facts["install"]["kernels"].get(name, {}))


def _choice(context: Context, name: str) -> Json:
    """What the record should hold. A timing outlasts a forced way, so that lifting that repeats none."""
    setting, before = context.settings["kernels"], _recorded(context, name)
    if context.recall("target")["rollback"]:  # its own choice, unless a way that needs no library is forced
        forced = {"way": setting, "forced": True, "timing": before.get("timing")}
        return forced if setting in (STOCK, ONEDNN) else before
    timer, timing = context.platform["kernels"]["timer"], context.platform["kernels"]["timing"]
    timing = timing or (context.recall("timing", timer).get("timing") if timer else None)
    if setting in WAYS:
        return {"way": setting, "forced": True, "timing": timing}
    return {"way": timing["fastest"], "forced": False, "timing": timing} if timing else {}


def _doctor(context: Context, name: str, way: str, arguments: list[str], seconds: int) -> Json:
    job = {"way": way, "arguments": arguments, "timeout": seconds + _START_SECONDS}
    return dict(context.call("kernels.doctor", release=name, **release.job_place(context), **job))
