"""A sample's output folder. Whenever a job is killed, what has its final name in there is whole."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import tempfile
import weakref
import zipfile
from pathlib import Path
from typing import IO, Callable, Iterator, Sequence

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, children, delete, locked_between_jobs, read_record, write_record
from fxstack._runtime.samples.progress import say

_RECORD, _RESULT, _UNFINISHED = "sample.json", "result.json", ".unfinished"


class Output:
    def __init__(self, folder: Path, identity: Json, runs: Sequence[str]) -> None:
        """`identity` is what must stay the same for a job to go on from another's checkpoints."""
        self.folder, self._identity, self._runs = folder, identity, runs
        self.resume_from: dict[str, Path] = {}

    def examine(self, steps: int) -> None:
        """Refuse a folder that a job of `steps` steps cannot use, and change nothing."""
        with self._refusing():
            self._try_writing()
            self._find_checkpoints(steps)

    def claim(self, steps: int) -> None:
        self.examine(steps)
        with self._refusing():
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = contextlib.ExitStack()
            lock.enter_context(keep_others_out(self.folder))
            weakref.finalize(self, lock.close)  # also when this process ends
            write_record(self.folder / _RECORD, self._identity)
            delete(self.folder / _RESULT)  # it would pass for this job's
            for run in self._runs:
                (self.folder / run).mkdir(exist_ok=True)
                delete(self.folder / run / _UNFINISHED)

    def write_checkpoint(self, run: str, step: int, write: Callable[[IO[bytes]], None]) -> None:
        """`write` makes a zip file, whose checksums later tell whether it is still whole."""
        with self._scratch(run) as scratch:
            with (scratch / "checkpoint").open("wb") as stream:
                write(stream)
            publish(scratch / "checkpoint", self.folder / run / f"checkpoint-{step:08}.npz")
        for old in [path for path in self._checkpoints(run) if step_of(path) <= step][2:]:
            delete(old)

    def write_model(self, run: str, write: Callable[[Path], None]) -> Path:
        target = self.folder / run / "model"
        with self._scratch(run) as scratch:
            write(scratch / "new")
            if target.exists():
                target.rename(scratch / "old")
            publish(scratch / "new", target)
        return target

    def write_result(self, result: Json) -> None:
        write_record(self.folder / _RESULT, result)

    @contextlib.contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BadInputError(
                f"Cannot write in {self.folder}: {error.strerror}. Give another --output."
            ) from None

    @contextlib.contextmanager
    def _scratch(self, run: str) -> Iterator[Path]:
        scratch = self.folder / run / _UNFINISHED
        try:
            scratch.mkdir()
            yield scratch
        except OSError as error:
            raise FxstackError(
                f"Cannot write in {scratch.parent}: {error.strerror}. "
                "Correct that; the same command then goes on from the last checkpoint."
            ) from None
        finally:
            delete(scratch)

    def _try_writing(self) -> None:
        """By a real write: permissions say nothing of a full disk, a quota or a read-only mount."""
        folder = self.folder.absolute()
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        for place in (nearest, *(folder / run for run in self._runs if (folder / run).is_dir())):
            with tempfile.TemporaryFile(dir=place) as file:
                file.write(bytes(1 << 16))
                file.flush()
                os.fsync(file.fileno())

    def _checkpoints(self, run: str) -> list[Path]:
        """The newest first."""
        found = [p for p in children(self.folder / run) if re.fullmatch(r"checkpoint-\d+\.npz", p.name)]
        return sorted(found, key=step_of, reverse=True)

    def _find_checkpoints(self, steps: int) -> None:
        try:
            recorded = read_record(self.folder / _RECORD)
        except FxstackError as error:
            raise BadInputError(str(error)) from None
        for name in (*self._runs, _RESULT):
            if not recorded and os.path.lexists(self.folder / name):
                raise BadInputError(f"No sample wrote {self.folder / name}. Give another --output.")
        if recorded and recorded.get("sample") != self._identity["sample"]:
            raise BadInputError(f"{self.folder} is {recorded.get('sample')}'s. Give another --output.")
        for run in filter(self._checkpoints, self._runs):
            for name, value in self._identity.items():
                if recorded.get(name) != value:
                    raise BadInputError(
                        f"The checkpoints in {self.folder} were made with {name} {recorded.get(name)}, not "
                        f"{value}. Use the same to go on, or another --output to start afresh."
                    )
            newest = next(filter(_is_whole, self._checkpoints(run)), None)
            if not newest:
                raise BadInputError(f"No checkpoint in {self.folder / run} is whole. Give another --output.")
            if step_of(newest) > steps:
                raise BadInputError(
                    f"{newest} is beyond this job's {steps} steps. Ask for more, or give another --output."
                )
            self.resume_from[run] = newest


@contextlib.contextmanager
def keep_others_out(folder: Path) -> Iterator[None]:
    with (folder / ".lock").open("ab") as lock, contextlib.ExitStack() as stack:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            stack.enter_context(locked_between_jobs(folder / ".lock", wait=False))
        except BlockingIOError:
            raise BadInputError(
                f"Another job is writing in {folder}. Stop it, or give another --output."
            ) from None
        except OSError:
            pass  # Lustre is often mounted without locks, which is no reason not to train
        yield


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.stem.partition("-")[2])


def _is_whole(checkpoint: Path) -> bool:
    with contextlib.suppress(zipfile.BadZipFile, EOFError), zipfile.ZipFile(checkpoint) as archive:
        if archive.testzip() is None:
            return True
    say(f"{checkpoint} is damaged, and is passed over.")
    return False


def publish(finished: Path, target: Path) -> None:
    """On the disk first, so that not even a node's crash leaves a part under the final name."""
    for path in (finished, *finished.rglob("*")):
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
    os.replace(finished, target)
