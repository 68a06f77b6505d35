"""A controller verifies a bundle once, and remembers the verdict until the file changes."""

from __future__ import annotations

import inspect
import os
import tempfile
from pathlib import Path

from fxstack._bundle import checksums, signature, stack, verify
from fxstack._core.artifacts import Store
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, fingerprint, locked, read_record, write_record
from fxstack._node.bundle.bundle_archive import Archive
from fxstack._node.bundle.reader import Bundle


def verify_once(path: Path, signers: str, cache: Store) -> Json:
    """What actions need to know of a usable bundle. Every host asks, and one of them does the reading."""
    if not path.is_file():
        raise BadInputError(f"fxstack_bundle: the controller has no file {path}. Correct the path.")
    folder = cache.root / "bundles"
    file = folder / f"{fingerprint([str(path), signers])}.json"
    record = _current(file)
    if not record:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder / ".lock"):
            record = _current(file)
            if not record:
                record = _examine(path, signers, folder)
                write_record(file, record)
    if record["problems"]:
        raise FxstackError("\n".join([*record["problems"], f"Refused {path}. Nothing was changed."]))
    return record


def _stamp(path: str) -> list[int]:
    try:
        found = os.stat(path)
    except OSError:
        return []
    return [found.st_size, found.st_mtime_ns, found.st_ctime_ns]


def _current(file: Path) -> Json:
    record = read_record(file)
    unchanged = record and all(_stamp(path) == stamp for path, stamp in record["stamps"].items())
    return record if unchanged and (record["problems"] or Path(record["stack_folder"]).is_dir()) else {}


def _examine(path: Path, signers: str, folder: Path) -> Json:
    bundle = Bundle(path)
    watched = [str(archive.path) for archive in bundle.archives]
    # Other code may judge otherwise.
    watched += [inspect.getfile(code) for code in (verify, signature, Bundle, Archive)]
    watched += [os.path.abspath(os.path.expanduser(signers))] if signers else []
    record: Json = {"stamps": {name: _stamp(name) for name in watched}}
    record["problems"] = verify.first_of(verify.problems(bundle, signers))
    if record["problems"]:
        return record
    stacks = folder / f"stack-{bundle.files['stack' + checksums.SUFFIX].sha256[:12]}"
    if not stacks.is_dir():
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            stack.unpack(bundle, Path(scratch, "stacks")).parent.rename(stacks)
    return {
        **record,
        **verify.summary(bundle),
        "stack_folder": str(stacks / bundle.stack),
        "rpms": bundle.parts.get("rpms"),
        "rpm_keys": bundle.under("rpms/keys"),
    }
