"""ResNet-50's and Mask R-CNN's data: readers, shares, and COCO's preparation. No TensorFlow."""

from __future__ import annotations

import contextlib
import io
import itertools
import json
import os
import random
import shlex
import signal
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any, Callable

import pytest
from PIL import Image

from fxstack import cli
from fxstack._core import own_release
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._node.release.install import SAMPLE_CODE
from fxstack._runtime.samples import job, launcher
from fxstack._runtime.samples.output import keep_others_out
from fxstack._runtime.samples.vision import coco, folder, masks, order, prepare, records, shapes, tfrecord
from tests.support import tree, wait_for, write

Capture = pytest.CaptureFixture[str]
INSTANCES = Path("coco/annotations/instances_train2017.json")
PREPARE = "maskrcnn-data --data coco --output records --processes 2"
SHARD = Path("records/coco_train.record-00001-of-00006")


@pytest.fixture(autouse=True)
def release(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    running = own_release.Release(tmp_path / "prefix/aarch64/releases/a", {"arch": "aarch64"})
    (running.path / SAMPLE_CODE / "official").mkdir(parents=True)
    monkeypatch.setattr(own_release, "running", lambda: running)
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    for variable in ("FXSTACK_WORLD_SIZE", *launcher._RANK):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "1")
    monkeypatch.chdir(tmp_path)


def result(line: str, capsys: Capture) -> Json:
    assert cli.main(["sample", *shlex.split(line), "--json"]) == 0
    return dict(json.loads(capsys.readouterr().out))


def refusal(line: str, capsys: Capture, status: int = 2) -> str:
    assert cli.main(["sample", *shlex.split(line)]) == status
    return capsys.readouterr().err


def image(kind: str = "JPEG", mode: str = "RGB", size: tuple[int, int] = (40, 30)) -> bytes:
    stream = io.BytesIO()
    Image.linear_gradient("L").rotate(90).resize(size).convert(mode).save(stream, kind)
    return stream.getvalue()


def drawn(mask: Any) -> list[str]:
    text = mask.tobytes().translate(b".#".ljust(256)).decode()
    return [text[start : start + mask.width] for start in range(0, len(text), mask.width)]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("resnet50", {"batch": 61, "image_size": 224, "steps": 25}),
        ("maskrcnn", {"batch": 2, "image_size": 800, "steps": 20, "rate": 0.0003, "network": "full"}),
    ],
)
def test_the_defaults_are_the_vendors_and_need_no_data(name: str, expected: Json, capsys: Capture) -> None:
    assert result(f"{name} --dry-run", capsys)["parameters"].items() >= {**expected, "data": None}.items()
    assert result(f"{name} --dry-run --size small", capsys)["parameters"]["steps"] >= 20


@pytest.mark.parametrize("name", ["resnet50", "maskrcnn"])
def test_a_release_without_the_model_garden_is_refused(name: str, capsys: Capture) -> None:
    (own_release.required().path / SAMPLE_CODE / "official").rmdir()
    assert "`sample_packages`" in refusal(name, capsys)


def steps_of(rank: int, ranks: int, first_step: int, count: int) -> list[list[int]]:
    return list(itertools.islice(order.share(26, {"batch": 2, "seed": 1}, rank, ranks, first_step), count))


def test_ranks_share_an_epoch_without_overlap_and_the_next_is_shuffled_anew() -> None:
    taken = [number for rank in range(3) for step in steps_of(rank, 3, 0, 4) for number in step]
    assert len(set(taken)) == len(taken) == 24
    assert steps_of(0, 3, 0, 4) != steps_of(0, 3, 4, 4)


@pytest.mark.parametrize("first_step", [1, 4, 7])
def test_a_resumed_job_takes_what_was_next(first_step: int) -> None:
    assert steps_of(1, 3, first_step, 9) == steps_of(1, 3, 0, first_step + 9)[first_step:]


@pytest.mark.parametrize(("examples", "checked"), [(1, 1), (256, 256), (1281167, 256)])
def test_the_early_check_does_not_grow_with_the_data(examples: int, checked: int) -> None:
    assert len(order.spot_checks(examples)) == checked


@pytest.fixture
def images() -> folder.Folder:
    """With the oddities that ImageNet has: grey, CMYK, and a PNG that is called a JPEG."""
    write(Path("images/b $x/grey.JPEG"), image(mode="L"))
    write(Path("images/b $x/cmyk.jpg"), image(mode="CMYK"))
    write(Path("images/a/png.JPEG"), image("PNG", "RGBA"))
    write(Path("images/a/dot.png"), image("PNG", "P", (1, 1)))
    for other in ("README", "a/notes.txt", "a/._png.JPEG", ".cache/x.jpg"):
        write(Path("images", other), "not an image")
    return folder.scan(Path("images"))


