"""`fxstack bundle create`. The file gets its name only after it has passed `verify`."""

from __future__ import annotations

import errno
import glob
import hashlib
import os
import shutil
from pathlib import Path

from fxstack import __version__
from fxstack._bundle import gathering, parts, signature, verify, writer
from fxstack._bundle.progress import Progress, amount
from fxstack._bundle.request import Item, Request
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, delete, is_within, locked, sha256_of
from fxstack._node.bundle.bundle_archive import START, Archive
from fxstack._node.bundle.reader import Bundle, looks_like_one


def bundle(request: Request, output: Path | None, since: Path | None, key: str) -> Json:
    names = parts.chosen(request)
    output = Path(os.path.abspath(output or f"fxstack-{request.stack.name}-{request.arch}.tar"))
    _check_output(request, output)
    if key and not request.dry_run:
        signature.sign(b"", key)  # fails now, not after the downloads
    result, partial = _assemble(request, names, output, since, key)
    if partial:
        request.say("Verifying")
        problems = verify.problems(Bundle(partial, bases_in=since.parent if since else None))
        if problems:
            delete(partial)
            raise FxstackError("\n".join([f"{output} was not made.", *verify.first_of(problems)]))
        partial.replace(output)
    return {**result, "sha256": None if request.dry_run else sha256_of(output)}


def _check_output(request: Request, output: Path) -> None:
    if not os.access(output.parent, os.W_OK) or not output.parent.is_dir():
        raise BadInputError(f"Cannot write in {output.parent}. Make that folder, or name another.")
    if os.path.lexists(output) and not looks_like_one(output):
        raise BadInputError(f"{output} exists and is no bundle. Name another file.")
    for folder in (*request.data_folders, str(request.stack.folder)):
        if is_within(os.path.realpath(output), os.path.realpath(os.path.expanduser(folder))):
            raise BadInputError(f"{output} lies in {folder}, which it is to hold. Name a file outside.")


def _assemble(
    request: Request, names: list[str], output: Path, since: Path | None, key: str
) -> tuple[Json, Path | None]:
    """The report, and the written file unless there is nothing to write. Its lists end with this call."""
    base, in_base = _base(request, since, output) if since else (None, set())
    items, records = gathering.listing(request, names)
    items = gathering.locate(request, items)
    head = {"fxstack": __version__, "stack": request.stack.name, "arch": request.arch}
    result = {"file": str(output), **head, "parts": list(records), **_sizes(items, in_base)}
    request.say(
        f"{len(items)} files, {amount(result['bytes'])}; {amount(result['download_bytes'])} to download"
    )
    if request.dry_run:
        return {**result, "id": None, "changed": False}, None
    items = gathering.download(request, items)
    manifest = writer.manifest({**head, "parts": records, "base": base}, items)
    first = writer.leading(items, manifest, signature.sign(manifest, key) if key else b"")
    artifacts = writer.stored(items, in_base)
    result.update(id=first[1].sha256, bytes=writer.length([*first, *artifacts]), unknown_sizes=0)
    if _is_current(output, manifest, first[2].content or b"" if key else b"", since):
        return {**result, "changed": False}, None
    return {**result, "changed": True}, _write(request, output, first, artifacts)


def _base(request: Request, since: Path, output: Path) -> tuple[Json, set[str]]:
    old = Bundle(since)
    if old.archive.damage:
        raise FxstackError(old.archive.damage[0])
    if output.exists() and any(output.samefile(archive.path) for archive in old.archives):
        raise BadInputError(f"The new bundle needs {output} beside it. Give it another name.")
    if old.arch != request.arch:
        raise BadInputError(f"{since} is for {old.arch}, not {request.arch}. Name an earlier one for that.")
    hashes = {entry.sha256 for path, entry in old.files.items() if path != START}
    return {"id": old.archive.id, "file": since.name}, hashes


def _sizes(items: list[Item], in_base: set[str]) -> Json:
    stored = writer.stored(items, in_base)
    absent = {item.sha256: item for item in items if not gathering.is_at_hand(item)}.values()
    manifest = sum(len(item.path) + 104 for item in items)
    return {
        "files": len(items),
        "bytes": writer.length([*stored, items[-1]]) + manifest,
        "download_bytes": sum(item.size or 0 for item in absent),
        "unknown_sizes": sum(item.size is None for item in stored),
    }


def _is_current(output: Path, manifest: bytes, signed: bytes, since: Path | None) -> bool:
    try:
        old = Archive(output)
        if old.manifest_bytes != manifest or not old.runs_only_start or signature.problem(old, ""):
            return False
        if signature.signer(manifest, old.signature) != signature.signer(manifest, signed):
            return False
        del old
        return not Bundle(output, bases_in=since.parent if since else None).damage()
    except FxstackError:
        return False


def _write(request: Request, output: Path, first: list[Item], artifacts: list[Item]) -> Path:
    mark = hashlib.sha256("".join(item.sha256 for item in first).encode()).hexdigest()[:12]
    partial = output.with_name(f".{output.name}.{mark}.partial")
    request.cache.root.mkdir(parents=True, exist_ok=True)
    with locked(request.cache.root / ".bundle.lock"):  # not beside the output: FAT and NFS may have no locks
        for other in output.parent.glob(f".{glob.escape(output.name)}.{'?' * 12}.partial"):
            if other != partial:
                delete(other)
        total = writer.length([*first, *artifacts])
        needed = total - (partial.stat().st_size if partial.exists() else 0)
        if shutil.disk_usage(output.parent).free < needed:
            raise FxstackError(
                f"{output.parent} lacks room for {amount(needed)}. Free some, and run this again."
            )
        try:
            with Progress(request, "Writing", total) as progress:
                writer.write(partial, first, artifacts, progress.add)
        except OSError as error:
            fix = (
                "FAT32 holds no file of 4 GB; use exFAT." if error.errno == errno.EFBIG else "Run this again."
            )
            raise FxstackError(f"Cannot write {output}: {error}. {fix}") from None
    return partial
