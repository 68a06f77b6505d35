"""The node's end of shipping: who writes a shared prefix, and taking in artifacts."""

import os
import shutil
import tempfile
import time
from pathlib import Path
from typing import Iterator, List, Optional

from fxstack._core.artifacts import Artifact
from fxstack._core.files import Json, delete, read_record, write_record
from fxstack._core.prefix import Prefix

_DAY = 24 * 3600


def elect(prefix: Prefix, run: str, host: str) -> bool:
    """Of the hosts that see the same prefix, the first to ask in a run writes for all."""
    file = prefix.state / f"writer-{prefix.arch}.json"
    with prefix.lock("election"):
        if read_record(file).get("run") != run:
            write_record(file, {"run": run, "host": host})
        return bool(read_record(file)["host"] == host)


def expect(prefix: Prefix, artifacts: List[Json], sender_uid: int) -> Json:
    """What this node lacks, and a folder that the SSH user, who may not be root, can upload to."""
    lacking = [record for record in artifacts if not prefix.store.has(Artifact.of(record))]
    if not lacking:
        return {"lacking": [], "folder": ""}
    prefix.create()
    for leftover in prefix.state.glob("incoming-*"):
        if time.time() - leftover.lstat().st_mtime > _DAY:
            delete(leftover)
    folder = tempfile.mkdtemp(prefix="incoming-", dir=str(prefix.state))
    if sender_uid != os.geteuid():
        os.chown(folder, sender_uid, -1)
    return {"lacking": lacking, "folder": folder}


def receive(prefix: Prefix, folder: str, batches: List[List[Json]]) -> None:
    """Move uploads into the store. With no batches, this only clears up after a failed upload.

    Each batch is a file, named by its number, that holds its artifacts one after another.
    """
    copy = Path(folder + ".copy")
    try:
        os.chown(folder, os.geteuid(), -1)  # the sender has finished with it
        for number, batch in enumerate(batches):
            for record, file in zip(batch, _split(Path(folder, str(number)), batch, copy)):
                prefix.store.add(Artifact.of(record), file, "the controller")
    finally:
        delete(Path(folder))
        delete(copy)


def _split(upload: Path, batch: List[Json], copy: Path) -> Iterator[Path]:
    """Each artifact in turn, as a file on which the sender keeps no hold."""
    foreign = upload.lstat().st_uid != os.geteuid()
    if foreign:
        os.lchown(str(upload), os.geteuid(), -1)
    if len(batch) == 1:
        yield Path(shutil.copyfile(str(upload), str(copy))) if foreign else upload
        return
    with upload.open("rb") as stream:
        for record in batch:
            copy.write_bytes(stream.read(record["size"]))
            yield copy


def built(prefix: Prefix, key: str) -> Optional[Json]:
    artifact = prefix.store.recall(key)
    return artifact.record() if artifact else None
