"""What keeps the roles, actions and inventories in step, and the actions under real Ansible."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Iterator

import pytest
import yaml

import fxstack
from fxstack._core.files import Json
from fxstack._deploy import settings
from fxstack._scheduler import hostlist
from tests.support import REPO, output, run, tool, write
from tests.support.plays import SPECS

ACTIONS = sorted(file.stem for file in REPO.glob("plugins/action/*.py"))
ROLES = sorted(path for path in (REPO / "roles").iterdir() if path.is_dir())
TASK_FILES = [*REPO.glob("roles/*/tasks/*.yml"), *REPO.glob("playbooks/**/*.yml")]
every_role = pytest.mark.parametrize("role", ROLES, ids=lambda role: role.name)


def load(file: Path) -> Any:
    return yaml.safe_load(file.read_bytes()) if file.exists() else {}


def options(role: Path) -> Json:
    entries = load(role / "meta/argument_specs.yml")["argument_specs"].values()
    return {name: option for entry in entries for name, option in entry["options"].items()}


def under(key: str, document: object) -> Iterator[Any]:
    """The values of `key` at any depth."""
    if isinstance(document, dict):
        yield from [document[key]] if key in document else []
        document = list(document.values())
    for item in document if isinstance(document, list) else []:
        yield from under(key, item)


def in_tasks(key: str) -> list[Any]:
    found = list(under(key, list(map(load, TASK_FILES))))
    assert found
    return found


@every_role
def test_defaults_equal_the_argument_specs(role: Path) -> None:
    assert load(role / "defaults/main.yml") == {name: spec["default"] for name, spec in options(role).items()}


@every_role
def test_every_role_has_a_molecule_scenario(role: Path) -> None:
    assert (REPO / "molecule" / role.name / "molecule.yml").is_file()


def test_public_variables_are_prefixed_described_and_declared_once() -> None:
    assert sorted(name for role in ROLES for name in options(role)) == sorted(SPECS)
    assert [name for name in SPECS if not (name.startswith("fxstack_") and SPECS[name]["description"])] == []


def test_the_collection_and_the_package_have_one_version() -> None:
    assert load(REPO / "galaxy.yml")["version"] == fxstack.__version__


def test_the_fx1000_inventory_is_one_login_node_with_valid_settings(ansible: Json) -> None:
    listed = json.loads(output(tool("ansible-inventory"), "-i", "inventories/fx1000", "--list", **ansible))
    (variables,) = listed["_meta"]["hostvars"].values()
    valid = settings.resolve(SPECS, variables, variables.__getitem__)
    assert (valid["executor"], valid["mpi"]) == ("pjm", "fujitsu")


def test_the_fx700_inventory_parses_and_its_settings_are_valid(ansible: Json) -> None:
    listed = json.loads(output(tool("ansible-inventory"), "-i", "inventories/fx700", "--list", **ansible))
    assert len(listed["compute"]["hosts"]) == 8
    hosts = listed["_meta"]["hostvars"]
    for text in {json.dumps(variables) for variables in hosts.values()}:
        variables = json.loads(text)
        valid = settings.resolve(SPECS, variables, variables.__getitem__)
        assert valid["job_user"] == "trainer"
        assert all(set(hostlist.parse(named)) <= set(hosts) for named in valid["train_hosts"])


def test_the_airgap_inventory_has_a_bundle_everywhere_and_one_mirror(ansible: Json) -> None:
    listed = json.loads(output(tool("ansible-inventory"), "-i", "inventories/airgap", "--list", **ansible))
    hosts = [settings.resolve(SPECS, v, v.__getitem__) for v in listed["_meta"]["hostvars"].values()]
    assert all(host["bundle"] for host in hosts)
    assert sorted(host["mirror"] for host in hosts) == ["nginx", *["none"] * 8]


def survey(
    tmp_path: Path, ansible: Json, *options: str, keywords: Json | None = None, **variables: object
) -> tuple[int, str]:
    play = {
        "hosts": "all",
        "gather_facts": False,
        "vars": {"site_root": str(tmp_path), "fxstack_prefix": "{{ site_root }}/my prefix", **variables},
        "roles": ["fxstack.hpc.survey"],
        **(keywords or {}),
        "tasks": [{"ansible.builtin.debug": {"var": "__fxstack_node.facts.paths.prefix.path"}}],
    }
    playbook = write(tmp_path / "survey.yml", json.dumps([play]))
    done = run(tool("ansible-playbook"), "-i", "inventories/local", *options, playbook, **ansible)
    return done.returncode, " ".join((done.stdout + done.stderr).split())


def test_a_clone_surveys_this_host_with_templated_settings(tmp_path: Path, ansible: Json) -> None:
    status, text = survey(tmp_path, ansible, unrelated="{{ never_defined }}")
    assert status == 0, text
    assert f"{tmp_path}/my prefix" in text
    assert "changed=0" in text
    assert not (tmp_path / "my prefix").exists()


def test_a_typo_stops_the_play_with_the_nearest_name(tmp_path: Path, ansible: Json) -> None:
    status, text = survey(tmp_path, ansible, fxstack_stak="tf2.20")
    assert status == 2
    assert text.count("fxstack_stak is not a variable. Did you mean fxstack_stack?") == 1


def test_an_unreachable_host_is_reported_once(tmp_path: Path, ansible: Json) -> None:
    tool("ssh")
    gone = write(tmp_path / "gone.ini", "gone ansible_connection=ssh ansible_host=127.0.0.1 ansible_port=1")
    status, text = survey(tmp_path, ansible, "-i", str(gone))
    assert (status, text.count("Connection refused")) == (4, 1), text


def test_a_variable_with_no_value_has_its_default(tmp_path: Path, ansible: Json) -> None:
    status, text = survey(
        tmp_path, ansible, fxstack_mpi=None, fxstack_mirror_port=None, fxstack_train_hosts=None
    )
    assert status == 0, text


@pytest.mark.parametrize(
    ("keywords", "named"), [({"serial": 1}, "`serial`"), ({"strategy": "free"}, "the strategy free")], ids=str
)
def test_a_play_whose_hosts_do_not_move_in_step_is_refused_by_name(tmp_path, ansible, keywords, named):
    second = write(tmp_path / "second.ini", "second ansible_connection=local")
    status, text = survey(tmp_path, ansible, "-i", str(second), keywords=keywords)
    assert status == 2
    assert f"fxstack cannot run with {named}" in text


@pytest.mark.parametrize("task", ["Stop if any host is unsafe", "Activate, or offer the release to try"])
def test_starting_at_a_task_is_refused_by_name(tmp_path, ansible, task):
    prefix = f"fxstack_prefix={tmp_path}/prefix"
    done = run(
        tool("ansible-playbook"), "site.yml", "--check", "-e", prefix, f"--start-at-task={task}", **ansible
    )
    assert done.returncode == 2
    assert "fxstack cannot run with --start-at-task" in " ".join(done.stdout.split())


def test_ansible_doc_has_a_page_for_each_action(ansible: Json) -> None:
    names = [f"fxstack.hpc.{name}" for name in ACTIONS]
    pages = json.loads(output(tool("ansible-doc"), "--json", *names, **ansible))
    assert sorted(pages) == names
    for name, page in pages.items():
        assert page["doc"]["options"] and page["doc"]["attributes"]["check_mode"], name
        assert name in page["examples"]


def passed(given: Json, options: Json) -> Iterator[tuple[str, Json]]:
    """Each public variable that a task hands over as it is, and the option that takes it."""
    for name, value in given.items():
        variable = re.fullmatch(r"\{\{ (fxstack_\w+)( \| default\(\w+\))? \}\}", str(value))
        if variable:
            yield variable[1], options[name]
        elif isinstance(value, dict):
            yield from passed(value, options[name]["suboptions"])


def test_each_variable_reaches_an_option_of_its_type_and_default(ansible: Json) -> None:
    pages = json.loads(
        output(tool("ansible-doc"), "--json", *(f"fxstack.hpc.{name}" for name in ACTIONS), **ansible)
    )
    pairs = [
        pair
        for name, page in pages.items()
        for task in in_tasks(name)
        for pair in passed(task, page["doc"]["options"])
    ]
    accept = pages["fxstack.hpc.acceptance"]["doc"]["options"]["settings"]["suboptions"]
    pairs += passed(load(REPO / "roles/acceptance/vars/main.yml")["__fxstack_accept_settings"], accept)
    specs = settings.specs(REPO / "roles")  # afresh, as validation fills in the defaults of a mapping
    for variable, option in pairs:
        for key in ("type", "default", "choices"):
            assert option.get(key) == specs[variable].get(key), variable
    # The others are read by a template's lookup, or choose hosts and tasks.
    others = {name for name in SPECS if name.endswith("_template")} | {"fxstack_hosts", "fxstack_activate"}
    assert {variable for variable, _ in pairs} == set(SPECS) - others


def test_registered_variables_are_private() -> None:
    assert [name for name in in_tasks("register") if not name.startswith("__fxstack_")] == []
