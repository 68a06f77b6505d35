"""Finding what holds each release, and pinning one."""

from __future__ import annotations

from fxstack._checks.holds import reasons
from fxstack._core import diffs
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._deploy import identity
from fxstack._deploy.context import Context, changed
from fxstack._node.release import holds


def read(context: Context) -> Json:
    return {"host": context.host, "holds": context.remote.call(holds.of_all)}


def merge(context: Context, results: list[Json], ignore: list[str]) -> Json:
    found = {result["host"]: result["holds"] for result in results if "holds" in result}
    held = {}
    for arch, platform in context.plan["platforms"].items():
        merged = reasons({host: found[host] for host in platform["hosts"] if host in found})
        held[arch] = {name: why for name, why in merged.items() if name not in ignore}
    return {"held": held}


def pin(context: Context, named: str, note: str) -> Json:
    if not note.strip() or not note.isprintable():
        raise BadInputError("A pin needs a note of one line: -e \"fxstack_pin_note='for the paper on X'\".")
    return _set_pin(context, named, note)


def unpin(context: Context, named: str) -> Json:
    return _set_pin(context, named, None)


def _set_pin(context: Context, name: str, note: str | None) -> Json:
    if not name or not context.can_write:
        return {}
    before = context.remote.call(holds.pin, name=name, note=note, by=identity.admin(), check=context.check)
    return changed(diffs.of_lines(f"The pin of {name}", filter(None, [before]), filter(None, [note])))
