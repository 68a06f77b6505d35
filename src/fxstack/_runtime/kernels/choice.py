"""Selecting the kernel backend for this process."""

from __future__ import annotations

import ctypes
import os
from typing import Mapping, MutableMapping, NamedTuple

from fxstack._core.errors import FxstackError, suggest
from fxstack._core.files import read_record
from fxstack._core.own_release import Release
from fxstack._runtime.kernels import BACKENDS, ONEDNN, OURS, SETTING, STOCK, KernelsError

SWITCH = "TF_ENABLE_ONEDNN_OPTS"
# What fxstack put in SWITCH, so that a child process can tell it from a user's own setting.
_OUR_SWITCH = "FXSTACK_ONEDNN_DEFAULT"
_TRUTH = {"1": True, "true": True, "0": False, "false": False}  # TensorFlow ignores any other value
_PR_SVE_GET_VL = 51
_SVE_BITS = 512


class Status(NamedTuple):
    """`way` is "stock" (TensorFlow as it comes), "onednn" or "fxstack". `reason` is for people."""

    way: str
    reason: str


def decide(environment: Mapping[str, str], release: Release | None, tensorflow: str) -> Status:
    """`tensorflow` is that package's folder. Only a backend that was asked for by name is ever refused."""
    named, own = _named(environment), _users_switch(environment)
    if named and named not in BACKENDS:
        raise KernelsError(
            f"{SETTING} is {named!r}. {suggest(named, BACKENDS)} Give {', '.join(BACKENDS)} or auto."
        )
    if (named, own) in ((OURS, True), (ONEDNN, False)):
        raise KernelsError(
            f"The {named} kernels need oneDNN {'off' if own else 'on'}, but {SWITCH} is "
            f"{environment[SWITCH]}. Unset it."
        )
    chosen = Status(named, f"{SETTING} is {named}") if named else recorded(release)
    if own or (own is False and chosen.way != OURS):
        return Status(ONEDNN if own else STOCK, f"{SWITCH} is {environment[SWITCH]}")
    if not chosen.way and environment.get(SWITCH) == "1":
        return Status(ONEDNN, "the default of `fxstack run` on A64FX")
    if not chosen.way:
        return Status(STOCK, chosen.reason)
    obstacle = mismatch(release, tensorflow) if chosen.way == OURS else ""
    if obstacle and named:
        raise KernelsError(f"fxstack's kernels cannot be used: {obstacle}. See docs/kernels.md.")
    return Status(STOCK, obstacle) if obstacle else chosen


def recorded(release: Release | None) -> Status:
    """What the deployment chose; no backend if it chose none."""
    if not release or not release.is_deployed:
        return Status("", "nothing was chosen")
    try:
        record = read_record(release.prefix.kernel_record(release.path.name))
    except (FxstackError, OSError) as error:  # no job should fail for this
        return Status("", str(error).rstrip("."))
    if record.get("way") not in BACKENDS:
        return Status("", "the deployment chose none")
    return Status(record["way"], "set at deployment" if record.get("forced") else "the fastest at deployment")


def mismatch(release: Release | None, tensorflow: str | None = None) -> str:
    """Why the library must not be loaded here, or "". By default, into the release's own TensorFlow."""
    built = release.manifest.get("kernels") if release else None
    if not release or not built:
        return "this release was built without them" if release else "this Python is not a release's"
    own = os.path.realpath(release.path / built["tensorflow"])
    if tensorflow is not None and os.path.realpath(tensorflow) != own:
        return f"they were built for the release's TensorFlow, and this one is in {tensorflow}"
    if release.manifest["arch"] == "aarch64" and sve_bits() != _SVE_BITS:
        found = f"{sve_bits()}-bit SVE" if sve_bits() else "no SVE"
        return f"they need {_SVE_BITS}-bit SVE, and this process has {found}"
    return ""


def sve_bits() -> int:
    """This thread's vector length, which a site can set below the processor's."""
    if os.uname().machine != "aarch64":
        return 0
    reply: int = ctypes.CDLL(None).prctl(_PR_SVE_GET_VL, 0, 0, 0, 0)
    return 8 * (reply & 0xFFFF) if reply > 0 else 0


def apply(backend: str, environment: MutableMapping[str, str]) -> None:
    """Switch oneDNN for this backend, unless the user has."""
    if _users_switch(environment) is not None:
        return
    if backend != STOCK:
        environment[SWITCH] = environment[_OUR_SWITCH] = "1" if backend == ONEDNN else "0"
    elif _OUR_SWITCH in environment:
        environment.pop(SWITCH, None)
        del environment[_OUR_SWITCH]


def rank_defaults(
    defaults: Mapping[str, str], environment: Mapping[str, str], release: Release | None
) -> dict[str, str]:
    """On A64FX a rank has oneDNN on by default. That gives way to any choice."""
    kept = {name: value for name, value in defaults.items() if name != SWITCH}
    if SWITCH not in defaults or SWITCH in environment or _named(environment) or recorded(release).way:
        return kept
    return {**defaults, _OUR_SWITCH: defaults[SWITCH]}


def only(backend: str, environment: Mapping[str, str]) -> dict[str, str]:
    """An environment in which this backend is taken, whatever the user has set."""
    return {**{k: v for k, v in environment.items() if k not in (SWITCH, _OUR_SWITCH)}, SETTING: backend}


def _named(environment: Mapping[str, str]) -> str:
    name = environment.get(SETTING, "")
    return "" if name == "auto" else name


def _users_switch(environment: Mapping[str, str]) -> bool | None:
    value = environment.get(SWITCH, "")
    return None if value == environment.get(_OUR_SWITCH) else _TRUTH.get(value.lower())
