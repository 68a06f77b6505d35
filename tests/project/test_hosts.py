"""Which hosts the playbooks touch, under real Ansible."""

import json
import re

import pytest
import yaml

from tests.support import REPO, run, tool, write

INVENTORY = """
loose
[compute]
cn1
[login_nodes]
login
[storage]
oss[1:2]
[all:vars]
ansible_connection=local
"""


@pytest.fixture
def play(tmp_path, ansible):
    """The playbooks' first play, and a second that names its hosts as theirs do."""
    first, second, *_ = yaml.safe_load((REPO / "playbooks/site.yml").read_text())
    first["ansible.builtin.import_playbook"] = f"{REPO}/playbooks/{first['ansible.builtin.import_playbook']}"
    second["vars_files"] = [f"{REPO}/playbooks/{file}" for file in second["vars_files"]]
    second["tasks"] = [{"ansible.builtin.debug": {"msg": "touched-{{ inventory_hostname }}"}}]
    playbook = write(tmp_path / "play.yml", json.dumps([first, second]))

    def start(inventory, *options):
        file = write(tmp_path / "hosts.ini", inventory)
        done = run(tool("ansible-playbook"), "-i", file, *options, playbook, **ansible)
        text = " ".join((done.stdout + done.stderr).split())
        return done.returncode, " ".join(sorted(re.findall(r"touched-(\w+)", text))), text

    return start


def test_other_groups_are_left_alone_by_name(play):
    status, touched, text = play(INVENTORY)
    assert (status, touched) == (0, "cn1 login loose"), text
    assert "Left alone: oss1, oss2." in text
    assert "WARNING" not in text


@pytest.mark.parametrize(
    ("variable", "options"),
    [
        ("fxstack_hosts=compute,oss2", []),
        ('fxstack_hosts=["compute", "oss2"]', []),
        ("fxstack_hosts=all", ["-e", "fxstack_hosts=compute:storage:!oss1"]),
    ],
)
def test_fxstack_hosts_names_others(play, variable, options):
    status, touched, text = play(INVENTORY + variable, *options)
    assert (status, touched) == (0, "cn1 oss2"), text


@pytest.mark.parametrize(
    ("inventory", "options"),
    [
        ("", []),
        ("[gpu]\na", []),
        (INVENTORY, ["--limit=storage"]),
        (INVENTORY, ["-e", "fxstack_hosts=computer"]),
    ],
    ids=["empty", "other-groups", "limit", "typo"],
)
def test_a_run_with_no_host_fails(play, inventory, options):
    status, touched, text = play(inventory, *options)
    assert (status, touched, text.count("No host matches")) == (2, "", 1), text


def test_a_second_inventory_that_cannot_be_read_fails_the_run(play, tmp_path):
    status, touched, text = play(INVENTORY, "-i", str(write(tmp_path / "more.yml", "all:\n\thosts: [")))
    assert (status != 0, touched, "more.yml" in text) == (True, "", True)


def test_every_playbook_for_nodes_chooses_its_hosts_so():
    starts = {
        file.name: file.read_text() for file in REPO.glob("playbooks/*.yml") if file.name != "bundle.yml"
    }
    assert [
        name for name, text in starts.items() if "plays/hosts.yml" not in text or "hosts: all" in text
    ] == []
