"""The releases that are installed, and the history of activations, from the states of many nodes."""

from __future__ import annotations

import time
from typing import Iterator, Mapping

from fxstack._checks.holds import reasons
from fxstack._checks.model import GIB
from fxstack._core.files import Json
from fxstack._node.release import history

_PROOFS = {history.PASSED: "trained", history.FAILED: "failed to train", history.UNTESTED: "not trained"}


def listing(states: Mapping[str, Json]) -> Json:
    """By architecture. Node-local prefixes may differ, so each release is as its first node has it."""
    found: Json = {}
    for arch in dict.fromkeys(state["arch"] for state in states.values() if "arch" in state):
        alike = {host: state for host, state in states.items() if state.get("arch") == arch}
        holds = reasons({host: state["holds"] for host, state in alike.items()})
        releases: Json = {}
        for state in alike.values():
            for name, release in state["releases"].items():
                roles = {"active": name == state["active"], "rollback_target": name == state["previous"]}
                roles["awaits_promotion"] = name in state["offered"]
                releases.setdefault(name, {"name": name, **release, **roles, "holds": holds.get(name, [])})
        found[arch] = {
            "releases": sorted(releases.values(), key=lambda release: -release["created"]),
            "history": max((state["history"] for state in alike.values()), key=len),
        }
    return found


def render(found: Json) -> Iterator[str]:
    for arch, platform in found.items():
        if platform["releases"]:
            yield f"Releases ({arch}), newest first:"
        for release in platform["releases"]:
            size = [f"{release['bytes'] / GIB:.1f} GiB"] if release["bytes"] else []
            roles = [
                r.replace("_", " ") for r in ("active", "rollback_target", "awaits_promotion") if release[r]
            ]
            yield f"  {release['name']}: " + ", ".join([*size, _PROOFS[release["proof"]], *roles])
            yield from (f"    held by {reason}" for reason in release["holds"])
        if platform["history"]:
            yield f"History ({arch}):"
        for event in platform["history"]:
            when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(event["time"]))
            how = (
                f"{event['how']} to"
                if event["how"] in (history.ROLLED_BACK, history.REVERTED)
                else event["how"]
            )
            what = f"{how} {event['release'] or 'none'}"
            yield f"  {when}: {event['by']} {what} with fxstack {event['fxstack']}"
