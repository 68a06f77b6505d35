import json
import os
import shlex
import subprocess
import sys

import pytest
from fxlab import ssh
from fxlab.controller import REPOSITORY

OWN_PLAYBOOK = """
- hosts: all
  gather_facts: false
  roles:
    - fxstack.hpc.os_packages
    - fxstack.hpc.venv
    - fxstack.hpc.samples
    - fxstack.hpc.release
    - fxstack.hpc.training
"""


@pytest.fixture
def typed(tmp_path):
    """A shell in an empty folder, with a new venv and no word of the clone."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    (tmp_path / "empty").mkdir()
    kept = {key: text for key, text in os.environ.items() if not key.startswith(("ANSIBLE_", "PYTHON"))}
    kept.update(PATH=f"{tmp_path}/venv/bin:/usr/bin:/bin", ANSIBLE_HOME=str(tmp_path / "ansible"))

    def run(*words):
        options = {"cwd": tmp_path / "empty", "env": kept, "stdin": subprocess.DEVNULL}
        done = subprocess.run(words, **options, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-2000:]
        return done.stdout

    return run


@pytest.fixture
def clone(typed, tmp_path):
    """Of the last commit. Building in it leaves the real one clean."""
    typed("git", "clone", "--quiet", REPOSITORY, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture
def deploy(typed, controller, node, clone, tmp_path):
    def run(name, playbook, *options):
        typed("rm", "-rf", clone)
        host = {
            "ansible_host": "127.0.0.1",
            "ansible_port": controller.lab.port(name),
            "ansible_ssh_common_args": f"-F {shlex.quote(str(ssh.config_path(controller.lab)))}",
            "fxstack_train_ranks_per_node": 1,
            "fxstack_train_steps": 50,
            "fxstack_train_min_accuracy": 0.6,
        }
        (tmp_path / "empty/hosts.yml").write_text(json.dumps({"all": {"hosts": {name: host}}}))
        typed("ansible-playbook", playbook, *options)
        history = json.loads(node(name).check_output("cat /opt/fxstack/.fxstack/history-*.json"))
        return history["training"]["result"]

    return run


def test_the_wheel(typed, clone, deploy, tmp_path):
    typed("pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
    typed("pip", "install", *tmp_path.glob("fxstack-*.whl"))
    typed("fxstack", "init", ".", "--inventory=fx700")
    assert deploy("login", "site.yml")["test_accuracy"] >= 0.6
    assert "No drift" in typed("ansible-playbook", "fxstack.hpc.status")


def test_a_git_url(typed, clone, deploy):
    typed("pip", "install", f"git+{clone.as_uri()}")
    typed("fxstack", "init", ".")
    assert deploy("cn1", "site.yml")["test_accuracy"] >= 0.6


def test_the_collection_from_a_users_own_playbook(typed, clone, deploy, tmp_path):
    typed("pip", "install", "ansible-core")
    typed("ansible-galaxy", "collection", "build", "--output-path", tmp_path, clone)
    typed("ansible-galaxy", "collection", "install", "--offline", *tmp_path.glob("fxstack-hpc-*.tar.gz"))
    (tmp_path / "empty/mine.yml").write_text(OWN_PLAYBOOK)
    assert deploy("cn2", "mine.yml", "--inventory=hosts.yml")["test_accuracy"] >= 0.6
