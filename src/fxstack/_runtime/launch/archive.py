"""A release as one file, made to run from another folder."""

from __future__ import annotations

import contextlib
import io
import os
import tarfile
import time
from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.files import children, delete, fingerprint
from fxstack._core.own_release import STAGED_FROM, Release

KEEP_DAYS = 30  # unused; here and on the nodes
_USED = ".used"


def name_of(release: Release, root: Path) -> str:
    return fingerprint([str(release.path), release.manifest.get("created"), str(root)])


def inside(release: Release) -> Path:
    """The release's place in the archive: as in a prefix, so that it knows itself."""
    return Path(release.manifest["arch"], "releases", release.path.name)


def cached(release: Release, root: Path) -> Path:
    """The archive to unpack as root/NAME. It is made once for each user and release."""
    folder = Path(os.environ.get("FXSTACK_STAGE_CACHE") or Path.home() / ".cache", "fxstack/stage").absolute()
    file = folder / f"{name_of(release, root)}.tar"
    unfinished = folder / f"{file.name}.{os.uname().nodename}.{os.getpid()}"
    try:
        if not file.is_file():
            folder.mkdir(parents=True, exist_ok=True)
            for old in children(folder):
                if _is_stale(old):
                    delete(old)
            _pack(release, root / name_of(release, root), unfinished)
            unfinished.replace(file)
        # Not the archive's own time: LLIO forbids changing a file that any job has transferred.
        file.with_suffix(_USED).touch()
    except OSError as error:
        raise BadInputError(
            f"Cannot pack the release in {folder}: {error}. Set FXSTACK_STAGE_CACHE."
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


def _pack(release: Release, target: Path, file: Path) -> None:
    moves = {release.path: inside(release)}
    built = release.manifest.get("python", {}).get("built")
    if built:  # its standard library is in the prefix too
        moves[release.prefix.pythons / built] = Path("python")

    def moved(text: bytes) -> bytes:
        for source, place in moves.items():
            text = text.replace(os.fsencode(source), os.fsencode(target / place))
        return text

    scripts = [path for path in children(release.path / "bin") if not path.is_symlink() and _is_script(path)]
    rewritten = [*scripts, release.path / "pyvenv.cfg"]
    own = {str(inside(release) / path.relative_to(release.path)): path for path in rewritten}

    def choose(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.name in own or member.name.endswith("site-packages/tensorflow/include"):
            return None
        member.linkname = os.fsdecode(moved(os.fsencode(member.linkname)))
        return member

    with tarfile.open(file, "w") as tar:
        for source, place in moves.items():
            tar.add(source, str(place), filter=choose)
        texts = {name: moved(path.read_bytes()) for name, path in own.items()}
        texts[str(inside(release) / STAGED_FROM)] = os.fsencode(release.prefix.root)  # last, to show it whole
        for name, text in texts.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.mtime = len(text), 0o755, int(time.time())
            tar.addfile(member, io.BytesIO(text))


def _is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(2) == b"#!"
