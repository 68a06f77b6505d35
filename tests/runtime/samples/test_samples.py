"""`fxstack sample` up to where it would import TensorFlow."""

from __future__ import annotations

import dataclasses
import json
import shlex
import struct
import sys
from pathlib import Path

import pytest

from fxstack import cli
from fxstack._core import own_release
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._runtime.samples import NAMES, launcher
from fxstack._runtime.samples.catalog import SAMPLES
from fxstack._stacks import dataset_catalog
from tests.support import REPO, artifact_of, write

Capture = pytest.CaptureFixture[str]
FILES = {
    "train-images-idx3-ubyte": struct.pack(">4I", 0x803, 60000, 1, 1) + bytes(60000),
    "train-labels-idx1-ubyte": struct.pack(">2I", 0x801, 60000) + bytes(60000),
}
TEACHING = [name for name, sample in SAMPLES.items() if sample.reader == "idx"]
WORKERS = ["127.0.0.1:1", "127.0.0.1:2"]


@pytest.fixture(autouse=True)
def deployed(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A release with small files in Fashion-MNIST's place, where importing TensorFlow fails."""
    release = own_release.Release(tmp_path / "prefix/aarch64/releases/a", {"arch": "aarch64"})
    files = [artifact_of(name, content) for name, content in FILES.items()]
    declared = {
        name: dataclasses.replace(each, files=files) for name, each in dataset_catalog.declared().items()
    }
    for name, content in FILES.items():
        write(release.prefix.data / "fashion-mnist" / name, content)
    monkeypatch.setattr(own_release, "running", lambda: release)
    monkeypatch.setattr(dataset_catalog, "declared", lambda: declared)
    for module in ("tensorflow", "horovod", "numpy"):
        monkeypatch.setitem(sys.modules, module, None)
    for variable in ("TF_CONFIG", "FXSTACK_WORLD_SIZE", *launcher._RANK):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("TF_CPP_MIN_LOG_LEVEL", "1")
    monkeypatch.chdir(tmp_path)
    return release.prefix.data / "fashion-mnist"


def main(line: str) -> object:
    try:
        return cli.main(["sample", *shlex.split(line)])
    except SystemExit as stop:
        return stop.code


def values(line: str, capsys: Capture) -> Json:
    assert main(f"{line} --dry-run --json") == 0
    return dict(json.loads(capsys.readouterr().out)["parameters"])


def refusal(line: str, capsys: Capture) -> str:
    assert main(line) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    return printed.err


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("mnist-allreduce", {"batch": 100, "rate": 0.5, "steps": 1000}),
        ("mnist-mirrored", {"batch": 25, "dropout": 0.2, "epochs": 10}),
        ("mnist-multiworker", {"batch": 64, "auto_shard": "on"}),
    ],
)
def test_the_defaults_are_the_classic_ones_and_write_nothing(
    name: str, expected: Json, capsys: Capture
) -> None:
    assert values(name, capsys).items() >= {**expected, "output": None, "dataset": "fashion-mnist"}.items()


def test_flags_win_over_the_file_and_the_file_over_the_size(capsys: Capture) -> None:
    write(Path("run.yml"), "size: small\nsteps: 7\nrate: 1e-2\nbatch: 010\nauto_shard: off\nseed: 4\n")
    expected = {"examples": 5000, "steps": 7, "rate": 0.01, "batch": 10, "auto_shard": "off", "seed": 0}
    assert values("mnist-multiworker --seed 0 --config run.yml", capsys).items() >= expected.items()


@pytest.mark.parametrize("name", TEACHING)
def test_a_dry_run_prints_a_file_that_gives_the_same_run(name: str, capsys: Capture) -> None:
    line = f"{name} --size small --rate 0.00001 --output 'a: #b/$c é'"
    assert main(f"{line} --dry-run") == 0
    write(Path("run.yml"), capsys.readouterr().out.encode())
    assert values(f"{name} --config run.yml", capsys) == values(line, capsys)
    assert not Path("a: #b").exists()


def test_the_first_flags_may_still_stand_before_the_name(capsys: Capture) -> None:
    assert values("--steps 5 --json mnist-allreduce", capsys)["steps"] == 5
    assert "Cannot read elsewhere/" in refusal("--data elsewhere --min 0.5 fashion-mnist --st 5", capsys)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "required: NAME\n"),
        ("mnist-mirror", "Did you mean mnist-mirrored?"),
        ("mnist-mirrored --epoch=3", "no option --epoch. Did you mean --epochs?"),
        ("mnist-allreduce --warmup_steps 3", "Did you mean --warmup-steps?"),
        ("--steps 3 mnist-mirrored", "no option --steps"),
        ("fashion-mnist --output out", "no option --output"),
        ("mnist-allreduce --batch 0", "--batch must be a whole number from 1"),
        ("mnist-allreduce --steps 1.5", "--steps must be a whole number"),
        ("mnist-allreduce --seed 99999999999", "--seed must be"),
        ("mnist-allreduce --rate nan", "--rate must be a number above 0"),
        ("mnist-allreduce --rate inf", "--rate must be a number above 0"),
        ("mnist-mirrored --dropout 1", "--dropout must be a fraction below 1"),
        ("mnist-allreduce --size tiny", "--size must be full or small, not 'tiny'"),
        ("mnist-allreduce --output ''", "--output must be a folder"),
        ("mnist-allreduce --output ~no-such-user/out", "--output must be a folder"),
        ("mnist-allreduce --config absent.yml", "Cannot read absent.yml"),
        ("mnist-allreduce --examples 60001", "fashion-mnist has 60000"),
        ("mnist-allreduce --examples 99", "1 x 100 images, but there are 99"),
        ("mnist-mirrored --batch 1", "--batch must be a whole number from 2"),
        ("mnist-allreduce --dataset mnist", "fxstack_datasets"),
        ("mnist-allreduce --output /proc/out", "Cannot write in /proc/out"),
    ],
)
def test_bad_input_is_refused_without_tensorflow(line: str, message: str, capsys: Capture) -> None:
    assert message in refusal(line, capsys)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("stepz: 3", "stepz is not a known key. Did you mean steps?"),
        ("steps: many", "run.yml: steps must be a whole number"),
        ("steps:", "run.yml: steps must be a whole number"),
        ("steps: [1]", "not a list or mapping"),
        ("steps: 1\nsteps: 2", "given twice"),
        ("- steps", "must be a mapping"),
    ],
)
def test_a_bad_file_is_refused_even_where_a_flag_would_win(text: str, message: str, capsys: Capture) -> None:
    write(Path("run.yml"), text)
    assert message in refusal("mnist-allreduce --config run.yml --steps 5", capsys)


