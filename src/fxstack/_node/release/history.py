"""What has happened to the releases of one architecture: activations, training proofs, offers and pins."""

import contextlib
import os
import time
from typing import Iterator, List, Optional

from fxstack._core.files import Json, read_record, write_record
from fxstack._core.prefix import Prefix

DEPLOYED, PROMOTED, ROLLED_BACK, REVERTED = "deployed", "promoted", "rolled back", "reverted"
PASSED, FAILED, UNTESTED = "passed", "failed", "untested"


def current(prefix: Prefix) -> Optional[str]:
    return os.path.basename(os.readlink(str(prefix.current))) if prefix.current.is_symlink() else None


def read(prefix: Prefix) -> Json:
    past: Json = {
        "events": [],  # each activation, oldest first
        "came_from": {},  # the release that each one replaced
        "last_active": {},  # when each began or ceased to be active
        "offered": {},  # since when users can try each one that awaits promotion
        "proofs": {},  # for each: whether it ever trained, and whether its last try failed
        "training": None,  # the last training job that passed
        "pins": {},
        **read_record(prefix.history),
    }
    if past["events"] and past["events"][-1]["release"] != current(prefix):
        past["events"].pop()  # that run ended before its rename
    if past["training"]:  # the first releases of fxstack kept no other proof
        past["proofs"].setdefault(past["training"]["job"]["release"], {"passed": True, "failing": False})
    return past


@contextlib.contextmanager
def changing(prefix: Prefix) -> Iterator[Json]:
    """The caller holds the architecture's lock."""
    past = read(prefix)
    yield past
    write_record(prefix.history, past)


def proof(past: Json, name: str) -> str:
    """A release that has trained stays proven, since a later failure is more likely a node's."""
    found = past["proofs"].get(name)
    return UNTESTED if not found else PASSED if found["passed"] else FAILED


def was_published(past: Json, name: str) -> bool:
    """Whether users may have used it."""
    return name in past["last_active"] or name in past["offered"]


def earlier(past: Json, name: Optional[str]) -> List[str]:
    """The way back from a release, nearest first. It holds no release twice, so it ends."""
    for event in reversed(past["events"]):
        if event["release"] == name:
            return list(event["earlier"])
    way = [name]
    while past["came_from"].get(way[-1]) not in (None, *way):
        way.append(past["came_from"][way[-1]])
    return list(filter(None, way[1:]))


def enter(past: Json, active: Optional[str], name: Optional[str], event: Json) -> None:
    """Note that `name` replaces `active`. `event` has how, by and fxstack."""
    way = [active, *earlier(past, active)] if active else []
    if event["how"] == REVERTED:
        way = earlier(past, name)
    elif event["how"] == ROLLED_BACK and name in way:
        way = way[way.index(name) + 1 :]
    way = [each for each in way if each != name]
    past["events"].append({**event, "release": name, "time": time.time(), "earlier": way})
    past["last_active"].update(dict.fromkeys(filter(None, (active, name)), time.time()))
    if name:
        past["came_from"][name] = next(iter(way), None)


def forget(past: Json, name: str) -> None:
    """A release of that name that is installed later is another one. The events stay."""
    for key in ("last_active", "offered", "proofs", "pins"):
        past[key].pop(name, None)
    if past["training"] and past["training"]["job"]["release"] == name:
        past["training"] = None
