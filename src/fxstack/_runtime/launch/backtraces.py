"""Every rank's Python stack: how `fxstack backtrace` asks a running job for it, and how it is shown."""

from __future__ import annotations

import contextlib
import os
import tempfile
import time
from pathlib import Path

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import delete, read_record, write_atomically
from fxstack._runtime.launch import diagnosis, logs

# Files in the run's folder, since a login node may reach no port of a job, and only its user can write there.
_QUESTION, _ANSWER = "backtrace-wanted", "backtrace.txt"
_PATIENCE_SECONDS = 90  # NFS may hide another node's new file for a minute


def merged(texts: dict[int, str], hosts: dict[int, str]) -> str:
    """Equal stacks once, and the rarest last, where it stays in view."""
    groups: dict[str, dict[int, str]] = {}
    for rank in sorted(hosts):
        groups.setdefault(texts.get(rank, "  Its node does not answer."), {})[rank] = hosts[rank]
    ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
    return "\n".join(f"Stack of {diagnosis.name_ranks(ranks)}:\n{text}" for text, ranks in ordered)


def is_asked(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        return _QUESTION in os.listdir(folder)  # listing makes NFS look again
    return False


def answer(folder: Path, text: str) -> None:
    with contextlib.suppress(OSError):
        (folder / _QUESTION).unlink()
        write_atomically(folder / _ANSWER, f"{text}\n".encode(errors="replace"))


def ask(folder: Path) -> str:
    if not logs.attempts_in(folder):
        raise BadInputError(f"{folder} is not the log folder of a job whose ranks have started.")
    delete(folder / _ANSWER)
    (folder / _QUESTION).touch()
    try:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline and not has_ended(folder):
            if _ANSWER in os.listdir(folder):
                return (folder / _ANSWER).read_text(encoding="utf-8")
            time.sleep(0.2)
    finally:
        delete(folder / _QUESTION)
    raise FxstackError(f"The job of {folder} {'has ended' if has_ended(folder) else 'does not answer'}.")


def has_ended(folder: Path) -> bool:
    """The result is written after each attempt, so a job that goes on has a later one."""
    return int(read_record(folder / logs.RESULT).get("attempts", 0)) >= logs.attempts_in(folder)


def latest_running() -> Path:
    places = [(Path(os.environ.get("FXSTACK_LOG_DIR") or logs.IN_JOBS), "run-*")]
    places.append((Path(tempfile.gettempdir()), "fxstack-run-*"))
    found = [each for place, name in places for each in place.glob(name) if each.stat().st_uid == os.getuid()]
    running = [folder for folder in found if not has_ended(folder)]
    if not running:
        raise BadInputError(
            f"No job of yours runs with its logs in {' or '.join(str(place) for place, _ in places)}. "
            "Give its log folder."
        )
    return max(running, key=lambda folder: folder.name.partition("run-")[2])