@pytest.mark.parametrize("line", ["fashion-mnist", *(f"{name} --output out" for name in TEACHING)])
def test_corrupt_data_is_refused_before_anything_is_written(
    line: str, deployed: Path, capsys: Capture
) -> None:
    write(deployed / "train-labels-idx1-ubyte", b"other")
    assert "train-labels-idx1-ubyte has the wrong checksum" in refusal(line, capsys)
    assert not Path("out").exists()


@pytest.mark.parametrize("name", TEACHING)
def test_a_dry_run_can_check_for_many_ranks(
    name: str, monkeypatch: pytest.MonkeyPatch, capsys: Capture
) -> None:
    monkeypatch.setenv("FXSTACK_WORLD_SIZE", "48")
    assert "48 x 200 images" in refusal(f"{name} --size small --batch 200 --dry-run", capsys)


@pytest.mark.parametrize("rank", [0, 1])
def test_only_rank_0_touches_the_output_folder(rank: int, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("FXSTACK_WORLD_SIZE", "2")
    monkeypatch.setenv("OMPI_COMM_WORLD_RANK", str(rank))
    with pytest.raises(ImportError, match="horovod"):
        main("mnist-allreduce --output out")
    assert Path("out").exists() == (rank == 0)


@pytest.mark.parametrize(
    ("environment", "place"),
    [
        ({}, (0, 1)),
        ({"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "2"}, (0, 1)),
        ({"SLURM_STEP_NUM_TASKS": "4", "PMIX_RANK": "2"}, (2, 4)),
        ({"SLURM_STEP_NUM_TASKS": "2", "OMPI_COMM_WORLD_RANK": "5", "OMPI_COMM_WORLD_SIZE": "8"}, (5, 8)),
        ({"PMIX_RANK": "3", "OMPI_MCA_orte_ess_num_procs": "4"}, (3, 4)),
        ({"HOROVOD_RANK": "1", "HOROVOD_SIZE": "2"}, (1, 2)),
        ({"FXSTACK_WORLD_SIZE": "2"}, (0, 2)),
    ],
)
def test_each_launcher_tells_a_rank_its_place(environment: dict[str, str], place: tuple[int, int]) -> None:
    assert launcher.by_horovod(environment) == place


def tf_config(cluster: object, kind: str = "worker", index: object = 0) -> str:
    return json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})


def test_tf_config_gives_the_place_and_a_chief_comes_first() -> None:
    assert launcher.by_tf_config({"TF_CONFIG": tf_config({"worker": WORKERS}, index=1)}) == (1, 2)
    cluster = {"worker": WORKERS, "chief": ["127.0.0.1:3"]}
    assert launcher.by_tf_config({"TF_CONFIG": tf_config(cluster)}) == (1, 3)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "{'cluster': {}}",
        tf_config(WORKERS),
        tf_config({"worker": WORKERS}, index=2),
        tf_config({"worker": WORKERS[:1] * 2}),
        tf_config({"worker": ["127.0.0.1"]}),
        tf_config({"worker": WORKERS[0]}),
        tf_config({"worker": WORKERS[:1], "ps": WORKERS[1:]}),
    ],
)
def test_a_tf_config_that_would_hang_or_crash_is_refused(text: str) -> None:
    with pytest.raises(BadInputError, match="TF_CONFIG must list workers"):
        launcher.by_tf_config({"TF_CONFIG": text})


def test_workers_that_would_each_train_alone_are_refused() -> None:
    with pytest.raises(BadInputError, match="2 workers were started, but TF_CONFIG is not set"):
        launcher.by_tf_config({"FXSTACK_WORLD_SIZE": "2"})


def test_the_help_and_the_docs_name_every_sample_and_parameter(capsys: Capture) -> None:
    page = "".join(path.read_text() for path in (REPO / "docs").glob("*samples.md"))
    assert main("--help") == 0
    listing = capsys.readouterr().out
    assert [name for name in NAMES if name not in listing or f"`{name}`" not in page] == []
    for name, sample in SAMPLES.items():
        assert main(f"{name} --help") == 0
        text = capsys.readouterr().out
        assert [p.flag for p in sample.parameters if p.flag not in text or f"`{p.flag}" not in page] == []
