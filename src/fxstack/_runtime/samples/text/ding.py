"""The example sentences of the dictionary Ding.

A line is an entry, `GERMAN :: ENGLISH`. Both sides are split alike by ` | `, and `; ` parts alternatives.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Iterable, List, NamedTuple

from fxstack._runtime.samples.text.files import deployed_file, read_lines

NAME = "ding-de-en"
_NOTE = re.compile(r" *(\[[^]]*]|\{[^}]*}|<[^>]*>|\([^)]*\))")  # usage, grammar, spellings and remarks
_ALTERNATIVE = re.compile(r"(?<=[.?!]); ")
_SENTENCE = re.compile(r"[A-ZÄÖÜ][^ /…;]*( [^ /…;]+){2,}[.?!]")
_PLACEHOLDER = re.compile(r"\b(sb|sth|etw|jd[mns]?)\.")


class Sentence(NamedTuple):
    german: str
    english: list[str]  # its translations; at least one


Entry = List[Sentence]


def read(deployed: Path) -> list[Entry]:
    return parse(read_lines(deployed_file(deployed, NAME, ", or give --data")))


def parse(lines: Iterable[str]) -> list[Entry]:
    """The entries that have whole sentences. Many stand under several words; the first place counts."""
    entries = []
    seen: set[str] = set()
    for line in lines:
        german, _, english = (side.split(" | ") for side in line.partition(" :: "))
        if line.startswith("#") or len(german) != len(english):
            continue
        entry = []
        for left, right in zip(german, english):
            originals = _sentences(left)
            translations = _sentences(right) if originals else []
            if translations and seen.isdisjoint([originals[0], *translations]):
                seen.update([originals[0], *translations])
                entry.append(Sentence(originals[0], translations))
        if entry:
            entries.append(entry)
    return entries


def _sentences(text: str) -> list[str]:
    if not ("." in text or "?" in text or "!" in text):  # most are words; this saves most of the time
        return []
    found = dict.fromkeys(_ALTERNATIVE.split(_NOTE.sub("", text).strip()))
    return [each for each in found if _SENTENCE.fullmatch(each) and not _PLACEHOLDER.search(each)]
