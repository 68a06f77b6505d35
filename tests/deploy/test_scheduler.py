"""The scheduler settings, what is asked of Slurm and PJM, and the objects that outlive a job."""

from __future__ import annotations

import os
from pathlib import Path

import pytest
import yaml

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._deploy import scheduler, wanted_packages
from fxstack._node.build import builds, object_cache
from fxstack._scheduler import batch, pjm, slurm
from tests.support import output, run, script, tool, tree, write
from tests.support.nodes import facts
from tests.support.plays import Play, resolved, scheduler_of


@pytest.mark.parametrize("text", ["4:00:00", "'4:00:00'", "04:00:00", "14400"])
def test_a_time_limit_means_the_same_however_yaml_reads_it(text: str) -> None:
    assert (
        scheduler.time_limit(resolved(scheduler_time_limit=yaml.safe_load(text))["scheduler_time_limit"])
        == 4 * 3600
    )


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        *(({"scheduler_time_limit": text}, "H:MM:SS") for text in ("4h", "1-00:00:00", "30", "1:99:00", "")),
        ({"scheduler_queue": "small,node=99", "executor": "pjm"}, "Give one name"),
        ({"scheduler_account": "-X"}, "Give one name"),
        *(({"scheduler_options": [word]}, "fxstack decides") for word in ("--time=5", "-t5", "--wait", "-N")),
        ({"scheduler_options": ["--interact"], "executor": "pjm"}, "fxstack decides"),
        ({"scheduler_options": ["-x A=b"]}, "Each item is one argument"),
        ({"scheduler_max_jobs": 0}, "1 or more"),
        ({"train_nodes": 0}, "1 or more"),
        ({"train_hosts": ["cn1"]}, "Set fxstack_train_nodes"),
    ],
)
def test_a_bad_setting_is_refused_with_the_fix(variables: Json, words: str) -> None:
    with pytest.raises(BadInputError, match=words):
        resolved(**{"executor": "slurm", **variables})


def sbatch(**variables: object) -> list[str]:
    settings = resolved(executor="slurm", **variables)
    return slurm.submission(
        "name", Path("/job"), scheduler.job_for(scheduler_of(settings), "spack", {}, True)
    )


def test_a_build_gets_a_whole_node_unless_the_site_sizes_it() -> None:
    assert {"--exclusive", "--time=240:00", "--partition=a,b", "--account=my lab"} <= {
        *sbatch(scheduler_queue="a,b", scheduler_account="my lab")
    }
    assert "--exclusive" in sbatch(scheduler_options=["--constraint=a64fx", "--time-min=5"])
    assert "--exclusive" not in sbatch(scheduler_options=["--cpus-per-task=8"])
    assert "--exclusive" not in sbatch(scheduler_options=["-s"])  # Slurm 23.11 refuses the two together


@pytest.mark.parametrize(
    ("reason", "partitions", "phase"),
    [
        ("PartitionTimeLimit", "short", "stuck"),
        ("PartitionTimeLimit", "short,long", "queued"),
        ("QOSMinCpuNotSatisfied", "large", "stuck"),
        ("AccountNotAllowed", "large", "stuck"),
        ("QOSMaxWallDurationPerJobLimit", "large", "stuck"),
        ("QOSMaxJobsPerUserLimit", "large", "queued"),
        ("InvalidAccount", "large", "queued"),
        ("ReqNodeNotAvail, UnavailableNodes:cn[1,3]", "large", "queued"),
    ],
)
def test_only_a_job_that_can_never_start_is_given_up(
    programs: Path, reason: str, partitions: str, phase: str
) -> None:
    fields = f"s/%j/name/; s/%T/PENDING/; s/%r/{reason}/; s/%N//; s/%P/{partitions}/"
    script(programs / "squeue", f"echo \"${{4#--format=}}\" | sed '{fields}'")
    assert slurm.status("7", "name", programs) == (phase, "", reason)


def test_a_users_sbatch_settings_cannot_hide_a_job(monkeypatch: pytest.MonkeyPatch) -> None:
    kept = {"SBATCH_CLUSTERS": "fx", "SBATCH_ACCOUNT": "lab", "SBATCH_WAIT_ALL_NODES": "1"}
    monkeypatch.setattr(os, "environ", {**kept, "SBATCH_WAIT": "1", "SBATCH_ARRAY_INX": "0-3"})
    batch.scheduler_named("slurm")
    assert os.environ == {**kept, "SLURM_CLUSTERS": "fx"}


