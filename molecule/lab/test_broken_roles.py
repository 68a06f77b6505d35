"""Each role is broken in a copy of the tree, and its scenario must notice: make test-broken."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
PRETEND, SKIP = "check_mode: true", "when: false"
# The role's tasks file, the task's step, and what it is told.
BREAKS = {
    "survey": ("main", "survey.plan", SKIP),
    "preflight": ("main", "preflight.report", "failed_when: false"),
    "proxy": ("main", "files.configure_proxy", PRETEND),
    "os_packages": ("main", "packages.survey", "vars: {fxstack_install_packages: false}"),
    "python": ("main", "python.build", SKIP),
    "mpi": ("main", "access.open_firewall", PRETEND),
    "venv": ("main", "venv.install", PRETEND),
    "samples": ("main", "training.install_data", PRETEND),
    "modulefile": ("main", "files.link_modulefile", PRETEND),
    "release": ("switch", "release.activate", PRETEND),
    "training": ("main", "training.record", SKIP),
    "acceptance": ("main", "acceptance.report", PRETEND),
    "bundle": ("main", "bundling.create", PRETEND),
    "mirror": ("main", "mirror.serve", PRETEND),
    "spack": ("main", "spack.build", PRETEND),
}


def test_every_role_has_a_break():
    assert set(BREAKS) == {role.name for role in (REPOSITORY / "roles").iterdir()}


@pytest.fixture
def tree(tmp_path):
    names = subprocess.check_output(["git", "ls-files"], cwd=REPOSITORY, text=True).splitlines()
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / name, follow_symlinks=False)
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)  # molecule finds its settings by it
    return tmp_path


@pytest.mark.parametrize("role", BREAKS)
def test_the_scenario_fails(role, tree):
    if role == "spack" and not os.environ.get("SPACK_ROOT"):
        pytest.skip("needs SPACK_ROOT")
    file, step, keyword = BREAKS[role]
    tasks = tree / f"roles/{role}/tasks/{file}.yml"
    line = f"    name: {step}\n"
    assert tasks.read_text().count(line) == 1
    tasks.write_text(tasks.read_text().replace(line, f"{line}  {keyword}\n"))
    environment = {"FXSTACK_LAB_ID": "99", **os.environ, "PYTEST_ADDOPTS": "--exitfirst", "NO_COLOR": "1"}
    environment.update(
        MOLECULE_GLOB="molecule/*/molecule.yml", MOLECULE_EPHEMERAL_DIRECTORY=f"{tree}/.lab/run"
    )

    def molecule(verb):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(["molecule", verb, "-s", role], cwd=tree, env=environment, text=True, **pipes)

    try:
        ready = molecule("create")  # a failure before the role runs would prove nothing
        assert ready.returncode == 0, ready.stdout[-3000:]
        done = molecule("converge")
        done = done if done.returncode else molecule("verify")
    finally:
        molecule("destroy")
    noticed = re.search(r"(FAILED|ERROR) tests/\S+|fatal: .*\n.*\n.*", done.stdout)
    assert done.returncode and noticed, done.stdout[-3000:]
    print(f"\n{role}: {' '.join(noticed.group().split())}")
