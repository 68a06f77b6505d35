"""The samples on tf2.2, without TensorFlow. Log lines have the manual's shapes, and invented figures."""

from __future__ import annotations

import importlib.util
import os
import sys
import traceback
from pathlib import Path
from types import ModuleType

import pytest

from fxstack import cli
from fxstack._core import own_release
from fxstack._core.errors import BadInputError, FxstackError
from fxstack._runtime.samples import job
from fxstack._runtime.samples.upstream import bert_pretrain, code, logs

ABSL = "I0812 10:15:02.123456 281473 basic_session_run_hooks.py:260] "


def twice(message: str) -> list[str]:
    return [f"INFO:tensorflow:{message}", ABSL + message]


def test_resnets_line_counts_once_though_two_loggers_of_each_rank_write_it() -> None:
    lines = twice("loss = 9.0, step = 0") + twice("loss = 7.0, step = 0")
    for step, seconds in enumerate([30, 2, 3, 7], 1):
        lines += twice(f"global_step/sec: {1 / seconds}")
        for lag in (-0.5, 0.5):
            lines += twice(f"loss = {8 - step}.5, step = {step} ({seconds + lag:.3f} sec)")
    steps = logs.steps(logs.resnet_train, lines)
    assert [step[:3] for step in steps[:2]] == [(1, None, 8.0), (2, 30.0, 7.5)]
    assert logs.speed(steps, 2 * 61, warmup=2) == {
        "timed_steps": 3,
        "seconds_per_step": 3.0,
        "examples_per_second": 3 * 122 / 12,
    }


def test_resnets_evaluation_is_told_from_its_training() -> None:
    lines = [f"step = {step} time = {seconds} [sec]" for step, seconds in enumerate([5.0, 0.8, 0.6], 1)]
    lines += [
        "loss = 7.5, step = 9 (2.2 sec)",
        "Saving dict for global step 25: global_step = 25, loss = 7.9",
    ]
    speed = logs.speed(logs.steps(logs.resnet_infer, lines), 61, warmup=1)
    assert (speed["timed_steps"], speed["seconds_per_step"]) == (2, pytest.approx(0.7))
    assert [step.number for step in logs.steps(logs.resnet_train, lines)] == [10]


def test_opennmts_words_are_of_all_ranks_already_and_a_batch_is_not_examples() -> None:
    lines = [
        f"INFO:tensorflow:Step = {step} ; steps/s = {rate}, source words/s = {words}, target words/s = 90"
        f" ; Learning rate = 0.000000 ; Loss = 10.{step}"
        for step, (rate, words) in enumerate([(0.01, 9999), (0.25, 1000), (0.50, 1300)], 1)
    ]
    steps = logs.steps(logs.opennmt, lines)
    speed = logs.speed(steps, 2 * 6144, warmup=1)
    assert [step.loss for step in steps] == [10.1, 10.2, 10.3]
    assert (speed["source_words_per_second"], speed["max_source_words_per_second"]) == (1100, 1300)
    assert (speed["seconds_per_step"], speed["examples_per_second"]) == (3, None)
    counted = [line.replace("= 90", "= 90, training pairs/s = 62.5") for line in lines]
    assert logs.speed(logs.steps(logs.opennmt, counted), 6144, warmup=1)["examples_per_second"] == 62.5


def test_berts_rate_is_of_one_rank_and_a_span_with_the_first_step_is_dropped() -> None:
    lines = [
        f"{ABSL}TimeHistory: {seconds:.2f} seconds, {rate:.2f} examples/second between steps {n} and {n + 4}"
        for n, seconds, rate in [(0, 96, 2), (4, 24, 8), (8, 24, 8)]
    ]
    speed = logs.speed(logs.steps(logs.bert(48), lines), 2 * 48, warmup=1)
    assert speed == {"timed_steps": 8, "seconds_per_step": 6, "examples_per_second": 16}


def test_a_short_bert_step_is_timed_by_its_rate_and_joined_with_its_loss() -> None:
    lines = [
        "TimeHistory: 0.00 seconds, 4000.00 examples/second between steps 20 and 21",
        "Train Step: 21/60  / loss = 1.5e-05",
    ]
    assert logs.steps(logs.bert(16), lines) == [logs.Step(21, 0.004, 1.5e-05)]


def test_the_warm_up_counts_from_where_a_job_resumed() -> None:
    times = {11: 285.0, 12: 4.25, 13: 3.75}
    lines = [line for n, t in times.items() for line in twice(f"Step {n} per-step time {t:.3f}s loss=3.125")]
    steps = logs.steps(logs.maskrcnn, lines)
    assert logs.speed(steps, 4, 1) == {"timed_steps": 2, "seconds_per_step": 4, "examples_per_second": 1}


@pytest.mark.parametrize("lines", [[], ["Step 1 per-step time 285.000s loss=3.125"]])
def test_without_a_timed_step_there_is_no_speed(lines: list[str]) -> None:
    speed = logs.speed(logs.steps(logs.maskrcnn, lines), 4, warmup=1)
    assert speed == {"timed_steps": 0, "seconds_per_step": None, "examples_per_second": None}


@pytest.mark.parametrize("loss", ["nan", "inf"])
def test_a_loss_that_is_not_finite_is_read(loss: str) -> None:
    (step,) = logs.steps(logs.maskrcnn, [f"Step 3 per-step time 4.000s loss={loss}"])
    assert str(step.loss) == loss


def test_the_losses_that_a_checkpoint_keeps_tell_the_first_and_last_ten() -> None:
    kept: list[float] = []
    for loss in range(100):
        kept = logs.ends([*kept, loss])
    assert (len(kept), logs.fall(kept)) == (20, {"first_loss": 4.5, "last_loss": 94.5})


