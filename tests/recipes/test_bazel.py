"""The options, scripts and edits of the recipes that bazel builds."""

from __future__ import annotations

import os
from pathlib import Path

import pytest

from fxstack._core.errors import FxstackError
from fxstack._node.bazel import launch, serving, workspaces
from spack_repo.fxstack.logic import bazel_build, tensorflow, toolchain
from tests.support import output, run, script, write

AWKWARD = "it's $HOME `id`"


@pytest.fixture
def tools(tmp_path: Path) -> Path:
    shower = script(tmp_path / "a compiler", 'printf "%s\\n" "$fcc_ENV$PYTHONPATH" "$@"')
    variables = {"fcc_ENV": AWKWARD, "SPACK_RPATH_DIRS": "/a:/b", "SPACK_COMPILER_EXTRA_RPATHS": "/b"}
    compiler = bazel_build.compiler_script(str(shower), True, variables)
    launch.write_tools(tmp_path / "bin", compiler, launch.python_script(str(shower), AWKWARD))
    return tmp_path / "bin"


def test_the_compiler_script_adds_link_options_only_to_links(tools: Path) -> None:
    def words(*arguments: str) -> list[str]:
        return output(tools / "cc", *arguments, env={}).splitlines()

    assert words("-c", "-fstack-protector", "-DA=b c", "a.c") == [AWKWARD, "-c", "-DA=b c", "a.c"]
    assert words("-v") == [AWKWARD, "-v"]
    linking = [toolchain.PAGE_SIZE_FLAG, "-L/a", "-Wl,-rpath,/a", "-L/b", "-Wl,-rpath,/b"]
    assert words("@params") == [AWKWARD, "@params", *linking]
    assert run(tools / "cc", "-fuse-ld=gold", "a.c").returncode == 1


def test_the_python_script_keeps_bazels_path_first(tools: Path) -> None:
    assert output(tools / "python", env={}) == AWKWARD
    assert output(tools / "python3", env={"PYTHONPATH": "/runfiles"}) == f"/runfiles:{AWKWARD}"


def test_a_toolset_comes_before_the_systems_programs() -> None:
    path = launch.environment(Path("/t"), ["/usr/bin", "/opt/gcc/bin"], Path("/o"), {"PATH": "/job"})["PATH"]
    assert path == "/t:/opt/gcc/bin:/usr/local/bin:/usr/bin:/bin"


def test_only_a_bazel_that_can_is_forbidden_to_download() -> None:
    commands = [" ".join(serving.serve([], Path("/source"), major)) for major in (2, 7)]
    assert ["disable_download" in command for command in commands] == [False, True]


def test_a_specs_flags_reach_bazel() -> None:
    flags = {"cxxflags": ["-g"], "ldflags": ["-s"], "fflags": ["-x"]}
    assert bazel_build.user_options(flags) == ["--cxxopt=-g", "--linkopt=-s"]


