"""Keeping a release's ID the same online and offline, by a note in the bundled stack.

Outside, the ID covers the stack before its sources were recorded, and fxstack_spack_archives. Under
another ID, the binaries that were built outside would not be found inside.
"""

from __future__ import annotations

from fxstack._core.files import Json, fingerprint, read_record
from fxstack._stacks.stacks import Stack

FILE = ".spack-origin.json"


def of(stack: Stack) -> Json:
    return read_record(stack.folder / FILE) or {"archives": {}, "replaced": {}}


def note(stack: Stack, archives: dict[str, str], before: dict[str, str], after: dict[str, str]) -> Json:
    """`before` and `after` are texts by their paths in a clone."""
    replaced = {fingerprint([path, text]): before[path] for path, text in after.items()}
    return {"archives": archives, "replaced": {**of(stack)["replaced"], **replaced}}


def before_recording(noted: Json, files: dict[str, str]) -> dict[str, str]:
    """A file that was edited since stays as it is, and so changes the ID."""
    return {path: noted["replaced"].get(fingerprint([path, text]), text) for path, text in files.items()}
