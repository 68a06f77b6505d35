"""Choosing a release's kernels. One node times them, so all of an architecture compute alike."""

from __future__ import annotations

import json

from fxstack._checks.model import render
from fxstack._core import diffs
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.findings import Finding
from fxstack._deploy.actions import release
from fxstack._deploy.context import Context, changed
from fxstack._node.release import kernels
from fxstack._runtime.kernels import BACKENDS, ONEDNN, OURS, SHORT, STOCK, comparison, listing

_START_SECONDS = 60  # beyond what the command itself allows its steps


def measure(context: Context) -> Json:
    """Once for each release. Whatever goes wrong here only leaves a backend, or all, unchosen."""
    if context.check:
        return {"changed": True}
    name = context.release
    try:
        if not context.remote.call(kernels.has_library, release=name):  # Spack was told to leave it out
            return {}
        report = _doctor(context, name, "", ["--compare", SHORT], len(BACKENDS) * comparison.SHORT_SECONDS)
    except FxstackError as error:
        context.say(f"The kernels could not be timed, so none is chosen. The next run tries again. {error}")
        return {}
    timing = {"machine": report["machine"], **report["models"][SHORT]}
    for backend, result in timing["ways"].items():
        found = f"{result['problem']}: {result['detail']}" if "problem" in result else ""
        found = found or f"{result['seconds_per_step']:.3f} s a step"
        context.say(
            f"Kernels, {backend}: {found}" + (", the fastest" if backend == timing["fastest"] else "")
        )
    return {"changed": True, "timing": timing} if timing["fastest"] else {}


def choose(context: Context, named: str | None, timing: Json | None) -> Json:
    """Verifies the choice too. That comes before it is recorded, since the release may be the active one."""
    name = release.target(context, named)
    if not name:
        return {"is_recorded": True}
    recorded = context.facts["install"]["kernels"].get(name, {})
    choice = _choice(context, recorded, named is not None, timing)
    backend, verified = choice.get("way", ""), None
    if choice != recorded and not release.switches(context, name):
        context.require_whole_prefix(f"change the kernels of the active release, {name}")
    is_new = release.switches(context, name) or choice != recorded or name not in context.node["verified"]
    if (
        is_new
        and not context.check
        and (context.facts["a64fx"] or context.node["kernels"] == backend == OURS)
    ):
        verified = _verify(context, name, backend)
    return {"choice": choice, "is_recorded": choice == recorded, "verified_kernels": verified}


def record(context: Context, named: str | None, choice: Json) -> Json:
    name = release.target(context, named)
    if not context.can_write or not (
        context.check or context.remote.call(kernels.record, release=name, choice=choice)
    ):
        return {}
    before = context.facts["install"]["kernels"].get(name, {})
    texts = [json.dumps(each, indent=2).splitlines() if each else [] for each in (before, choice)]
    return {**changed(diffs.of_lines(context.prefix.kernel_record(name), *texts)), "changed": True}


def _choice(context: Context, recorded: Json, is_named: bool, new_timing: Json | None) -> Json:
    """What the record should hold. A timing outlasts a forced backend, so that it is never repeated."""
    setting = context.node["kernels"]
    if is_named:  # the release's own choice, unless a backend that needs no library is forced
        forced = {"way": setting, "forced": True, "timing": recorded.get("timing")}
        return forced if setting in (STOCK, ONEDNN) else recorded
    timing = context.platform["kernels_timing"] or new_timing or None
    if setting in BACKENDS:
        return {"way": setting, "forced": True, "timing": timing}
    return {"way": timing["fastest"], "forced": False, "timing": timing} if timing else {}


def _verify(context: Context, name: str, backend: str) -> Json | None:
    try:
        report = _doctor(context, name, backend, [], listing.SECONDS)
        text = render((context.host, Finding(**finding)) for finding in report["findings"])
    except FxstackError as error:
        report, text = {"ok": False}, str(error)
    if backend == OURS and not report["ok"]:
        raise FxstackError(
            f"fxstack's kernels failed verification in {name}, so nothing was activated or chosen. Set "
            f"fxstack_kernels to {STOCK} or {ONEDNN}, or correct this:\n{text}"
        )
    if text:
        context.say(text)
    return report.get("kernels")


def _doctor(context: Context, name: str, backend: str, arguments: list[str], seconds: int) -> Json:
    return context.remote.call(
        kernels.doctor,
        release=name,
        user=context.job_user,
        backend=backend,
        arguments=arguments,
        timeout=seconds + _START_SECONDS,
        shared=context.has_network_prefix,
    )
