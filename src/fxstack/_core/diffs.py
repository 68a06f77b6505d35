"""Changes in the form that `ansible-playbook --diff` shows. An empty list means that nothing changes."""

from pathlib import Path
from typing import Iterable, List

from fxstack._core.typed_dict import TypedDict


class Diff(TypedDict):
    before_header: str
    after_header: str
    before: str
    after: str


def of_lines(what: object, before: Iterable[str], after: Iterable[str]) -> List[Diff]:
    return of_text(what, *("".join(f"{line}\n" for line in lines) for lines in (before, after)))


def of_text(what: object, before: str, after: str) -> List[Diff]:
    change = Diff(before_header=str(what), after_header=str(what), before=before, after=after)
    return [] if before == after else [change]


def of_file(path: Path, text: str) -> List[Diff]:
    return of_text(path, path.read_text("utf-8", "replace") if path.is_file() else "", text)
