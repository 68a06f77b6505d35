"""A release's activate scripts, in real shells."""

from __future__ import annotations

from pathlib import Path

import pytest

from fxstack._core.files import Json
from fxstack._node.release import activation_files
from tests.support import output, script, tool, write
from tests.support.nodes import FUJITSU_MPI, OPEN_MPI

PATH = "/usr/bin:/bin"
SHOW = 'printf "%s\\n" "${FXSTACK_RELEASE-unset}" "$PATH" "${LD_LIBRARY_PATH-unset}"'


@pytest.fixture(params=["sh", "bash"])
def shell(request: pytest.FixtureRequest) -> list[str]:
    return [tool(request.param), "-euc"]


def release(path: Path, mpi: Json | None = None) -> Path:
    for name, text in activation_files.for_release(path, mpi).items():
        write(path / name, text)
    return path


@pytest.mark.parametrize("name", ["plain", "a b", "it's", 'say "hi"', "$HOME `id` \\ * !"])
def test_activate_exports_the_release_and_its_mpi(shell: list[str], tmp_path: Path, name: str) -> None:
    path, mpi = release(tmp_path / name, FUJITSU_MPI), FUJITSU_MPI["root"]
    shown = output(*shell, f""". "$0/bin/activate"; sh -c '{SHOW}'""", path, env={"PATH": PATH})
    assert shown.splitlines() == [str(path), f"{path}/bin:{mpi}/bin:{PATH}", f"{mpi}/lib64"]


@pytest.mark.parametrize("libraries", [None, "", "/my libs:/$other"])
def test_deactivate_restores_the_shell(shell: list[str], tmp_path: Path, libraries: str | None) -> None:
    environment = {"PATH": PATH, **({} if libraries is None else {"LD_LIBRARY_PATH": libraries})}
    code = f'. "$0/bin/activate"; . "$0/bin/activate"; deactivate; {SHOW}; command -v deactivate || echo gone'
    shown = output(*shell, code, release(tmp_path / "a b", OPEN_MPI), env=environment)
    assert shown.splitlines() == ["unset", PATH, "unset" if libraries is None else libraries, "gone"]


def test_a_second_release_replaces_the_first(shell: list[str], tmp_path: Path) -> None:
    first, second = release(tmp_path / "a", OPEN_MPI), release(tmp_path / "b")
    shown = output(
        *shell, f'. "$0/bin/activate"; . "$1/bin/activate"; {SHOW}', first, second, env={"PATH": PATH}
    )
    assert shown.splitlines() == [str(second), f"{second}/bin:{PATH}", "unset"]


def test_a_program_named_deactivate_is_not_run(shell: list[str], tmp_path: Path) -> None:
    # Some Python version managers put one on PATH that only complains.
    shims = script(tmp_path / "shims/deactivate", "echo deactivate must be sourced; exit 1").parent
    code = '. "$0/bin/activate"; echo active'
    assert output(*shell, code, release(tmp_path / "a"), env={"PATH": f"{shims}:{PATH}"}) == "active"


def test_an_mpi_in_usr_adds_no_search_path() -> None:
    mpi = {**OPEN_MPI, "root": "/usr"}
    assert activation_files.search_paths(Path("/release"), mpi) == [("PATH", "/release/bin")]