def test_subfolders_are_classes_and_every_kind_of_image_becomes_rgb(images: folder.Folder) -> None:
    assert (images.classes, images.labels) == (["a", "b $x"], [0, 0, 1, 1])
    pixels, labels = next(images.batches({"batch": 4, "seed": 0, "image_size": 32}, 0, 1, 0, augment=False))
    assert (len(pixels), sorted(labels)) == (4 * 32 * 32 * 3, [0, 0, 1, 1])


def test_crops_vary_and_a_resumed_job_gets_the_same(images: folder.Folder) -> None:
    values = {"batch": 2, "seed": 0, "image_size": 32}
    batches = list(itertools.islice(images.batches(values, 1, 2, 0, augment=True), 8))
    assert len({pixels for pixels, _ in batches}) == 8
    assert next(images.batches(values, 1, 2, 5, augment=True)) == batches[5]


@pytest.mark.usefixtures("images")
@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("a/cut.jpg", image(size=(400, 300))[:-200], "images/a/cut.jpg: image file is truncated"),
        ("a/cut.png", image("PNG")[:60], "Cannot read the image images/a/cut.png"),
        ("a/empty.jpg", b"", "images/a/empty.jpg: it is neither JPEG nor PNG"),
        ("a/gif.jpg", image("GIF"), "images/a/gif.jpg: it is neither JPEG nor PNG"),
        ("a/folder.jpg/x", b"", "images/a/folder.jpg: Is a directory"),
        ("c/notes.txt", b"", "images/c has no .jpg"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_folder_is_refused_first(path: str, content: bytes, message: str, capsys: Capture) -> None:
    write(Path("images", path), content)
    assert message in refusal("resnet50 --data images --batch 2 --output out", capsys)
    assert not Path("out").exists()


@pytest.mark.usefixtures("images")
def test_a_folder_that_cannot_feed_the_job_is_refused(
    monkeypatch: pytest.MonkeyPatch, capsys: Capture
) -> None:
    assert "Cannot read absent: No such file" in refusal("resnet50 --data absent", capsys)
    assert "at least two; it has 0" in refusal("resnet50 --data images/a", capsys)
    monkeypatch.setenv("FXSTACK_WORLD_SIZE", "3")
    assert "3 x 2 images, but images has 4" in refusal("resnet50 --data images --batch 2", capsys)


def test_a_bad_image_met_later_is_named(images: folder.Folder) -> None:
    write(Path("images/a/dot.png"), "spoilt")
    with pytest.raises(BadInputError, match=r"images/a/dot\.png"):
        next(images.batches({"batch": 4, "seed": 0, "image_size": 32}, 0, 1, 0, augment=True))


@pytest.mark.usefixtures("images")
def test_checkpoints_go_on_with_moved_images_but_not_others(
    monkeypatch: pytest.MonkeyPatch, capsys: Capture
) -> None:
    monkeypatch.setattr(job, "train", lambda _: {"runs": {}})
    line = "resnet50 --batch 2 --output out"
    result(f"{line} --data images", capsys)
    write(Path("out/train/checkpoint-00000001.npz"), b"PK\5\6" + bytes(18))  # an empty zip file
    Path("images").rename("moved")
    result(f"{line} --data moved --dry-run", capsys)
    assert "not synthetic" in refusal(f"{line} --dry-run", capsys)
    write(Path("moved/a/new.jpg"), image())
    assert "made with data 4 images" in refusal(f"{line} --data moved --dry-run", capsys)


def test_crc32c_is_the_bitwise_one() -> None:
    def bitwise(content: bytes) -> int:
        crc = 0xFFFFFFFF
        for byte in content:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
        return crc ^ 0xFFFFFFFF

    assert tfrecord.crc32c(b"123456789") == 0xE3069283
    chance = random.Random(0)
    for content in (bytes(32), b"\xff" * 32, *(chance.randbytes(size) for size in (*range(70), 4092, 9000))):
        assert tfrecord.crc32c(content) == bitwise(content)


def test_any_changed_or_lost_byte_of_a_record_shows() -> None:
    record = tfrecord.frame(b"content")
    assert tfrecord.unframe(record) == b"content"
    for place in range(len(record)):
        assert tfrecord.unframe(record[:place]) is None
        assert tfrecord.unframe(record[:place] + bytes([record[place] ^ 1]) + record[place + 1 :]) is None


@pytest.mark.parametrize(
    ("polygons", "expected"),
    [
        ([[1, 0, 3, 0, 3, 2, 1, 2]], [".##.", ".##.", "...."]),
        ([[0, 0, 3.2, 0, 0, 3.2]], ["###.", "##..", "#..."]),
        ([[-5, 1, 9, 1, 9, 9, -5, 9], [0, 0, 1, 0, 1, 3, 0, 3]], ["#...", "####", "####"]),
        ([[0, 0, 1, 0, 1, 2, 3, 2, 3, 0, 4, 0, 4, 3, 0, 3]], ["#..#", "#..#", "####"]),
        ([[], [1, 1], [0, 0, 4, 3]], ["....", "....", "...."]),
    ],
)
def test_polygons_cover_the_pixels_whose_centre_is_inside(polygons: Any, expected: list[str]) -> None:
    assert drawn(masks.of_polygons(polygons, 4, 3)) == expected


def test_runs_go_down_the_columns() -> None:
    assert drawn(masks.of_runs([0, 2, 3, 2, 5], 4, 3)) == ["#.#.", "#...", ".#.."]


def test_compressed_runs_are_read_as_pycocotools_writes_them() -> None:
    assert masks.expand("0le03hZO]<]OlE") == [0, 700, 3, 20, 400, 1, 76]


def fields(message: bytes) -> list[tuple[int, bytes]]:
    """A protocol buffer's fields, all of which have a length here."""
    stream, found = io.BytesIO(message), []
    while tag := stream.read(1):
        length = shift = 0
        while (byte := stream.read(1)[0]) & 128:
            length, shift = length | (byte & 127) << shift, shift + 7
        found.append((tag[0] >> 3, stream.read(length | byte << shift)))
    return found


def features(example: bytes) -> Json:
    """Integers must be below 128."""
    found = {}
    for _, entry in fields(fields(example)[0][1]):
        (_, name), (_, feature) = fields(entry)
        ((kind, content),) = fields(feature)
        values: Any = [value for _, value in fields(content)]
        if kind > 1:
            values = list(values[0] if kind == 3 else struct.unpack(f"<{len(values[0]) // 4}f", values[0]))
        found[name.decode().replace("image/", "").replace("object/", "")] = values
    return found


def test_a_shapes_box_and_mask_are_where_it_is_drawn() -> None:
    for number in range(10):
        found = features(shapes.example(0, number, 120))
        bright = Image.open(io.BytesIO(found["encoded"][0])).getchannel("R").point(lambda red: red >> 7)
        drawings = [Image.open(io.BytesIO(mask)) for mask in found["mask"]]
        assert bytes(map(sum, zip(*(each.tobytes() for each in drawings)))) == bright.tobytes()
        for place, drawing in enumerate(drawings):
            box = [120 * found[f"bbox/{side}"][place] for side in ("xmin", "ymin", "xmax", "ymax")]
            assert drawing.getbbox() == pytest.approx(box, abs=2)


def test_ranks_get_different_shapes_and_resume_with_the_next() -> None:
    def taken(rank: int, first_step: int, count: int) -> list[bytes]:
        values = {"batch": 2, "seed": 0, "image_size": 32}
        return list(itertools.islice(records.examples(None, values, rank, 2, first_step), count))

    assert len({features(example)["encoded"][0] for example in taken(0, 0, 6) + taken(1, 0, 6)}) == 12
    assert taken(1, 2, 2) == taken(1, 0, 6)[4:]


@pytest.fixture
def document() -> Json:
    """Image 1 has a polygon and a crowd, 2 is grey, 3 a PNG; 4 has only an empty box, 5 and 6 nothing."""
    square = {"category_id": 90, "bbox": [10, 15, 20, 30], "segmentation": [[10, 15, 30, 15, 30, 45, 10, 45]]}
    crowd = {"category_id": 1, "bbox": [0, 0, 2, 30], "iscrowd": 1, "area": 60}
    document = {
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 40, "height": 30} for n in range(6, 0, -1)],
        "annotations": [
            {"image_id": 1, **square},
            {"image_id": 1, **crowd, "segmentation": {"size": [30, 40], "counts": [0, 60, 1140]}},
            {"image_id": 2, **square},
            {"image_id": 4, **square, "bbox": [5, 5, 3, 0]},
        ],
        "categories": [{"id": 1, "name": "person"}, {"id": 90, "name": "toothbrush"}],
    }
    for number in range(1, 7):
        write(
            Path(f"coco/train2017/{number}.jpg"), {2: image(mode="L"), 3: image("PNG")}.get(number, image())
        )
    write(INSTANCES, json.dumps(document))
    return document


