"""`spack -e stacks/tf2.20 install` for real, as a login-node user types it, with no Ansible."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from fxstack._core.artifacts import Store
from fxstack._fetch.download import Downloader
from fxstack._stacks import dataset_catalog, datasets
from tests.spack.harness import Spack

pytestmark = pytest.mark.builds
ENVIRONMENT = ("-e", "stacks/tf2.20")


@pytest.fixture(scope="module")
def installed(spack):
    """In a folder that another user can enter, since jobs do not run as root."""
    if not shutil.which("mpicc"):
        pytest.skip("needs Open MPI")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        kept = os.environ.get("FXSTACK_SPACK_TEST_STORE")
        own = Spack(Path(folder), Path(kept) if kept else None)
        subprocess.run([own.clone / "stacks/configure", "gcc"], check=True)
        own(*ENVIRONMENT, "install")
        yield own


def as_a_user(spack, script, environment="stacks/tf2.20"):
    """Runs in the activated environment."""
    activation = spack("env", "activate", "--sh", environment)
    user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    variables = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}
    done = subprocess.run(
        ["bash", "-c", activation + script], cwd="/", env=variables, capture_output=True, text=True, **user
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_two_ranks_train(installed):
    data, cache = installed.folder / "data", Store(installed.folder / "cache")
    dataset = dataset_catalog.declared()["fashion-mnist"]
    datasets.gather(dataset, cache, Downloader(), "")
    data.mkdir()
    for artifact in dataset.files:
        shutil.copyfile(cache.path(artifact), data / artifact.file)
    output = as_a_user(
        installed, f"fxstack run --ranks-per-node 2 -- fxstack sample fashion-mnist --data {data} --json"
    )
    result = json.loads(output.splitlines()[-1])
    assert (result["ranks"], result["backend"]) == (2, "mpi")
    assert result["test_accuracy"] >= 0.85


def test_the_view_is_the_environments_own(installed):
    assert (
        as_a_user(installed, "type -p fxstack")
        == f"{installed.clone}/stacks/tf2.20/.spack-env/view/bin/fxstack\n"
    )
    assert not (installed.clone / "stacks/$env").exists()


def sites_own(spack, name, *specs):
    """A site's environment, with Spack's default view."""
    manifest = {"spack": {"specs": ["fxstack", *specs], "include": [f"{spack.clone}/stacks/site.yaml"]}}
    (spack.folder / name).mkdir()
    (spack.folder / name / "spack.yaml").write_text(json.dumps(manifest))
    return spack.folder / name


def test_an_environments_own_package_replaces_the_locked_one_whole_and_ranks_see_it(installed):
    environment = sites_own(installed, "mixed", "py-packaging@=24.2", "py-tomli-w")
    installed("-e", environment, "install")
    in_view = list(environment.glob(".spack-env/view/lib/*/site-packages/packaging*/**/*.py"))
    assert {file.resolve().relative_to(installed.store).parts[1][:17] for file in in_view} == {
        "py-packaging-24.2"
    }
    code = (
        "import horovod.tensorflow, packaging, tomli_w, importlib.metadata as m;"
        "print('found', packaging.__version__, m.version('packaging'))"
    )
    for command, ranks in (("fxstack run --ranks-per-node 2 -- python", 2), ("python", 1)):
        assert as_a_user(installed, f'{command} -c "{code}"', environment).count("found 24.2 24.2") == ranks


def test_a_version_that_the_release_cannot_use_is_a_conflict_that_says_why(installed):
    environment = sites_own(installed, "clash", "py-typing-extensions@:3.10")
    said = installed.refusal("-e", environment, "install")
    assert "This environment's Python packages conflict with fxstack" in said
    assert re.search(r"has requirement typing.extensions\S+, but you have typing.extensions 3\.", said)


def test_spack_load_puts_no_package_before_the_standard_library(installed):
    loaded = installed(*ENVIRONMENT, "load", "--sh", "fxstack")
    paths = subprocess.check_output(["bash", "-c", loaded + 'echo "$PYTHONPATH"; type -p python'], text=True)
    assert "fx-wheels" not in paths
    assert "/fxstack-0" in paths.splitlines()[1]


def test_the_stand_alone_tests_pass(installed):
    names = ["fxstack", "fx-horovod", "fx-tensorflow-wheel", "fx-wheels", "fx-build-wheels", "fx-venv"]
    report = installed(*ENVIRONMENT, "test", "run", *names)
    assert f"{len(names)} passed of {len(names)} spec" in report


def test_horovod_is_linked_for_64_kib_pages_and_points_at_no_stage(installed):
    prefix = Path(installed(*ENVIRONMENT, "location", "--install-dir", "fx-horovod").strip())
    (library,) = prefix.glob("lib/*/site-packages/horovod/tensorflow/mpi_lib*.so")
    headers = subprocess.check_output(["readelf", "--wide", "--segments", "--dynamic", library], text=True)
    assert {line.split()[-1] for line in headers.splitlines() if " LOAD " in line} == {"0x10000"}
    assert str(installed.folder / "stage") not in headers


def test_a_mirror_captures_each_locked_file(installed):
    mirror = installed.folder / "mirror"
    installed(*ENVIRONMENT, "mirror", "create", "--all", "--directory", mirror)
    lock = json.loads((installed.clone / f"stacks/tf2.20/lock.{os.uname().machine}.json").read_text())
    captured = {file.name[:64] for file in mirror.glob("_source-cache/archive/*/*")}
    assert [entry["name"] for entry in lock["packages"] if entry["sha256"] not in captured] == ["uv"]
