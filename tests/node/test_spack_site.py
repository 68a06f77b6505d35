"""From a machine to Spack's configuration: stacks/configure, and what the recipes ask of a host."""

from __future__ import annotations

import json
import shlex
import sys
from pathlib import Path

import pytest

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._node.build import build_report
from fxstack._node.facts.node_facts import lacks_locks
from fxstack._node.spack import spack_site
from spack_repo.fxstack.logic import edits, readiness, stacks, toolchain
from tests.support import GIB, REPO, run, script, tool, write
from tests.support.nodes import FUJITSU_MPI, GCC_12, PYTHON_311

MOUNTS = """/dev/sda / xfs rw 0 0
fs /fefs lustre rw,flock 0 0
fs /local-locks lustre rw,localflock 0 0
fs /home nfs rw,nolock 0 0
tmpfs /small tmpfs rw,noexec 0 0
"""


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    for name in ("fcc", "FCC", "frt"):
        script(tmp_path / "tcsds/bin" / name, "echo 'fcc (FCC) 4.0.0a 20190314'")
    write(tmp_path / "tcsds/lib64/libfjlapackexsve.so")
    return tmp_path / "tcsds"


def test_the_compilers_folder_gives_fcc_ssl2_and_mpi(folder: Path) -> None:
    found = spack_site.fujitsu_compiler("fugaku", f"{folder}/")
    compilers, mpi = [{**GCC_12, "fortran": ""}], {**FUJITSU_MPI, "root": str(folder)}
    packages = spack_site.configuration("a64fx", compilers, [PYTHON_311], mpi, None, found, "lang/tcsds", "")
    (fcc,) = packages["fj"]["externals"]
    assert (fcc["spec"], fcc["modules"]) == ("fj@4.0.0a", ["lang/tcsds"])
    assert fcc["extra_attributes"]["compilers"]["cxx"] == f"{folder}/bin/FCC"
    assert [packages[name]["externals"][0]["prefix"] for name in ("fujitsu-ssl2", "fujitsu-mpi")] == [
        str(folder)
    ] * 2
    assert packages["gcc"]["externals"][0]["prefix"] == "/opt/rh/gcc-toolset-12/root/usr"
    assert [name for name in packages if packages[name].get("buildable")] == ["python", "fx-python"]


@pytest.mark.parametrize(
    ("deleted", "words"),
    [("bin/frt", "has no bin/frt"), ("lib64/libfjlapackexsve.so", "lacks SSL2")],
)
def test_an_incomplete_folder_is_named(folder: Path, deleted: str, words: str) -> None:
    (folder / deleted).unlink()
    with pytest.raises(BadInputError, match=words):
        spack_site.fujitsu_compiler("fx1000", str(folder))


def test_another_program_named_fcc_is_refused(folder: Path) -> None:
    script(folder / "bin/fcc", "echo 'gcc (GCC) 8.5.0'")
    with pytest.raises(BadInputError, match="does not run here as the Fujitsu compiler"):
        spack_site.fujitsu_compiler("fx700", str(folder))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("FX700", "needs the Fujitsu compiler's folder"),
        ("fx1000 --compiler-dir /nowhere", "/nowhere does not exist. Name the folder that holds bin/fcc"),
        ("gcc --compiler-dir /opt", "Choose fx700, fx1000 or fugaku"),
        ("gcc --gxx /nowhere/g++", "no GCC with C++ at /nowhere/g++"),
        ("gcc --mpi-root /nowhere", "Correct --mpi-root"),
        ("gcc --python /bin/false", "Correct --python"),
    ],
)
def test_configure_refuses_and_keeps_the_old_file(tmp_path: Path, arguments: str, words: str) -> None:
    tool("g++")
    file = write(tmp_path / "site.yaml", "old")
    done = run(sys.executable, REPO / "stacks/configure", *arguments.split(), "--output", file)
    assert (done.returncode, file.read_text()) == (2, "old")
    assert words in done.stderr


def test_configure_runs_on_el8s_python(tmp_path: Path) -> None:
    tool("g++")
    if run(tool("python3.6"), "--version").returncode:
        pytest.skip("needs python3.6; the one on PATH is a shim that does not run")
    file = tmp_path / "site.yaml"
    done = run(tool("python3.6"), REPO / "stacks/configure", "gcc", "--variants=+wheel", "--output", file)
    assert done.returncode == 0, done.stderr
    assert json.loads(file.read_text())["packages"]["fxstack"] == {"require": ["+wheel"]}


@pytest.mark.parametrize(
    ("version", "fine"),
    [("1.1.0", True), ("1.1.3", True), ("1.2.0.dev0", True), ("1.10.0", True)]
    + [(version, False) for version in ("0.23.1", "1.0.2", "1.1.0.dev0", "2.0.0")],
)
def test_spack_is_taken_from_1_1_on(version: str, fine: bool) -> None:
    assert (readiness.host_problems(version, "/var/tmp", MOUNTS) == []) == fine


def test_the_pinned_archive_is_of_the_supported_release() -> None:
    pinned = json.loads((REPO / "spack_repo/spack.json").read_text())["archives"]["spack"]
    assert not spack_site.version_problem(pinned["version"])
    assert pinned["version"] in pinned["url"]


