"""ResNet-50 and Mask R-CNN: their entries in the catalog.

Only `resnet`, `maskrcnn` and `feed` import TensorFlow. The rest also runs on the vendor's Python and Pillow.
"""

from __future__ import annotations

from fxstack._core.files import Json
from fxstack._runtime.samples.parameters import Parameter, one_of, whole
from fxstack._runtime.samples.sample import Sample, changed, common

_ALL: Json = {"size": {"help": "small takes about a minute"}, "warmup_steps": {"default": 2}}

SAMPLES: tuple[Sample, ...] = (
    Sample(
        "resnet50",
        "ResNet-50: training, then inference, on synthetic data or an image folder",
        module="vision.resnet",
        reader="vision.folder",
        parameters=(
            *changed(
                common(batch=61, rate=0.003, checkpoint_every=1000),
                data={"help": "images, with a subfolder for each class; without it, synthetic data"},
                batch={"small": 8},
                rate={"small": 0.001},
                **_ALL,
            ),
            Parameter("steps", whole(1), 25, "steps to train", small=20),
            Parameter("infer_steps", whole(1), 25, "steps of inference after training", small=10),
            Parameter("image_size", whole(32), 224, "the images' side in pixels", small=64, fixed=True),
        ),
        upstream="upstream.resnet",
    ),
    Sample(
        "maskrcnn",
        "Mask R-CNN, on generated shapes or COCO",
        module="vision.maskrcnn",
        reader="vision.records",
        parameters=(
            *changed(
                common(batch=2, rate=0.0003, checkpoint_every=1000),
                data={"help": "the --output of `fxstack sample maskrcnn-data`; without it, generated shapes"},
                rate={"small": 0.003},
                **_ALL,
            ),
            Parameter("steps", whole(1), 20, "steps to train", small=30),
            Parameter("image_size", whole(128), 800, "the images' side in pixels", small=128, fixed=True),
            Parameter("network", one_of("full", "light"), "full", "light is for tests", "light", fixed=True),
        ),
        upstream="upstream.maskrcnn",
    ),
)