@pytest.fixture
def prepared(document: Json, capsys: Capture) -> dict[str, object]:
    result(PREPARE, capsys)
    return contents()


def contents() -> dict[str, object]:
    return {str(path): path.read_bytes() for path in Path("records").rglob("*") if path.is_file()}


@pytest.mark.usefixtures("prepared")
def test_records_hold_the_images_boxes_and_masks() -> None:
    found = records.checked(Path("records"))
    assert found.categories == {1: "person", 90: "toothbrush"}
    examples = [features(found.read(number)) for number in range(6)]
    assert [example["source_id"][0] for example in examples] == [b"1", b"2", b"3", b"4", b"5", b"6"]
    assert [example["class/label"] for example in examples] == [[90, 1], [90], [], [], [], []]
    assert [example["format"] for example in examples[1:3]] == [[b"jpeg"], [b"png"]]
    first = examples[0]
    assert (first["encoded"], first["width"], first["height"]) == ([image()], [40], [30])
    sides = [first[f"bbox/{side}"][0] for side in ("xmin", "ymin", "xmax", "ymax")]
    assert (sides, first["is_crowd"]) == ([0.25, 0.5, 0.75, 1.0], [0, 1])  # cut at the image's edge
    drawings = [Image.open(io.BytesIO(mask)) for mask in first["mask"]]
    assert [drawing.getbbox() for drawing in drawings] == [(10, 15, 30, 30), (0, 0, 2, 30)]
    assert [sum(drawing.tobytes()) for drawing in drawings] == [300, 60]


