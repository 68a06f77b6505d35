"""Giving bazel the files of a list of downloads, so that it needs no network."""

import shutil
from pathlib import Path
from typing import List, Sequence
from urllib.parse import urlsplit

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, delete, write_atomically

STAGED = ".fxstack"  # in the source: where Spack, or `fxstack pin`, puts each entry


def place_of(entry: Json) -> str:
    """The folder, below the source, that holds the entry's file or its unpacked tree."""
    if "wheel" in entry:
        return f"{STAGED}/wheels"
    return (
        f"{STAGED}/repositories/{entry['name']}" if "files" in entry else f"{STAGED}/files/{entry['sha256']}"
    )


def serve(downloads: Sequence[Json], source: Path, major: int) -> List[str]:
    """Lay out what is staged as bazel looks for it, and give the options that say where."""
    options = ["--experimental_repository_disable_download"] if major >= 5 else []
    for entry in downloads:
        staged = source / place_of(entry)
        if "files" in entry:
            folder = source / STAGED / "overrides" / entry["name"]
            assemble(entry, staged, folder)
            options.append(f"--override_repository={entry['name']}={folder}")
        elif "url" in entry:  # a folder for each, as bazel goes by names and those repeat
            folder = source / STAGED / "distdirs" / entry["sha256"]
            delete(folder)
            folder.mkdir(parents=True)
            (file,) = staged.iterdir()
            for name in {Path(urlsplit(url).path).name for url in (entry["url"], *entry.get("mirrors", ()))}:
                (folder / name).symlink_to(file)
            options.append(f"--distdir={folder}")
    return options


def assemble(entry: Json, staged: Path, folder: Path) -> None:
    """Make a repository as its rule did: move the source into place, then write, patch and delete."""
    delete(folder)
    target = _inside(folder, entry["to"]) if entry.get("to") else folder
    target.parent.mkdir(parents=True, exist_ok=True)
    if entry.get("expand", True):
        part = _inside(staged, entry["from"]) if entry.get("from") else staged
        shutil.copytree(str(part), str(target), symlinks=True)
    else:
        (file,) = staged.iterdir()
        shutil.copyfile(str(file), str(target))
        target.chmod(0o755)
    for name, text in entry["files"].items():
        path = _inside(folder, name)
        mode = path.stat().st_mode & 0o777 if path.is_file() else 0o755  # as bazel makes new files
        delete(path)
        if text is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text.encode("utf-8", "surrogateescape"), mode)


def use_staged_wheels(source: Path, python: str) -> None:
    """bazel runs pip with the options that it finds in the lock, and with no others."""
    lock = source / f"requirements_lock_{python.replace('.', '_')}.txt"
    if not lock.is_file():
        raise FxstackError(f"This TensorFlow has no {lock.name}. Give the stack another Python.")
    options = f"--no-index\n--find-links={(source / STAGED / 'wheels').as_uri()}\n"
    lock.write_bytes(options.encode() + lock.read_bytes())


def _inside(folder: Path, name: str) -> Path:
    path = folder / name
    if path.name == ".." or folder.resolve() not in (path.parent.resolve() / path.name).parents:
        raise FxstackError(f"{name} is outside {folder}. Record the list of downloads again.")
    return path
