"""What a sample writes, measures and shows."""

from __future__ import annotations

import errno
import fcntl
import sys
import zipfile
from pathlib import Path
from typing import IO
from unittest.mock import Mock

import pytest

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._runtime.samples.output import Output
from fxstack._runtime.samples.progress import Meter, Progress, report
from tests.support import run, write

Capture = pytest.CaptureFixture[str]
IDENTITY = {"sample": "toy", "ranks": 2}


def zipped(stream: IO[bytes]) -> None:
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("weights", "0123456789")


def claimed(folder: Path, steps: int = 100, **changes: object) -> Output:
    output = Output(folder, {**IDENTITY, **changes}, ["train"])
    output.claim(steps)
    return output


def names(folder: Path) -> list[str]:
    return sorted(path.name for path in (folder / "train").iterdir())


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    """Of a job that ended after its checkpoints at 10, 20 and 30."""
    output = claimed(tmp_path / "new/out")
    for step in (10, 20, 30):
        output.write_checkpoint("train", step, zipped)
    output.write_result({})
    return output.folder


def test_the_last_two_checkpoints_stay_and_the_next_job_takes_the_newest(folder: Path) -> None:
    assert names(folder) == ["checkpoint-00000020.npz", "checkpoint-00000030.npz"]
    assert claimed(folder).resume_from == {"train": folder / "train/checkpoint-00000030.npz"}
    assert not (folder / "result.json").exists()


def test_a_job_killed_while_it_writes_loses_only_that_checkpoint(folder: Path) -> None:
    code = (
        "import os, pathlib, sys; from fxstack._runtime.samples.output import Output; "
        f"output = Output(pathlib.Path(sys.argv[1]), {IDENTITY}, ['train']); output.claim(100); "
        "output.write_checkpoint('train', 40, lambda f: (f.write(bytes(99999)), os.kill(os.getpid(), 9)))"
    )
    assert run(sys.executable, "-c", code, folder).returncode == -9
    assert claimed(folder).resume_from["train"].name == "checkpoint-00000030.npz"
    assert names(folder) == ["checkpoint-00000020.npz", "checkpoint-00000030.npz"]


def test_a_full_disk_is_named_and_costs_neither_a_checkpoint_nor_the_model(folder: Path) -> None:
    output, full = claimed(folder), Mock(side_effect=OSError(errno.ENOSPC, "No space left"))
    for content in ("first", "second"):
        output.write_model("train", lambda path, content=content: write(path / "graph", content))
    with pytest.raises(FxstackError, match="No space left"):
        output.write_checkpoint("train", 40, full)
    with pytest.raises(FxstackError, match="No space left"):
        output.write_model("train", full)
    assert names(folder) == ["checkpoint-00000020.npz", "checkpoint-00000030.npz", "model"]
    assert (folder / "train/model/graph").read_text() == "second"


def test_a_damaged_checkpoint_is_passed_over_but_the_last_is_not(folder: Path, capsys: Capture) -> None:
    older, newer = (folder / "train" / name for name in names(folder))
    newer.write_bytes(newer.read_bytes().replace(b"0123", b"3210"))
    assert claimed(folder).resume_from["train"] == older
    assert f"{newer} is damaged" in capsys.readouterr().err
    older.write_bytes(older.read_bytes()[:-30])
    with pytest.raises(BadInputError, match=r"No checkpoint .* is whole"):
        claimed(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ranks": 4}, "made with ranks 2, not 4"),
        ({"sample": "other"}, "is toy's"),
        ({"steps": 29}, "beyond"),
    ],
)
def test_another_job_is_refused_and_changes_nothing(folder: Path, changes: dict, message: str) -> None:
    before = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    with pytest.raises(BadInputError, match=message):
        claimed(folder, **changes)
    assert {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()} == before


def test_without_checkpoints_the_parameters_may_change(tmp_path: Path) -> None:
    claimed(tmp_path)
    claimed(tmp_path, ranks=4).write_checkpoint("train", 1, zipped)
    assert claimed(tmp_path, ranks=4).resume_from


@pytest.mark.parametrize("name", ["train/model/mine", "result.json", "sample.json"])
def test_a_users_own_files_are_never_taken_over(tmp_path: Path, name: str) -> None:
    write(tmp_path / name, "{}")
    with pytest.raises(BadInputError, match=name.partition("/")[0]):
        claimed(tmp_path)
    assert (tmp_path / name).read_text() == "{}"


@pytest.mark.parametrize("name", ["file", "file/out", "dangling"])
def test_what_is_no_folder_is_refused(tmp_path: Path, name: str) -> None:
    write(tmp_path / "file", "text")
    (tmp_path / "dangling").symlink_to("nowhere")
    with pytest.raises(BadInputError, match="Cannot write in"):
        Output(tmp_path / name, IDENTITY, ["train"]).examine(1)


def test_two_jobs_cannot_share_a_folder_where_there_are_locks(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    first = claimed(tmp_path)
    with pytest.raises(BadInputError, match="Another job"):
        claimed(first.folder)
    monkeypatch.setattr(fcntl, "flock", Mock(side_effect=OSError(errno.ENOSYS, "Not implemented")))
    assert claimed(tmp_path).resume_from == {}


def test_speed_leaves_out_the_warm_up_of_each_start_and_loss_spans_them() -> None:
    meter = Meter(examples_per_step=100, steps_per_epoch=4, warmup=2, history={})
    for seconds in [60, 30, *[1] * 7, 3]:
        meter.add(seconds, {"loss": 2.0, "accuracy": 0.0})
    assert (
        meter.figures().items()
        >= {"timed_steps": 8, "examples_per_second": 80, "seconds_per_step": 1}.items()
    )
    resumed = Meter(100, 4, 2, meter.history)
    for _ in range(2):
        resumed.add(60, {"loss": 1.0, "accuracy": 1.0})
    assert resumed.figures() == {
        "first_loss": 2,
        "last_loss": 1.8,
        "train_accuracy": 0.5,
        "timed_steps": 0,
        "seconds_per_step": None,
        "examples_per_second": None,
    }


def shown(seconds_per_step: float, capsys: Capture) -> str:
    meter, clock = Meter(8, 10, 0, {}), Mock(return_value=0)
    progress = Progress("train", 100, clock)
    for step in range(1, 101):
        clock.return_value += seconds_per_step
        meter.add(seconds_per_step, {"loss": 0.5})
        progress.show(step, meter)
    progress.close()
    return capsys.readouterr().err


def test_a_log_gets_a_line_for_each_tenth_and_more_if_steps_are_slow(capsys: Capture) -> None:
    expected = [f"train: step {step}/100  loss 0.5000  8.0 examples/s\n" for step in range(10, 101, 10)]
    assert shown(1, capsys) == "".join(expected)
    assert shown(15, capsys).count("\n") == 50


def test_a_terminal_gets_one_line(capsys: Capture, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    text = shown(1, capsys)
    assert (text.count("\r"), text.count("\n"), text[-1]) == (100, 1, "\n")


def test_runs_are_reported_side_by_side() -> None:
    runs = {"plain": {"last_loss": 0.25, "model": None}, "mirrored": {"last_loss": None, "model": "/m"}}
    text = report({**dict.fromkeys(("sample", "release", "ranks", "hosts", "backend"), "x"), "runs": runs})
    rows = [line.split() for line in text.splitlines()[-3:]]
    assert rows == [["plain", "mirrored"], ["last_loss", "0.25", "-"], ["model:", "/m"]]