@pytest.mark.parametrize(
    ("code", "cause"), [(3, "rejected"), (7, "preempted"), (8, "cancelled"), (18, "preempted"), (22, "node")]
)
def test_pjms_rarer_endings_have_their_cause(programs: Path, code: int, cause: str) -> None:
    script(programs / "pjstat", "")
    write(programs / "name.7.stats", f" PJM CODE : {code}\n")
    assert pjm.status("7", "name", programs) == ("ended", cause, f"PJM CODE {code}")


def test_the_job_number_is_found_among_warnings() -> None:
    assert slurm.submitted("sbatch: 12 hours are left\n4711;cluster") == "4711"
    assert slurm.submitted("sbatch: error: Batch job submission failed") is None


def test_pjstat_is_read_by_its_heading_and_another_job_of_that_number_is_not_ours() -> None:
    fugaku = (
        "JOB_ID JOB_NAME MD ST USER START_DATE\n 238 fxstack-sp NM QUE me (11/17 09:01)\n2380 x NM RUN me"
    )
    spelled = "JOB_ID JOB_NAME STATUS PROJECT\n238 fxstack-sp QUEUED gt00"
    assert [pjm.state_in(text, "238", "fxstack-spack-1") for text in (fugaku, spelled)] == ["QUE", "QUE"]
    assert pjm.state_in(fugaku, "2380", "fxstack-spack-1") == ""


@pytest.mark.parametrize("provider", ["wheel", "spack"])
@pytest.mark.parametrize(("family", "major"), [("el", "8"), ("el", "9"), ("debian", "12")])
def test_the_probe_asks_about_every_package_that_could_be_wanted(
    provider: str, family: str, major: str
) -> None:
    node = facts(pythons=[], compilers=[], mpis=[], os__family=family, os__major=major)
    context, asked = Play({"cn1": node}, provider=provider).on("cn1"), []
    choices = [wanted_packages.wanted(context, exists) for exists in (bool, asked.append)]
    named = {name for choice in choices for group in choice.values() for name in group}
    assert named | set(asked) <= set(wanted_packages.candidates(context.stack)[family])


def test_a_stopped_build_compiles_only_the_rest_in_another_folder(
    prefix: Prefix, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    monkeypatch.setenv("PATH", os.environ["PATH"])
    calls = tmp_path / "calls"
    gcc = script(tmp_path / "site gcc/gcc", f'echo "$@" >> {calls}; exec {tool("gcc")} "$@"')
    sources = {"a.c": "int a(void) { return 40; }", "b.c": "int a(void); int main() { return a() + 2; }"}

    def job(key: str, stop: bool) -> list[str]:
        write(calls)
        with object_cache.keeping(prefix, key, {"cc": str(gcc), "cxx": str(gcc)}, str(tmp_path)) as compiler:

            def make(work: Path) -> Path:
                for name, text in sources.items():
                    output(
                        compiler["cc"],
                        f"-I{work}",
                        "-o",
                        f"{name}.o",
                        "-c",
                        write(work / name, text),
                        cwd=work,
                    )
                    if stop:
                        raise SystemExit
                assert run(compiler["cc"], "-o", "c.o", "-c", write(work / "c.c", "?"), cwd=work).returncode
                output(compiler["cc"], "-o", "program", "a.c.o", "b.c.o", cwd=work)
                assert run(work / "program").returncode == 42
                return work / "program"

            builds.once(prefix, "horovod", key, str(tmp_path), make)
        return [line.rpartition("/")[2] for line in calls.read_text().splitlines() if " -c " in line]

    for key in ("one", "two"):
        with pytest.raises(SystemExit):
            job(key, stop=True)
        assert "a.c" in calls.read_text()  # another key shares nothing
    assert capsys.readouterr().out == "FXSTACK-PROGRESS Horovod: 1 files compiled\n" * 2
    assert job("two", stop=False) == ["b.c", "c.c"]
    assert [name for name in tree(prefix.root) if name.endswith(".o")] == []