def test_output_avoids_a_network_stage_and_clears_what_a_killed_job_left(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    mounts = f"disk / ext4 rw 0 0\nmds:/fs {tmp_path}/stage lustre rw 0 0\n"
    choose = toolchain.build_folder
    monkeypatch.setattr(toolchain, "build_folder", lambda folders: choose(folders, mounts))
    left = write(tmp_path / f"local/bazel-{os.getuid()}-abc/root/old")
    kept = write(tmp_path / "kept/file")
    (left.parent / "link").symlink_to(kept.parent)
    left.parent.chmod(0o555)
    with bazel_build.output_folder(f"{tmp_path}/stage", "abc", {"TMPDIR": f"{tmp_path}/local"}) as folder:
        assert (folder, left.exists()) == (left.parents[1], False)
    assert (folder.exists(), kept.exists()) == (False, True)


@pytest.mark.parametrize("name", ["..", "../outside", "link/outside", "/outside"])
@pytest.mark.parametrize("key", ["files", "from"])
def test_a_list_reaches_nothing_outside_its_repository(tmp_path: Path, key: str, name: str) -> None:
    folder = write(tmp_path / serving.STAGED / "repositories/a/BUILD").parent
    (folder / "link").symlink_to(tmp_path)
    entry = {"name": "a", "files": {}, key: {name: ""} if key == "files" else name}
    with pytest.raises(FxstackError, match="is outside"):
        serving.serve([entry], tmp_path, 7)


def test_a_bazel_that_downloads_gets_the_proxy_and_nothing_else_of_the_users() -> None:
    reaching = {
        "https_proxy": "http://me:pw@proxy",
        "NO_PROXY": "a",
        "SSL_CERT_FILE": "/ca",
        "PIP_INDEX_URL": "i",
    }
    assert launch.network({**reaching, "TF_NEED_CUDA": "1", "PIP_USER": "1", "PJM_JOBID": "7"}) == reaching


def test_each_compiler_gets_the_jobs_that_an_a64fx_has_memory_for() -> None:
    jobs = {n: toolchain.jobs_for_memory(48, gib, 29 << 30) for n, gib in bazel_build.GIB_PER_JOB.items()}
    assert jobs == {"fj": 48, "gcc": 8, "llvm": 14}


@pytest.fixture
def libraries(tmp_path: Path) -> Path:
    for file in (
        "dnnl/include/oneapi/dnnl/dnnl.h",
        "dnnl/lib64/libdnnl.so",
        "blas/include/a.h",
        "blas/lib/lib.a",
    ):
        write(tmp_path / file)
    tensorflow.lay_out_libraries(tmp_path / "libraries", tmp_path / "dnnl", tmp_path / "blas")
    return tmp_path / "libraries"


def test_the_libraries_look_like_their_build_trees(libraries: Path) -> None:
    wanted = ["oneDNN/include/oneapi/dnnl/dnnl.h", "oneDNN/build/src/libdnnl.so", "oneDNN/LICENSE"]
    assert all(
        (libraries / name).is_file() for name in [*wanted, "batchedblas/a.h", "batched_blas_src/lib.a"]
    )


@pytest.mark.parametrize(
    ("workspace", "message"),
    [("# /INSTALL_PATH", "not Fujitsu's fork"), ("'/INSTALL_PATH/new'", "wants /INSTALL_PATH/new")],
)
def test_a_fork_that_does_not_fit_fails_the_build(
    tmp_path: Path, libraries: Path, workspace: str, message: str
) -> None:
    write(tmp_path / "WORKSPACE", workspace)
    with pytest.raises(FxstackError, match=message):
        tensorflow.fill_placeholders(tmp_path, libraries, tmp_path)


def test_a64fx_gets_onednn_and_sve_and_other_targets_spacks_tuning() -> None:
    a64fx = tensorflow.upstream_flags("a64fx", ["-mcpu=a64fx"], clang=False)
    a64fx += workspaces.build_of("tensorflow", "2.20.0", "aarch64", Path()).options
    assert {"--config=mkl_aarch64_threadpool", "--copt=-march=armv8.2-a+sve+fp16"} <= set(a64fx)
    assert "--copt=-mcpu=a64fx" not in a64fx
    x86 = tensorflow.upstream_flags("zen2", ["-march=znver2"], clang=True)
    x86 += workspaces.build_of("tensorflow", "2.20.0", "x86_64", Path()).options
    assert {"--copt=-march=znver2", "--copt=-Wno-gnu-offsetof-extensions"} <= set(x86)
    assert "aarch64" not in " ".join(x86)


def test_a_python_that_tensorflow_has_no_lock_for_is_named(tmp_path: Path) -> None:
    with pytest.raises(FxstackError, match="has no requirements_lock_3_14"):
        serving.use_staged_wheels(tmp_path, "3.14")


@pytest.mark.parametrize("name", ["https_proxy", "HTTP_PROXY"])
def test_bazel_is_not_given_a_proxy_that_it_would_reach_without_tls(name: str) -> None:
    with pytest.raises(FxstackError, match=f"{name}.*write http://") as caught:
        launch.network({name: "https://me:hunter2@proxy.invalid:3128"})
    assert "hunter2" not in str(caught.value)
