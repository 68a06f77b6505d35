"""Recording in a baseline. Its text is edited in place, since PyYAML would write it back with no comments."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tempfile
import time
from pathlib import Path
from typing import Iterator

import yaml

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, write_atomically
from fxstack._runtime.accept import references
from fxstack._runtime.accept.references import Reference, References
from fxstack._stacks import yaml_file

_NEW_FILE = """\
# A baseline for `fxstack accept`. Figures are of all ranks together.
format: {format}
tolerance: {percent:g}%
references:
"""
_OWN_NOTE = re.compile(r".*, recorded on \d{4}-\d\d-\d\d")
_PATIENCE = 120  # seconds; a run holds the lock for less than one


@contextlib.contextmanager
def exclusive(file: Path) -> Iterator[None]:
    """By mkdir, which holds between jobs where flock does not: on Fugaku's LLIO, and on some NFS mounts."""
    lock, deadline = Path(os.path.realpath(file) + ".lock"), time.monotonic() + _PATIENCE
    while True:
        try:
            lock.mkdir()
            break
        except FileExistsError:
            if time.monotonic() > deadline:
                raise FxstackError(f"{lock} exists. If no other run is recording, delete it.") from None
            time.sleep(0.05)
    try:
        yield
    finally:
        lock.rmdir()


def record(file: Path, old: References, measured: list[Reference], tolerance: float) -> None:
    """`old` is what the file holds. Only a new file gets `tolerance`. What was there stays as FILE.old."""
    file = Path(os.path.realpath(file))
    before, mode = (file.read_bytes(), file.stat().st_mode & 0o777) if file.exists() else (b"", 0o644)
    encoding = json.detect_encoding(before)
    text = before.decode(encoding, "surrogateescape")
    line_end = re.search(r"\r\n?|\n", text + "\n")
    text = re.sub(r"\r\n?", "\n", text) or _NEW_FILE.format(format=references.FORMAT, percent=tolerance * 100)
    entries = list(old.entries)
    try:
        for new in measured:
            text = _with(text if text.endswith("\n") else text + "\n", entries, new)
        after = text.replace("\n", line_end[0] if line_end else "\n").encode(encoding, "surrogateescape")
        sound = _entries_in(after) == entries
    except (yaml.YAMLError, BadInputError):
        sound = False
    if not sound:
        raise FxstackError(
            f"{file} cannot be edited without changing other entries. Write its aliases out, or if it is "
            "very long, record in another."
        )
    if before:
        write_atomically(file.with_name(file.name + ".old"), before, mode)
    write_atomically(file, after, mode)


def _entries_in(content: bytes) -> list[Reference]:
    with tempfile.NamedTemporaryFile() as file:
        file.write(content)
        file.flush()
        return references.read(Path(file.name)).entries


def _with(text: str, entries: list[Reference], new: Reference) -> str:
    """The text with `new` in it. `entries` is made to match."""
    text, document = yaml_file.locate(text)
    listed, found = _value(document, "references"), References(entries).find(new)
    if not found:
        entries.append(new)
        return _appended(text, listed, _as_fields(new))
    place = entries.index(found)
    figures = _value(listed.value[place], "figures")
    edits = [(_value(figures, name), repr(value)) for name, value in new.figures.items()]
    entries[place] = found._replace(figures=new.figures)
    if _OWN_NOTE.fullmatch(found.note):
        edits.append((_value(listed.value[place], "note"), json.dumps(new.note, ensure_ascii=False)))
        entries[place] = entries[place]._replace(note=new.note)
    for node, value in sorted(edits, key=lambda edit: -edit[0].start_mark.index):
        end = len(text[: node.end_mark.index].rstrip())  # a block scalar's line end stays
        text = text[: node.start_mark.index] + value + text[end:]
    return text


def _value(mapping: yaml.Node, key: str) -> yaml.Node:
    pair = yaml_file.child(mapping, key)
    if not pair:
        raise BadInputError(f"The key {key} is gone.")
    return pair[1]


def _as_fields(entry: Reference) -> Json:
    given = {name: value for name, value in entry.parameters.items() if value is not None}
    return {key: value for key, value in {**entry._asdict(), "parameters": given}.items() if value}


def _appended(text: str, listed: yaml.Node, fields: Json) -> str:
    start, end = listed.start_mark.index, listed.end_mark.index
    if not isinstance(listed, yaml.SequenceNode):  # `references:`, and nothing after it
        text = text[:start] + text[end:]
        at = text.index("\n", start) + 1
        return text[:at] + _block(text, "", fields) + text[at:]
    if listed.flow_style:
        item = json.dumps(fields, ensure_ascii=False)
        at = listed.value[-1].end_mark.index if listed.value else start + 1
        return f"{text[:at]}{',' * bool(listed.value)}\n  {item}{text[at:]}"
    indent = text[text.rfind("\n", 0, start) + 1 : start].partition("-")[0]
    # Comments above the next key belong to it, and deeper ones to the last entry.
    lines = text[: text.rfind("\n", 0, end) + 1].split("\n")[:-1]
    while re.fullmatch(rf"\s*|\s{{0,{len(indent)}}}#.*", lines[-1]):
        lines.pop()
    at = len("\n".join(lines)) + 1
    return text[:at] + _block(text, indent, fields) + text[at:]


def _block(text: str, indent: str, fields: Json) -> str:
    """Indented with the blank that the file uses, as a mix is refused."""
    used = re.search(r"(?m)^([^\S\n])[^\S\n]*[\w-]", text)
    lines = yaml.safe_dump([fields], sort_keys=False, allow_unicode=True, width=1 << 20).splitlines()
    blank = used[1] if used else " "
    return "".join(f"{indent}{blank * (len(line) - len(line.lstrip()))}{line.lstrip()}\n" for line in lines)
