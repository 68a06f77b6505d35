"""`fxstack venv` with real pip, on releases that hold small wheels in place of TensorFlow and NumPy."""

from __future__ import annotations

from pathlib import Path

import pytest

from fxstack._core import code
from fxstack._core.files import read_record
from fxstack._core.process import Log
from fxstack._node.release import install
from fxstack._node.spack import spack_release
from tests.runtime.launch.test_jobs import TWO, User, installed, user  # noqa: F401
from tests.support import output, run, wheel, write

# ruff: noqa: F811
SHOW = "import sys, mine, numpy; print(sys.prefix, mine.__file__, numpy.__file__, sep='\\n')"


@pytest.fixture(scope="module")
def releases(installed: User) -> dict[str, Path]:
    wheels, found = installed.top / "wheels", {}
    for name, version, *needs in (
        *(("numpy", version) for version in ("1.0", "2.0")),
        *(("protobuf", version) for version in ("1.0", "9.0")),
        ("tensorflow", "1.0", "protobuf<2"),
        ("tensorflow_cpu", "1.0"),
        ("mine", "1.0", "numpy<2", "tensorflow"),
        ("greedy", "1.0", "numpy>=2"),
    ):
        wheel(wheels, name, version, requires=tuple(needs))
    for name, numpy in (("old", "1.0"), ("new", "2.0")):
        found[name] = path = installed.release.with_name(name)
        output(installed.python, "-m", "venv", path)
        pip = [path / "bin/python", "-m", "pip", "--isolated", "install", "--no-index", "-f", wheels]
        output(*pip, "tensorflow", f"numpy=={numpy}")
        install.complete(path, installed.manifest, code.of_release(), Log(installed.top / "log", "install"))
    holds = installed.prefix / ".fxstack/holds"
    holds.mkdir(parents=True)
    holds.chmod(0o1777)
    return found


def shell(user: User, text: str, release: Path):
    variables = {"R": str(release), "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(user.top / "wheels")}
    return run("bash", "-ec", text, **user.options(SHOW=SHOW, V=str(user.temporary / "my venv"), **variables))


def made(user: User, release: Path) -> Path:
    done = shell(user, '"$R/bin/fxstack" venv "$V"; . "$V/bin/activate"; pip install mine', release)
    assert done.returncode == 0, done.stderr
    return user.temporary / "my venv"


def test_pip_adds_to_the_release_and_replaces_nothing_of_tensorflows(user: User, releases) -> None:
    venv = made(user, releases["old"])
    assert str(venv) in [str(link.readlink()) for link in user.prefix.glob(".fxstack/holds/old@*")]
    for request in ("greedy", "numpy==2.0", "protobuf==9.0", "tensorflow-cpu"):
        assert shell(user, f'"$V/bin/pip" install {request}', releases["old"]).returncode, request
    assert shell(user, '"$V/bin/pip" install -U numpy protobuf', releases["old"]).returncode == 0
    assert [path.name for path in venv.glob("lib/*/site-packages/*.dist-info")] == ["mine-1.0.dist-info"]


def test_a_job_takes_the_active_venv_and_stages_it_anew_when_it_changes(user: User, releases) -> None:
    venv = made(user, releases["old"])
    job = f'. "$V/bin/activate"; PATH="$R/bin:$PATH"; fxstack run {" ".join(TWO)} %s -- python -c "$SHOW"'
    assert shell(user, job % "", releases["old"]).stdout.splitlines().count(str(venv)) == 2
    copies = set()
    for _ in range(2):
        done = shell(user, job % '--stage-dir="$TMPDIR"', releases["old"])
        lines = done.stdout.splitlines()
        assert [line.startswith(f"{user.temporary}/fxstack-stage-") for line in lines] == [True] * 6, done
        copies.add(min(lines, key=len))
        write(next(venv.glob("lib/*/site-packages")) / "more.py", "")
    assert (len(copies), len(list(user.home.glob(".cache/fxstack/stage/*.tar")))) == (2, 2)


def test_a_venv_on_another_release_runs_where_it_is(user: User, releases) -> None:
    venv = made(user, releases["old"])
    done = shell(
        user, '"$R/bin/fxstack" run --stage-dir="$TMPDIR" -- "$V/bin/python" -c "$SHOW"', releases["new"]
    )
    assert (done.stdout.splitlines()[0], "is not staged, since it is on old" in done.stderr) == (
        str(venv),
        True,
    )


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_upgrade_says_what_no_longer_fits(user: User, releases, by_hand: bool) -> None:
    if by_hand:
        recipe = """"$R/bin/python" -m venv --without-pip "$V"; P=$(cd "$R"; echo lib/*/site-packages)
            echo "import site; site.addsitedir('$R/$P')" >"$V/$P/release.pth"
            "$V/bin/python" -m pip install mine"""
        assert shell(user, recipe, releases["old"]).returncode == 0
    else:
        made(user, releases["old"])
    done = shell(user, '"$R/bin/fxstack" venv --upgrade "$V"', releases["new"])
    assert (done.returncode, "mine 1.0 has requirement numpy<2" in done.stdout) == (1, True), done
    assert f"{releases['new']}/lib" in shell(user, '"$V/bin/python" -c "$SHOW"', releases["new"]).stdout
    assert shell(user, '"$V/bin/pip" install greedy', releases["new"]).returncode == 0


def test_an_active_venv_moves_to_the_prefixs_newer_release(user: User, releases) -> None:
    made(user, releases["old"])
    current = user.release.parents[1] / "current"
    try:
        output("ln", "-sfn", "releases/new", current)
        assert "is on new." in shell(user, '. "$V/bin/activate"; fxstack venv --upgrade "$V"', current).stdout
    finally:
        output("ln", "-sfn", "releases/bare", current)


def test_a_folder_with_other_content_is_left_alone(user: User, releases) -> None:
    thesis = write(user.temporary / "my venv/thesis.tex", "text")
    for option in ("", "--upgrade", "--kernel"):
        assert shell(user, f'"$R/bin/fxstack" venv {option} "$V"', releases["old"]).returncode == 2
    assert list(thesis.parent.iterdir()) == [thesis]


def test_a_release_by_spack_is_staged_with_its_packages(user: User, releases) -> None:
    package, path = user.top / "store/numpy-abc", user.release.with_name("by-spack")
    site_packages = next(releases["old"].glob("lib/*/site-packages"))
    write(package / site_packages.relative_to(releases["old"]) / "numpy.py", "")
    manifest = {**user.manifest, "python": {"path": user.python}, "spack": {"prefixes": [str(package)]}}
    manifest["kernels"] = {"tensorflow": f"{package}/tensorflow"}
    spack_release.assemble(path, manifest, code.of_release(), Log(user.top / "log", "install"))
    job = '"$R/bin/fxstack" run --stage-dir="$TMPDIR" -- python -c "import numpy; print(numpy.__file__)"'
    assert shell(user, job, path).stdout.startswith(f"{user.temporary}/fxstack-stage-")
    (copy,) = user.temporary.glob("fxstack-stage-*/*/*/releases/by-spack/manifest.json")
    assert read_record(copy)["kernels"]["tensorflow"] == f"{copy.parents[3]}/spack/numpy-abc/tensorflow"
