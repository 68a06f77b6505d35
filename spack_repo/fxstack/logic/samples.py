"""Three checkouts of tensorflow/models, laid out under share/ with a command for each program.

They cannot go into site-packages: each has its own version of the package `official`.
"""

import shutil
from pathlib import Path
from typing import Dict, List, NamedTuple, Sequence

from fxstack._core.errors import FxstackError

SHARE = "share/fxstack-samples"


class Sample(NamedTuple):
    parts: Sequence[str]  # the folders to install
    path: Sequence[str]  # where its imports start
    commands: Dict[str, str]  # the program that each runs


# By the name in the stack's sources/.
SAMPLES = {
    "resnet": Sample(
        ["official"], ["."], {"fxstack-resnet": "official/r1/resnet/imagenet_main.py"}
    ),
    "bert": Sample(
        ["official"],
        ["."],
        {
            "fxstack-bert-pretraining": "official/nlp/bert/run_pretraining.py",
            "fxstack-bert-pretraining-data": "official/nlp/data/create_pretraining_data.py",
            "fxstack-bert-finetuning": "official/nlp/bert/run_classifier.py",
            "fxstack-bert-finetuning-data": "official/nlp/data/create_finetuning_data.py",
        },
    ),
    "mask-rcnn": Sample(
        ["official", "research/object_detection", "research/slim"],
        [".", "research", "research/slim"],
        {
            "fxstack-mask-rcnn": "research/object_detection/model_main_tf2.py",
            "fxstack-mask-rcnn-data": (
                "research/object_detection/dataset_tools/create_coco_tf_record.py"
            ),
        },
    ),
}


def require_whole(name: str, source: Path) -> None:
    sample = SAMPLES[name]
    wanted = ["LICENSE", *sample.parts, *sample.commands.values()]
    lacking = [path for path in wanted if not (source / path).exists()]
    if lacking:
        raise FxstackError(
            f"The source of {name} has no {', '.join(lacking)}. Correct sources/{name}.json."
        )


def copy(name: str, source: Path, tree: Path) -> None:
    """Only the parts that the sample uses."""
    require_whole(name, source)
    for part in SAMPLES[name].parts:
        shutil.copytree(str(source / part), str(tree / part), symlinks=True)
    shutil.copy(str(source / "LICENSE"), str(tree))


def install(name: str, source: Path, prefix: Path, python: str, launcher: str) -> None:
    """`launcher` is the text of a module with main(tree, path, program)."""
    sample = SAMPLES[name]
    copy(name, source, prefix / SHARE / name)
    (prefix / "bin").mkdir(exist_ok=True)
    for command, program in sample.commands.items():
        call = f"main({SHARE + '/' + name!r}, {list(sample.path)!r}, {program!r})"
        (prefix / "bin" / command).write_text(f"#!{python}\n{launcher}\n\n{call}\n")
        (prefix / "bin" / command).chmod(0o755)


def protoc_arguments(research: Path) -> List[str]:
    """For a run in `research`, where the protos' own imports start."""
    protos = sorted(research.glob("object_detection/protos/*.proto"))
    if not protos:
        raise FxstackError(f"{research} has no protos. Correct sources/mask-rcnn.json.")
    return ["--python_out=.", *(str(proto.relative_to(research)) for proto in protos)]
