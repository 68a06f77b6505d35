"""One story, in order: deploy with the released commit; update its clone; upgrade, read status and roll back.

The site's folder and the bundle are the released commit's throughout.
"""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from fxlab import ssh
from fxlab.controller import REPOSITORY, Outcome
from fxlab.settings import Lab

RELEASED = "a377369"
PLATFORM = "/shared/fxstack/$(uname -m)"


class Admin:
    def __init__(self, folder):
        self.clone, self.site, self.bundle = folder / "clone", folder / "site", folder / "fx.tar"
        self.releases = []

    def run(self, *command, cwd):
        kept = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        done = subprocess.run(
            command,
            cwd=cwd,
            env={**kept, "PYTHONPATH": str(self.clone / "src")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return Outcome(done.returncode, done.stdout).require_success()

    def fxstack(self, *words):
        return self.run(sys.executable, "-m", "fxstack", *words, cwd=self.clone.parent)

    def play(self, playbook, *options):
        return self.run("ansible-playbook", playbook, *options, cwd=self.site)

    def update_the_clone(self):
        shutil.rmtree(self.clone)
        for name in subprocess.check_output(["git", "ls-files"], cwd=REPOSITORY, text=True).splitlines():
            (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, self.clone / name, follow_symlinks=False)


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASED} in this clone")
    admin, lab = Admin(tmp_path_factory.mktemp("admin")), Lab.from_environment()
    admin.clone.mkdir()
    subprocess.run(["tar", "-xC", admin.clone], input=archive.stdout, check=True)
    admin.fxstack(
        "bundle", "create", f"--arch={os.uname().machine}", "--only=python,data", "-o", admin.bundle
    )
    admin.fxstack("init", admin.site)
    variables = {
        "ansible_ssh_common_args": f"-F {ssh.config_path(lab)}",
        "fxstack_prefix": "/shared/fxstack",
        "fxstack_job_user": "alice",
        "fxstack_bundle": str(admin.bundle),
        "fxstack_train_steps": 100,
        "fxstack_train_min_accuracy": 0.7,
    }
    (admin.site / "hosts.yml").write_text(json.dumps({"all": {"hosts": {"cn1": None}, "vars": variables}}))
    return admin


@pytest.fixture
def active(node):
    return lambda: node("cn1").check_output(f"basename $(readlink {PLATFORM}/current)")


def loaded(node, module):
    script = f"module load {module} && basename $FXSTACK_RELEASE"
    return node("cn1", user="bob").check_output("bash -lc %s", script)


def test_the_released_commit_deploys(admin, active, node):
    node("cn1").check_output("dnf -qy install Lmod")
    assert "Trained: 2 ranks" in admin.play("site.yml").text
    admin.releases.append(active())


def test_this_code_reads_its_bundle_and_its_prefix(admin, active):
    admin.update_the_clone()
    admin.fxstack("bundle", "verify", admin.bundle)
    outcome = admin.play("fxstack.hpc.status")
    assert (active() in outcome.text, "site.yml would activate" in outcome.text) == (True, True)


def test_a_new_release_is_tried_while_the_old_one_stays_the_default(admin, active, node):
    outcome = admin.play("site.yml", "-e", "fxstack_activate=false")
    (new,) = set(node("cn1").check_output(f"ls {PLATFORM}/releases").split()) - {active()}
    assert "Trained: 2 ranks" in outcome.text
    assert [loaded(node, "fxstack"), loaded(node, "fxstack/tf2.20")] == admin.releases * 2
    assert loaded(node, f"fxstack/{new}") == new


def test_it_upgrades(admin, active, node):
    admin.play("fxstack.hpc.promote")
    assert active() not in admin.releases
    assert [loaded(node, "fxstack"), loaded(node, f"fxstack/{admin.releases[0]}")] == [
        active(),
        *admin.releases,
    ]
    assert admin.play("site.yml").changed == 0
    status = admin.play("fxstack.hpc.status").text
    assert re.search(rf"{admin.releases[0]}: [\d.]+ GiB, trained, rollback target", status), status
    assert "No drift." in status


def test_it_rolls_back_to_a_release_that_is_whole_and_trains(admin, active, node):
    assert "Trained: 2 ranks" in admin.play("fxstack.hpc.rollback").text
    assert [active()] == admin.releases
    status = node("cn1", user="alice").check_output(f"{PLATFORM}/current/bin/fxstack status --files")
    assert status.endswith("No drift.")


def test_it_removes_all_that_either_wrote(admin, host):
    with pytest.raises(AssertionError, match=f"fxstack_ignore_holds={admin.releases[0]}"):
        admin.play("fxstack.hpc.remove")
    assert host.check_output(f"ls {PLATFORM}/releases").split() == admin.releases
    admin.play("fxstack.hpc.remove", "-e", f"fxstack_ignore_holds={admin.releases[0]}")
    assert host.check_output("ls -A /shared") == ""
    assert not host.file("/etc/modulefiles/fxstack").is_symlink
