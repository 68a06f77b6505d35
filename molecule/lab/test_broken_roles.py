"""Each role is broken in a copy of the tree, and its scenario must notice: make test-broken."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
PRETEND = "check_mode: true"
# The role's tasks file, the start of a task's name, and what that task is told.
BREAKS = {
    "survey": ("gather", "Choose each architecture's", "when: false"),
    "preflight": ("main", "Stop if any host", "failed_when: false"),
    "proxy": ("main", "Keep the proxy", PRETEND),
    "os_packages": ("main", "Look for missing", "vars: {fxstack_install_packages: false}"),
    "python": ("main", "Compile Python", PRETEND),
    "mpi": ("main", "Let the job's other nodes", PRETEND),
    "venv": ("main", "Ship the wheels", PRETEND),
    "samples": ("main", "Install the data sets", PRETEND),
    "modulefile": ("main", "Write the modulefile", PRETEND),
    "release": ("activate", "Activate", PRETEND),
    "training": ("main", "Record the result", PRETEND),
    "acceptance": ("main", "Judge the runs", PRETEND),
    "bundle": ("main", "Download, write and verify", PRETEND),
    "mirror": ("nginx", "Write nginx's files", PRETEND),
    "spack": ("main", "Build with Spack", PRETEND),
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
    file, name, keyword = BREAKS[role]
    tasks = tree / f"roles/{role}/tasks/{file}.yml"
    broken, count = re.subn(rf"(?m)^( *)- name: {name}.*\n", rf"\g<0>\1  {keyword}\n", tasks.read_text())
    assert count == 1
    tasks.write_text(broken)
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
