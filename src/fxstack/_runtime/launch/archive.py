"""A copy for the nodes as one file, made to run from another folder."""

from __future__ import annotations

import contextlib
import io
import os
import tarfile
import time
from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.files import children, delete
from fxstack._runtime.launch.copies import Copy, Plan

KEEP_DAYS = 30  # unused; here and on the nodes
WHOLE = ".whole"  # the last member, since tar may miss an early end
_USED = ".used"


def cached(copy: Copy, plan: Plan) -> Path:
    """The archive to unpack under the copy's name. It replaces that of an earlier content."""
    folder = Path(os.environ.get("FXSTACK_STAGE_CACHE") or Path.home() / ".cache", "fxstack/stage").absolute()
    file = folder / f"{copy.source}-{copy.name}.tar"
    unfinished = folder / f"{file.name}.{os.uname().nodename}.{os.getpid()}"
    try:
        if not file.is_file():
            folder.mkdir(parents=True, exist_ok=True)
            for old in children(folder):
                if _is_stale(old) or (old.name.startswith(copy.source) and old.suffix in (".tar", _USED)):
                    delete(old)
            _pack(copy, plan, unfinished)
            unfinished.replace(file)
        # Not the archive's own time: LLIO forbids changing a file that any job has transferred.
        file.with_suffix(_USED).touch()
    except OSError as error:
        raise BadInputError(
            f"Cannot pack the {copy.what} in {folder}: {error}. FXSTACK_STAGE_CACHE names another folder."
        ) from None
    finally:
        delete(unfinished)
    return file


def _is_stale(file: Path) -> bool:
    kept = file.suffix in (".tar", _USED)  # all else is a part that a killed run left
    for witness in (file, file.with_suffix(_USED)):
        with contextlib.suppress(FileNotFoundError):
            if time.time() - witness.lstat().st_mtime < 86400 * (KEEP_DAYS if kept else 1):
                return False
    return True


def _pack(copy: Copy, plan: Plan, file: Path) -> None:
    home, inside = next(iter(copy.folders.items()))  # the first holds all files that are rewritten
    texts = {
        str(inside / path.relative_to(home)): os.fsencode(plan.moved(os.fsdecode(path.read_bytes())))
        for path in copy.rewritten
    }
    texts.update({**{str(place): text for place, text in copy.added.items()}, WHOLE: b""})

    def choose(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if copy.is_data:
            member.mode &= ~0o222  # what a job wrote there would be lost with its node
        elif member.name in texts or member.name.endswith("site-packages/tensorflow/include"):
            return None
        member.linkname = plan.moved(member.linkname)
        return member

    with tarfile.open(file, "w", dereference=copy.is_data) as tar:
        for folder, place in copy.folders.items():
            tar.add(os.path.realpath(folder), str(place), filter=choose)
        for name, text in texts.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.mtime = len(text), 0o755, int(time.time())
            tar.addfile(member, io.BytesIO(text))