def test_shards_may_hold_many_records_and_ranks_share_only_the_training_ones(
    document: Json, monkeypatch: pytest.MonkeyPatch, capsys: Capture
) -> None:
    monkeypatch.setattr(prepare, "_SHARDS", {"train": 4, "val": 2})
    write(Path("coco/annotations/instances_val2017.json"), json.dumps(document))
    assert result(PREPARE, capsys)["images"] == {"train": 6}
    Path("coco/val2017").symlink_to("train2017")
    done = result(PREPARE, capsys)
    assert (done["images"], done["written"], done["kept"]) == ({"train": 6, "val": 6}, 2, 4)
    found, values = records.checked(Path("records")), {"batch": 1, "seed": 0}
    taken = [itertools.islice(records.examples(found, values, rank, 2, 0), 3) for rank in range(2)]
    assert sorted(int(features(each)["source_id"][0]) for each in itertools.chain(*taken)) == [
        1,
        2,
        3,
        4,
        5,
        6,
    ]
    assert len(found.places) == 6


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("images", {"id": 5}, "images[1]: the id 5 is given twice"),
        ("images", {"width": 0}, "images[0]: its width and height"),
        ("images", {"file_name": "absent.jpg"}, "lacks 1 of 6 images, such as absent.jpg"),
        ("images", {"width": 30}, "6.jpg is 40 x 30, but its annotations are for 30 x 30"),
        ("categories", {"id": 0}, "category ids must be from 1"),
        ("annotations", {"image_id": 9}, "annotations[0]: no image has its image_id"),
        ("annotations", {"category_id": 9}, "no category has"),
        ("annotations", {"bbox": [1, 2, 3]}, "bbox is not four numbers"),
        ("annotations", {"bbox": [1, 2, 3, float("nan")]}, "bbox is not four numbers"),
        ("annotations", {"segmentation": [[1, 2, 3]]}, "a polygon is not pairs"),
        ("annotations", {"segmentation": [1, 2]}, "annotations[0]"),
        ("annotations", {"segmentation": {"counts": [5]}}, "it lacks 'size'"),
        ("annotations", {"segmentation": {"size": [30, 40], "counts": [5]}}, "do not cover the image"),
        ("annotations", {"segmentation": {"size": [40, 30], "counts": [1200]}}, "do not cover the image"),
    ],
)
def test_bad_annotations_are_named(
    document: Json, part: str, change: Json, message: str, capsys: Capture
) -> None:
    document[part][0].update(change)
    write(INSTANCES, json.dumps(document))
    assert message in refusal(PREPARE, capsys)
    assert not Path("records/coco.json").exists()


