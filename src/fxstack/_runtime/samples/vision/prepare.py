"""`fxstack sample maskrcnn-data`: from COCO's own layout to records, in parallel, and again after a kill.

A shard gets its name when it is whole, and then a note in index/. One that matches its note is kept.
"""

from __future__ import annotations

import contextlib
import hashlib
import multiprocessing
import os
import pickle
import signal
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, Iterator, NamedTuple, Sequence

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json, delete, read_record, sha256_of, write_record
from fxstack._runtime.samples.output import keep_others_out, publish
from fxstack._runtime.samples.progress import say
from fxstack._runtime.samples.vision import coco, pictures, tfrecord
from fxstack._runtime.samples.vision.records import MANIFEST

_SHARDS = {"train": 100, "val": 50}  # as the vendor's; the names are too
_INDEX, _UNFINISHED = "index", "index/unfinished"


class Shard(NamedTuple):
    split: str
    name: str
    source: str  # the instances file's hash
    images: Path
    scenes: bytes  # pickled: as objects, each forked process would copy gigabytes just by counting references


def prepare(data: Path, output: Path, year: int, processes: int) -> Json:
    sources = {split: data / f"annotations/instances_{split}{year}.json" for split in _SHARDS}
    try:
        if not (sources["val"].exists() and (data / f"val{year}").exists()):
            del sources["val"]  # no sample reads it
        hashes = {split: sha256_of(path) for split, path in sources.items()}
    except OSError as error:
        raise BadInputError(
            f"Cannot read {error.filename}: {error.strerror}. --data must be the folder where COCO's "
            f"train{year}.zip and annotations_trainval{year}.zip are unpacked."
        ) from None
    with _claimed(output, hashes):
        shards: list[Shard] = []
        for split in reversed(list(sources)):  # the small one first, so that its faults show at once
            planned, categories = _plan(split, sources[split], hashes[split], data / f"{split}{year}")
            shards += planned
        written = _in_parallel(shards, output, min(processes, len(shards)))
        notes = {
            split: [read_record(_note(output, shard)) for shard in shards if shard.split == split]
            for split in sources
        }
        write_record(output / MANIFEST, {"sources": hashes, "categories": categories, "splits": notes})
    images = {split: sum(len(note["lengths"]) for note in notes[split]) for split in notes}
    return {"output": str(output), "images": images, "written": written, "kept": len(shards) - written}


@contextlib.contextmanager
def _claimed(output: Path, hashes: Json) -> Iterator[None]:
    try:
        if any(output.glob("coco_*.record-*")) and not (output / _INDEX).is_dir():
            raise BadInputError(f"{output} holds records that fxstack did not write. Give another --output.")
        if not read_record(output / MANIFEST).get("sources", {}).items() <= hashes.items():
            raise BadInputError(f"{output} holds the records of other annotations. Give another --output.")
        (output / _INDEX).mkdir(parents=True, exist_ok=True)
        lock = contextlib.ExitStack()
        lock.enter_context(keep_others_out(output))
        delete(output / _UNFINISHED)
        (output / _UNFINISHED).mkdir()
    except OSError as error:
        raise BadInputError(f"Cannot write in {output}: {error.strerror}. Give another --output.") from None
    with lock:
        try:
            yield
        except OSError as error:
            raise FxstackError(
                f"Cannot write in {output}: {error.strerror}. Correct that; the same command then goes on."
            ) from None
        finally:
            delete(output / _UNFINISHED)


def _plan(split: str, source: Path, digest: str, images: Path) -> tuple[list[Shard], dict[int, str]]:
    say(f"{split}: reading {source}")
    scenes, categories, left_out = coco.read(source)
    try:
        present = set(os.listdir(images))
    except OSError as error:
        raise BadInputError(f"Cannot read {images}: {error.strerror}. Unpack {images.name}.zip.") from None
    missing = [scene.file for scene in scenes if scene.file not in present]
    if missing:
        raise BadInputError(
            f"{images} lacks {len(missing)} of {len(scenes)} images, such as {missing[0]}. "
            f"Unpack {images.name}.zip again."
        )
    say(f"{split}: {len(scenes)} images; {left_out} annotations with an empty box are left out")
    count, shards = min(_SHARDS[split], len(scenes)), []
    for number in range(count):
        name = f"coco_{split}.record-{number:05}-of-{count:05}"
        shards.append(Shard(split, name, digest, images, pickle.dumps(scenes[number::count])))
    return shards, categories


def _in_parallel(shards: Sequence[Shard], output: Path, processes: int) -> int:
    """How many had to be written. A pool would hang for ever once its parent or a worker is killed."""
    context, workers, written = multiprocessing.get_context("fork"), {}, []
    try:
        for number in range(processes):
            receiver, sender = context.Pipe(duplex=False)
            arguments = (shards[number::processes], output, sender, os.getpid())
            worker = context.Process(target=_work, args=arguments)
            worker.start()
            workers[receiver] = worker
            sender.close()
        while workers:
            receiver = wait(list(workers))[0]  # type: ignore[assignment]
            try:
                message = receiver.recv()
            except EOFError:
                worker = workers.pop(receiver)
                worker.join()
                if worker.exitcode:
                    raise FxstackError(
                        f"A converting process ended with status {worker.exitcode}. If memory ran out, lower "
                        "--processes. The same command goes on from the finished shards."
                    ) from None
                continue
            if isinstance(message, Exception):
                raise message
            written.append(message[1])
            say(f"{len(written)}/{len(shards)} {'wrote' if message[1] else 'kept'} {message[0]}")
    finally:
        for worker in workers.values():
            worker.kill()
            worker.join()
    return sum(written)


def _work(shards: Sequence[Shard], output: Path, sender: Any, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    try:
        for shard in shards:
            _end_if_orphaned(parent)
            needed = not _is_whole(shard, output)
            if needed:
                _write(shard, output, parent)
            sender.send((shard.name, needed))
    except (FxstackError, OSError) as error:
        sender.send(error)


def _end_if_orphaned(parent: int) -> None:
    if os.getppid() != parent:
        raise SystemExit(1)


def _note(output: Path, shard: Shard) -> Path:
    return output / _INDEX / f"{shard.name}.json"


def _is_whole(shard: Shard, output: Path) -> bool:
    with contextlib.suppress(FxstackError, FileNotFoundError):
        note = read_record(_note(output, shard))
        return note.get("source") == shard.source and note.get("sha256") == sha256_of(output / shard.name)
    return False


def _write(shard: Shard, output: Path, parent: int) -> None:
    unfinished, digest, lengths = output / _UNFINISHED / shard.name, hashlib.sha256(), []
    with unfinished.open("wb") as stream:
        for scene in pickle.loads(shard.scenes):  # noqa: S301  # _plan's own
            _end_if_orphaned(parent)
            record = tfrecord.frame(_example(scene, shard.images / scene.file))
            stream.write(record)
            digest.update(record)
            lengths.append(len(record))
    publish(unfinished, output / shard.name)
    note = {"file": shard.name, "source": shard.source, "sha256": digest.hexdigest(), "lengths": lengths}
    write_record(_note(output, shard), note)


def _example(scene: coco.Scene, path: Path) -> bytes:
    picture = pictures.read(path)
    if (picture.width, picture.height) != (scene.width, scene.height):
        raise BadInputError(
            f"{path} is {picture.width} x {picture.height}, but its annotations are for {scene.width} x "
            f"{scene.height}. Replace it with the original."
        )
    return coco.example(scene, picture.content, picture.format)