@pytest.fixture
def upstream(tmp_path: Path) -> ModuleType:
    path = tmp_path / "loop.py"
    path.write_text(
        "EVERY = 100\n\n\ndef train(step):\n    if step >= 100:\n        return EVERY / (step - 7)\n"
    )
    spec = importlib.util.spec_from_file_location("loop", path)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_an_edited_function_keeps_its_globals_and_its_line_numbers(upstream: ModuleType) -> None:
    code.edit(upstream, "train", {">= 100": ">= 1"})
    assert upstream.train(9) == 50
    with pytest.raises(ZeroDivisionError) as caught:
        upstream.train(7)
    assert traceback.extract_tb(caught.tb)[-1].line == "return EVERY / (step - 7)"


def test_a_wrapper_gets_upstreams_function(upstream: ModuleType) -> None:
    code.around(upstream, "train")(lambda train, step: -train(step=step))
    assert upstream.train(107) == -1


def test_a_patch_that_does_not_fit_fails_by_name(upstream: ModuleType) -> None:
    with pytest.raises(FxstackError, match="loop has no evaluate"):
        code.replace(upstream, "evaluate", None)
    with pytest.raises(FxstackError, match=r"loop\.train has `>= 200` 0 times"):
        code.edit(upstream, "train", {">= 200": ">= 1"})
    with pytest.raises(FxstackError, match="`step` 3 times"):
        code.edit(upstream, "train", {"step": "number"})


@pytest.fixture
def release(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    manifest = {"arch": "aarch64", "spack": {"prefixes": [str(tmp_path / "fx-samples")]}}
    running = own_release.Release(tmp_path / "prefix/aarch64/releases/a", manifest)
    monkeypatch.setattr(own_release, "running", lambda: running)
    monkeypatch.setattr(job, "runs_upstream", lambda sample: True)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    return running.path


def place(root: Path, tree: code.Tree) -> Path:
    (root / tree.program).parent.mkdir(parents=True)
    (root / tree.program).touch()
    return root


def test_a_checkout_comes_before_a_wheel(release: Path, tmp_path: Path) -> None:
    wheel = place(release / "share/samples", code.BERT)
    assert code.BERT.find() == wheel
    checkout = place(tmp_path / "fx-samples" / code.CHECKOUTS / "bert", code.BERT)
    assert code.BERT.find() == checkout
    with pytest.raises(BadInputError, match="imagenet_main"):
        code.RESNET.find()
    assert place(wheel / "older", code.RESNET) == code.RESNET.find()


def test_the_trees_are_those_that_spack_installs() -> None:
    from spack_repo.fxstack.logic import samples

    assert code.CHECKOUTS == samples.SHARE
    for tree in (code.RESNET, code.BERT, code.MASK_RCNN):
        assert list(tree.path) == samples.SAMPLES[tree.name].path
        assert tree.program in samples.SAMPLES[tree.name].commands.values()


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize("name", ["resnet50", "bert-pretrain", "bert-finetune", "maskrcnn"])
def test_a_release_without_the_code_refuses(name: str, capsys: pytest.CaptureFixture[str]) -> None:
    assert cli.main(["sample", name]) == 2
    assert "`fxstack_provider: spack`" in capsys.readouterr().err


@pytest.mark.usefixtures("release")
@pytest.mark.parametrize(("name", "tree"), [("resnet50", code.RESNET), ("maskrcnn", code.MASK_RCNN)])
def test_checkouts_need_no_model_garden_wheel(name: str, tree: code.Tree, tmp_path: Path) -> None:
    place(tmp_path / "fx-samples" / code.CHECKOUTS / tree.name, tree)
    assert cli.main(["sample", name, "--dry-run"]) == 0


def test_more_classes_than_resnet_has_outputs_are_refused(
    release: Path, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    place(release / "share/samples", code.RESNET)
    for number in range(1002):
        (tmp_path / f"images/{number}").mkdir(parents=True)
        (tmp_path / f"images/{number}/a.png").touch()
    assert cli.main(["sample", "resnet50", "--data", str(tmp_path / "images")]) == 2
    assert "--data has 1002 classes" in capsys.readouterr().err


def test_ranks_share_berts_documents_without_overlap_while_each_gets_two() -> None:
    documents = [[str(number)] for number in range(7)]
    assert (
        sorted(each for rank in range(3) for each in bert_pretrain.share(documents, 1, rank, 3)) == documents
    )
    assert bert_pretrain.share(documents, 1, 3, 4) == documents


def test_the_vendors_threads_yield_to_the_user_and_the_cores(monkeypatch: pytest.MonkeyPatch) -> None:
    environment = {"TF_NUM_INTEROP_THREADS": "1"}
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(12)))
    code.default_threads({"size": "small"}, openmp=9, inter=2, intra=24)
    assert len(environment) == 1
    code.default_threads({"size": "full"}, openmp=9, inter=2, intra=24)
    assert environment == {
        "OMP_NUM_THREADS": "9",
        "TF_NUM_INTEROP_THREADS": "1",
        "TF_NUM_INTRAOP_THREADS": "12",
    }
    environment["FXSTACK_DEFAULTED"] = "OMP_PROC_BIND,TF_NUM_INTEROP_THREADS"  # by `fxstack run`
    code.default_threads({"size": "full"}, openmp=1, inter=2, intra=24)
    assert (environment["OMP_NUM_THREADS"], environment["TF_NUM_INTEROP_THREADS"]) == ("9", "2")