def test_a_noexec_stage_and_a_store_without_locks_are_named() -> None:
    assert "/small/stage is mounted noexec" in readiness.host_problems("1.1.0", "/small/stage", MOUNTS)[0]
    assert [lacks_locks(path, MOUNTS) for path in ("/opt", "/fefs/a", "/local-locks", "/home/u")] == [
        False,
        False,
        True,
        True,
    ]
    assert "without locks" in readiness.lock_problem(Path("/home/u/store"), MOUNTS)


def test_the_command_to_submit_keeps_its_words() -> None:
    typed = ["spack", "-e", "it's here", "install"]
    for scheduler, start, place in (("sbatch", "sbatch", -1), ("pjsub", "echo", 1)):
        words = shlex.split(readiness.wrong_architecture("a64fx", "x86_64", typed, scheduler).splitlines()[1])
        assert words[0] == start
        assert shlex.split(words[place].replace("--wrap=", "")) == typed


def test_clang_mode_comes_first_whatever_ssl2_has_set() -> None:
    variables = toolchain.fcc_environment(["-Kopenmp"], {"fcc_ENV": "-idirafter /i -Nclang"})
    assert variables == {
        "fcc_ENV": "-Nclang -Knolargepage -Kopenmp -idirafter /i",
        "FCC_ENV": "-Nclang -Knolargepage -Kopenmp",
    }


@pytest.mark.parametrize(
    ("cgroup", "limit"),
    [
        ("0::/slurm/job/step", "slurm/job/memory.max"),
        ("4:memory:/job\n3:cpu:/x", "memory/job/memory.limit_in_bytes"),
    ],
)
def test_jobs_follow_a_batch_jobs_memory(tmp_path: Path, cgroup: str, limit: str) -> None:
    write(tmp_path / "proc/meminfo", f"MemAvailable: {28 * GIB // 1024} kB")
    write(tmp_path / "proc/self/cgroup", cgroup)
    write(tmp_path / "sys/fs/cgroup/memory.max", "max")
    assert toolchain.jobs_for_memory(48, 4, toolchain.available_memory(tmp_path)) == 7
    write(tmp_path / "sys/fs/cgroup" / limit, str(9 * GIB))
    assert toolchain.jobs_for_memory(48, 4, toolchain.available_memory(tmp_path)) == 2


def test_a_build_takes_a_local_disk_then_fefs_then_memory_and_never_noexec() -> None:
    mounts, folders = f"{MOUNTS}tmpfs /worktmp tmpfs rw 0 0\n", ["/small", "/worktmp", "/fefs/a", "/var/tmp"]
    chosen = [toolchain.build_folder(folders[:count], mounts) for count in (4, 3, 2)]
    assert chosen == ["/var/tmp", "/fefs/a", "/worktmp"]
    with pytest.raises(FxstackError, match="/small are all mounted noexec"):
        toolchain.build_folder(["/small"], mounts)


@pytest.mark.parametrize(
    ("variants", "wheel"),
    [
        ("+wheel", True),
        ("~mpi+wheel", True),
        ("wheel=True", True),
        ("+mpi~wheel", False),
        ("wheel=false", False),
    ],
)
def test_a_named_wheel_variant_wins_over_the_stacks_default(variants: str, wheel: bool) -> None:
    assert [spack_site.takes_wheel(variants, default) for default in (True, False)] == [wheel] * 2
    assert [spack_site.takes_wheel("~mpi", default) for default in (True, False)] == [True, False]


def test_a_report_has_the_first_errors_and_no_private_path_or_login() -> None:
    log = "".join(f"/home/me/stage/a.c:{n}: error: no {n}\nnoise\n" * 2 for n in range(50))
    log = f"gcc -Werror=format a.c\nERROR: no http://me:secret@proxy/\n{log}"
    report = build_report.compose({"package": "a@1"}, log, {"/home/me": "~", "/home/me/stage": "STAGE"})
    errors = [f"STAGE/a.c:{n}: error: no {n}" for n in range(7)]
    assert report.splitlines()[1:-1] == ["package: a@1", "ERROR: no http://proxy/", *errors]
    assert build_report.find(f"before\n{report}\nafter\n{report}") == report


def test_an_edit_that_matches_nothing_fails(tmp_path: Path) -> None:
    file = write(tmp_path / "BUILD", b"\xff\r\npath = X\n")
    assert edits.substitute(file, r"X$", r"\1") == 1
    assert file.read_bytes() == b"\xff\r\npath = \\1\n"
    with pytest.raises(FxstackError, match="Nothing in"):
        edits.substitute(file, "X", "")
    tool("patch")
    for text in ("--- a/BUILD\n+++ b/BUILD\n@@ -1 +1 @@\n-other\n+new\n", ""):
        with pytest.raises(FxstackError, match="does not apply"):
            edits.apply_patch(tmp_path, write(tmp_path / "x.patch", text))


def test_the_recipes_read_the_shipped_stacks() -> None:
    assert {stack.name: stack.tensorflow for stack in stacks.every()} == {
        "tf2.2": (2, 2),
        "tf2.20": (2, 20),
        "tf2.22": (2, 22),
    }
    assert stacks.named("tf2.20").settings["python"]["version"] == "3.11"
