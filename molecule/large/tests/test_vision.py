import json

import pytest

BIN = "/shared/fxstack/x86_64/current/bin"
SAMPLE = f"{BIN}/fxstack sample"
TWO_RANKS = f"{BIN}/fxstack run --ranks-per-node 2 -- {SAMPLE}"
# Prints the name of an image that the early check passes over, and that rank 1 takes after the tenth step.
MAKE_IMAGES = """
import itertools, os, sys
from pathlib import Path
from PIL import Image
from fxstack._runtime.samples.vision import folder, order
for channel, name in enumerate(["red", "green", "blue"]):
    os.makedirs(f"{sys.argv[1]}/{name}")
    for number in range(100):
        bands = [Image.effect_noise((48, 40), 30).point(lambda v: v + 90 * (c == channel)) for c in range(3)]
        Image.merge("RGB", bands).save(f"{sys.argv[1]}/{name}/{number}.jpg")
later = itertools.chain.from_iterable(order.share(300, {"batch": 8, "seed": 0}, 1, 2, 10))
print(folder.scan(Path(sys.argv[1])).path(next(n for n in later if n not in order.spot_checks(300))))
"""
# In turn: one box; the same in grey; the same with a crowd; only a crowd; nothing.
MAKE_COCO = """
import json, os, sys
from PIL import Image
os.makedirs(f"{sys.argv[1]}/train2017")
os.chdir(sys.argv[1])
images, annotations = [], []
for n in range(20):
    image = Image.new("L" if n % 5 == 1 else "RGB", (160, 120))
    common = {"image_id": n, "category_id": 90}
    if n % 5 < 3:
        x, y = 4 * n, 60 - 2 * n
        image.paste("yellow", (x, y, x + 60, y + 50))
        corners = [x, y, x + 60, y, x + 60, y + 50, x, y + 50]
        annotations.append({**common, "bbox": [x, y, 60, 50], "segmentation": [corners]})
    if n % 5 in (2, 3):
        runs = {"size": [120, 160], "counts": [18000, 1200]}
        annotations.append({**common, "bbox": [150, 0, 10, 120], "iscrowd": 1, "segmentation": runs})
    image.save(f"train2017/{n}.jpg")
    images.append({"id": n, "file_name": f"{n}.jpg", "width": 160, "height": 120})
os.mkdir("annotations")
with open("annotations/instances_train2017.json", "w") as file:
    json.dump({"images": images, "annotations": annotations, "categories": [{"id": 90, "name": "box"}]}, file)
"""
SHAPES_OF_ANSWERS = """
import json, sys, numpy as np, tensorflow as tf
model, side = tf.saved_model.load(sys.argv[1]), int(sys.argv[2])
answers = model.predict(np.zeros((2, side, side, 3), np.uint8))
print(json.dumps(tf.nest.map_structure(lambda answer: list(answer.shape), answers)))
"""
COUNT_RECORDS = """
import glob, sys, tensorflow as tf
records = tf.data.TFRecordDataset(glob.glob(f"{sys.argv[1]}/coco_train.record-*"))
print(sum("image/object/mask" in tf.train.Example.FromString(r.numpy()).features.feature for r in records))
"""


@pytest.fixture(scope="module")
def alice(node):
    return node("cn1", user="alice")


@pytest.fixture
def folder(alice):
    folder = alice.check_output("mktemp -d")
    yield folder
    alice.check_output(f"rm -r {folder}")


def python(alice, script, arguments):
    return alice.check_output(f"{BIN}/python -c %s {arguments}", script)


def runs_of(alice, command):
    output = alice.check_output(f"{command} --json")
    (line,) = [line for line in output.splitlines() if '"sample"' in line]
    return json.loads(line[line.index("{") :])["runs"]


@pytest.mark.parametrize(("name", "data"), [("resnet50", "synthetic"), ("maskrcnn", "shapes")])
def test_one_rank_learns_without_any_data_set(alice, name, data):
    run = runs_of(alice, f"{SAMPLE} {name} --size small")["train"]
    assert run["data"] == data
    assert run["last_loss"] < 0.8 * run["first_loss"]


def test_resnet_on_two_ranks_names_a_bad_image_and_goes_on_once_it_is_replaced(alice, folder):
    bad = python(alice, MAKE_IMAGES, f"{folder}/images")
    alice.check_output(f"mv {bad} {folder}/sound && head -c 900 {folder}/sound > {bad}")
    command = f"{TWO_RANKS} resnet50 --size small --image-size 32 --checkpoint-every 10"
    command += f" --data {folder}/images --output {folder}/out"
    stopped = alice.run(command)
    assert stopped.rc
    assert f"Cannot read the image {bad}" in stopped.stdout + stopped.stderr

    alice.check_output(f"mv {folder}/sound {bad}")
    runs = runs_of(alice, command)
    train, infer = runs["train"], runs["infer"]
    assert (train["data"], train["resumed_from"], train["steps"]) == ("folder", 10, 20)
    assert train["last_loss"] < 0.8 * train["first_loss"]
    assert (infer["timed_steps"], infer["examples_per_second"] > train["examples_per_second"]) == (8, True)
    assert json.loads(python(alice, SHAPES_OF_ANSWERS, f"{train['model']} 32")) == [2, 3]


def test_maskrcnn_on_two_ranks_learns_from_prepared_records_and_resumes(alice, folder):
    python(alice, MAKE_COCO, f"{folder}/coco")
    alice.check_output(f"{SAMPLE} maskrcnn-data --data {folder}/coco --output {folder}/records")
    assert python(alice, COUNT_RECORDS, f"{folder}/records") == "20"  # TensorFlow checks the checksums
    command = f"{TWO_RANKS} maskrcnn --size small --steps 20 --data {folder}/records --output {folder}/out"
    run = runs_of(alice, command)["train"]
    assert run["data"] == "coco"
    assert run["last_loss"] < 0.8 * run["first_loss"]
    shapes = json.loads(python(alice, SHAPES_OF_ANSWERS, f"{run['model']} 128"))
    assert (shapes["detection_boxes"], shapes["detection_masks"]) == ([2, 64, 4], [2, 64, 33, 33])
    again = runs_of(alice, command)["train"]
    assert (again["resumed_from"], again["weights_sha256"]) == (20, run["weights_sha256"])


@pytest.mark.parametrize("arguments", ["resnet50 --infer-steps 2", "maskrcnn"])
def test_the_vendors_configuration_takes_two_steps(alice, arguments):
    for run in runs_of(alice, f"{SAMPLE} {arguments} --steps 2 --warmup-steps 1").values():
        assert (run["steps"], run["timed_steps"]) == (2, 1)
        assert run["examples_per_second"] > 0
