"""`spack -e stacks/tf2.20 install` for real, as a login-node user types it, with no Ansible."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import Spack

from fxstack import _datasets
from fxstack._artifacts import Store
from fxstack._download import Downloader

pytestmark = pytest.mark.builds
ENVIRONMENT = ("-e", "stacks/tf2.20")


@pytest.fixture(scope="module")
def installed(spack):
    """In a folder that another user can enter, since jobs do not run as root."""
    if not shutil.which("mpicc"):
        pytest.skip("needs Open MPI")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        own = Spack(Path(folder))
        subprocess.run(
            [sys.executable, own.clone / "stacks/configure", "gcc", "--variants=+wheel"], check=True
        )
        own(*ENVIRONMENT, "install")
        yield own


def as_a_user(spack, script):
    """Runs in the activated environment."""
    activation = spack("env", "activate", "--sh", "stacks/tf2.20")
    user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    environment = {"PATH": "/usr/bin:/bin", "HOME": "/nonexistent"}
    done = subprocess.run(
        ["bash", "-c", activation + script], cwd="/", env=environment, capture_output=True, text=True, **user
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_two_ranks_train(installed):
    data, cache = installed.folder / "data", Store(installed.folder / "cache")
    dataset = _datasets.declared()["fashion-mnist"]
    _datasets.gather(dataset, cache, Downloader(), "")
    data.mkdir()
    for artifact in dataset.files:
        shutil.copyfile(cache.path(artifact), data / artifact.file)
    output = as_a_user(
        installed, f"fxstack run --ranks-per-node 2 -- fxstack sample fashion-mnist --data {data} --json"
    )
    result = json.loads(output.splitlines()[-1])
    assert (result["ranks"], result["backend"]) == (2, "mpi")
    assert result["test_accuracy"] >= 0.85


def test_spack_load_puts_no_package_before_the_standard_library(installed):
    loaded = installed(*ENVIRONMENT, "load", "--sh", "fxstack")
    paths = subprocess.check_output(["bash", "-c", loaded + 'echo "$PYTHONPATH"; type -p python'], text=True)
    assert "fx-wheels" not in paths
    assert "/fxstack-0" in paths.splitlines()[1]


def test_the_stand_alone_tests_pass(installed):
    names = ["fxstack", "fx-horovod", "fx-tensorflow-wheel", "fx-wheels", "fx-build-wheels"]
    report = installed(*ENVIRONMENT, "test", "run", *names)
    assert f"{len(names)} passed of {len(names)} spec" in report


def test_horovod_is_linked_for_64_kib_pages_and_points_at_no_stage(installed):
    (library,) = installed.store.glob("*/fx-horovod-*/lib/*/site-packages/horovod/tensorflow/mpi_lib*.so")
    headers = subprocess.check_output(["readelf", "--wide", "--segments", "--dynamic", library], text=True)
    assert {line.split()[-1] for line in headers.splitlines() if " LOAD " in line} == {"0x10000"}
    assert str(installed.folder / "stage") not in headers


def test_a_mirror_captures_each_locked_file(installed):
    mirror = installed.folder / "mirror"
    installed(*ENVIRONMENT, "mirror", "create", "--all", "--directory", mirror)
    lock = json.loads((installed.clone / f"stacks/tf2.20/lock.{os.uname().machine}.json").read_text())
    captured = {file.name[:64] for file in mirror.glob("_source-cache/archive/*/*")}
    assert [entry["name"] for entry in lock["packages"] if entry["sha256"] not in captured] == ["uv"]
