"""The wheel and the collection, built from this tree and used far from it."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest

from fxstack import cli
from fxstack._stacks import shipped
from tests.support import REPO, output, run, tool, write

PASSWORD = "inventories/mine/hosts.yml"


@pytest.fixture(scope="module")
def clone(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """As a site has it: with an inventory of its own, and what Spack leaves."""
    folder, tracked = tmp_path_factory.mktemp("clone"), run(tool("git"), "ls-files", cwd=REPO)
    if tracked.returncode:
        pytest.skip("needs a git clone")
    for name in tracked.stdout.splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPO / name, folder / name, follow_symlinks=False)
    for name in (PASSWORD, "stacks/site.yaml", "stacks/tf2.20/spack.lock", "stacks/tf2.20/.spack-env/view"):
        write(folder / name, "the site's own")
    return folder


@pytest.fixture(scope="module")
def wheel(clone: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """By way of the sdist, so that holds all too."""
    folder = tmp_path_factory.mktemp("wheel")
    output(tool("uv"), "build", "--no-build-isolation", "--python", sys.executable, "-o", folder, clone)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def collection(clone: Path, tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("collection")
    output(tool("ansible-galaxy"), "collection", "build", "--output-path", folder, clone, **elsewhere(folder))
    return next(folder.glob("*.tar.gz"))


def elsewhere(folder: Path, **variables: str) -> dict[str, object]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHON"))}
    return {"cwd": folder, "env": {**kept, "HOME": str(folder), "LC_ALL": "C.UTF-8", **variables}}


def controller(folder: Path) -> Path:
    """A venv with this one's ansible-core, but without its link to the clone."""
    output(sys.executable, "-m", "venv", "--without-pip", folder)
    write(next(folder.glob("lib/*/site-packages")) / "ansible.pth", sysconfig.get_path("purelib"))
    return folder / "bin/python"


def test_both_hold_the_same_and_nothing_of_the_sites(wheel: Path, collection: Path) -> None:
    with zipfile.ZipFile(wheel) as zipped, tarfile.open(collection) as tar:
        in_wheel = {name for name in zipped.namelist() if ".dist-info/" not in name}
        in_collection = {member.name for member in tar if member.isfile()}
    start = shipped.COLLECTION + "/"
    in_wheel = {name[len(start) :] if name.startswith(start) else f"src/{name}" for name in in_wheel}
    examples = {f"inventories/{name}/hosts.yml" for name in shipped.EXAMPLES}
    assert in_wheel - in_collection == {"galaxy.yml", *examples}
    assert in_collection - in_wheel == {"FILES.json", "MANIFEST.json"}
    assert not {PASSWORD, "stacks/site.yaml", "stacks/tf2.20/spack.lock"} & in_wheel
    assert {
        "roles/venv/tasks/main.yml",
        "stacks/tf2.2/stack.yml",
        "src/fxstack/_stacks/datasets.yml",
    } <= in_wheel


def test_the_wheel_writes_a_site_that_ansible_runs_from(wheel: Path, tmp_path: Path) -> None:
    python = controller(tmp_path / "venv")
    output(tool("uv"), "pip", "install", "--no-deps", "--no-cache", "--python", python, wheel)
    output(python.with_name("fxstack"), "init", "my site", **elsewhere(tmp_path))
    play = [python, "-m", "ansible", "playbook"]
    assert "fxstack.hpc.training" in output(
        *play, "--list-tasks", "site.yml", **elsewhere(tmp_path / "my site")
    )
    options = ["-e", f"fxstack_prefix={tmp_path}/prefix", "-v"]
    from_wheel = output(*play, "fxstack.hpc.status", *options, **elsewhere(tmp_path / "my site"))
    assert "No release is active" in from_wheel
    assert f"{tmp_path}/venv/" in from_wheel  # the stack's folder


def test_the_collection_alone_serves_a_users_playbook(collection: Path, tmp_path: Path) -> None:
    python, options = controller(tmp_path / "venv"), elsewhere(tmp_path)
    output(tool("ansible-galaxy"), "collection", "install", "--offline", collection, **options)
    write(tmp_path / "mine.yml", "- {hosts: localhost, gather_facts: false, roles: [fxstack.hpc.survey]}")
    assert run(python, "-c", "import fxstack", **options).returncode == 1
    shown = output(python, "-m", "ansible", "playbook", "-v", "mine.yml", **options)
    assert f"{tmp_path}/.ansible/collections/{shipped.COLLECTION}/stacks/tf2.20" in shown


@pytest.mark.parametrize("example", shipped.EXAMPLES)
def test_init_starts_from_each_example_and_replaces_nothing(
    example: str, tmp_path: Path, capsys: pytest.CaptureFixture[str]
) -> None:
    assert cli.main(["init", str(tmp_path), f"--inventory={example}"]) == 0
    assert (tmp_path / "hosts.yml").read_text().startswith(shipped.example(example).read_text())
    assert f"collections_path = {REPO}/collections\n" in (tmp_path / "ansible.cfg").read_text()
    write(tmp_path / "hosts.yml", "edited")
    assert cli.main(["init", str(tmp_path)]) == 2
    assert (tmp_path / "hosts.yml").read_text() == "edited"
    assert "hosts.yml and site.yml already" in capsys.readouterr().err


def test_help_and_a_dry_run_import_nothing_heavy() -> None:
    code = (
        "import contextlib, sys; from fxstack import cli\n"
        "with contextlib.suppress(SystemExit): cli.main(sys.argv[1:])\n"
        "print(sorted({'ansible', 'numpy', 'PIL', 'ssl', 'tensorflow', 'yaml'} & set(sys.modules)))"
    )
    for words in (["--help"], ["run", "--submit=slurm", "--prefix=/opt/fxstack", "--dry-run", "true"]):
        assert output(sys.executable, "-c", code, *words).endswith("[]")