@pytest.mark.parametrize(
    ("text", "message"), [("{", "is not JSON"), ("{}", "lacks 'images'"), ("[]", "top level")]
)
def test_another_file_is_not_taken_for_instances(text: str, message: str) -> None:
    with pytest.raises(BadInputError, match=message):
        coco.read(write(INSTANCES, text))


@pytest.mark.usefixtures("prepared")
def test_preparation_refuses_folders_that_it_would_harm_or_cannot_use(
    document: Json, capsys: Capture
) -> None:
    write(Path("theirs/coco_train.record-00000-of-00100"), "hours of work")
    before = tree(Path())
    assert "fxstack did not write" in refusal(f"{PREPARE} --output theirs", capsys)
    assert "Cannot write in theirs/" in refusal(
        f"{PREPARE} --output theirs/{os.listdir('theirs')[0]}", capsys
    )
    assert "annotations_trainval2014.zip" in refusal(f"{PREPARE} --year 2014 --output new", capsys)
    with keep_others_out(Path("records")):
        assert "Another job is writing" in refusal(PREPARE, capsys)
    assert tree(Path()) == before
    write(INSTANCES, json.dumps({**document, "annotations": []}))
    assert "records of other annotations" in refusal(PREPARE, capsys)


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (Path.unlink, "No such file"),
        (lambda shard: write(shard, shard.read_bytes()[:-1]), "bytes, not"),
        (lambda shard: write(shard, shard.read_bytes().replace(b"JFIF", b"jfif")), "is damaged"),
    ],
)
def test_a_harmed_shard_is_refused_and_alone_written_again(
    prepared: Json, harm: Callable[[Path], object], message: str, capsys: Capture
) -> None:
    harm(SHARD)
    refused = refusal("maskrcnn --data records --dry-run", capsys)
    assert (str(SHARD) in refused, message in refused) == (True, True)
    assert result(PREPARE, capsys).items() >= {"written": 1, "kept": 5}.items()
    assert contents() == prepared
    result("maskrcnn --data records --dry-run", capsys)


@pytest.mark.parametrize("text", ["{", '{"format": 1, "splits": {}}', '{"format": 2}'])
def test_a_manifest_that_cannot_be_used_is_refused(text: str, capsys: Capture) -> None:
    write(Path("records/coco.json"), text)
    assert "records/coco.json" in refusal("maskrcnn --data records", capsys)


@pytest.mark.usefixtures("document")
def test_a_bad_image_stops_the_preparation_and_loses_no_shard(capsys: Capture) -> None:
    write(Path("coco/train2017/5.jpg"), image()[:-50])
    assert "Cannot read the image coco/train2017/5.jpg" in refusal(f"{PREPARE} --processes 1", capsys)
    assert "holds no finished records" in refusal("maskrcnn --data records", capsys)
    write(Path("coco/train2017/5.jpg"), image())
    assert result(PREPARE, capsys).items() >= {"written": 2, "kept": 4}.items()


@pytest.mark.usefixtures("document")
def test_a_killed_worker_fails_the_preparation(monkeypatch: pytest.MonkeyPatch, capsys: Capture) -> None:
    monkeypatch.setattr(prepare, "_example", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    assert "ended with status -9" in refusal(PREPARE, capsys, status=1)
    assert list(Path("records").rglob("coco*")) == []


@pytest.mark.parametrize(
    ("kill", "number"), [(os.killpg, signal.SIGKILL), (os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)]
)
def test_a_killed_preparation_leaves_no_process_and_goes_on(
    prepared: Json, kill: Callable[[int, int], None], number: int, capsys: Capture
) -> None:
    Path("records").rename("whole")
    third = Path("coco/train2017/3.jpg")
    third.unlink()
    os.mkfifo(third)  # holds one worker in its second shard of three, while the other finishes
    command = [sys.executable, "-m", "fxstack", "sample", *PREPARE.split()]
    command[:0] = ["env", "--default-signal=INT"]  # a background job inherits it ignored
    process = subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE)
    with contextlib.suppress(BrokenPipeError), third.open("wb") as stream:
        wait_for(lambda: len(list(Path("records/index").glob("*.json"))) == 4)
        kill(process.pid, number)
        assert process.wait(30)
        stream.write(image("PNG"))
    assert b"Traceback" not in process.communicate(timeout=30)[1]  # the workers hold this pipe too
    assert not Path("records/coco_train.record-00004-of-00006").exists()
    third.unlink()
    write(third, image("PNG"))
    assert result(PREPARE, capsys)["kept"] >= 4
    assert contents() == prepared
