"""What keeps the roles, inventories and code in step, and the action plugin under real Ansible."""

from __future__ import annotations

import ast
import importlib
import inspect
import json
import os
import re
import sys
from pathlib import Path
from typing import Any, Iterator

import pytest
import yaml
from support import REPO, SPECS, output, run, tool, write

import fxstack
from fxstack import _hosts, _remote
from fxstack._deploy import scheduler, settings
from fxstack._files import Json

SOURCE = REPO / "src/fxstack"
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


def imports(code: str) -> set[str]:
    names = set()
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def importers(*packages: str) -> set[str]:
    """The top-level parts of fxstack that import any of `packages`."""
    starts = tuple(f"{package}." for package in packages)
    return {
        file.relative_to(SOURCE).parts[0]
        for file in SOURCE.rglob("*.py")
        if any(f"{name}.".startswith(starts) for name in imports(file.read_text(encoding="utf-8")))
    }


@every_role
def test_defaults_equal_the_argument_specs(role: Path) -> None:
    assert load(role / "defaults/main.yml") == {name: spec["default"] for name, spec in options(role).items()}


@every_role
def test_every_role_has_a_molecule_scenario(role: Path) -> None:
    assert (REPO / "molecule" / role.name / "molecule.yml").is_file()


def test_public_variables_are_prefixed_described_and_declared_once() -> None:
    assert sorted(name for role in ROLES for name in options(role)) == sorted(SPECS)
    assert [name for name in SPECS if not (name.startswith("fxstack_") and SPECS[name]["description"])] == []


def test_registered_variables_are_private_and_all_that_steps_recall_is_registered() -> None:
    registered = set(in_tasks("register"))
    assert [name for name in registered if not name.startswith("__fxstack_")] == []
    code = "".join(_remote.sources("_deploy/*.py").values())
    recalled = {f"__fxstack_{name}" for name in re.findall(r'context\.recall\("(\w+)"', code)}
    assert recalled
    assert recalled <= registered


def test_every_step_in_a_task_exists_and_takes_its_arguments() -> None:
    for arguments in in_tasks("fxstack.hpc.step"):
        module, function = arguments.pop("name").split(".")
        step = getattr(importlib.import_module(f"fxstack._deploy.{module}"), function)
        assert inspect.signature(step).bind("context", **arguments)


def test_every_node_step_that_the_controller_calls_exists() -> None:
    code = "".join(_remote.sources("_deploy/*.py").values())
    names = re.findall(r'(?:\.call|transfer\.build)\([^"()]*"(\w+)\.(\w+)"', code)
    assert len(names) > 20
    assert [n for n in names if not hasattr(importlib.import_module(f"fxstack._node.{n[0]}"), n[1])] == []


def test_the_collection_and_the_package_have_one_version() -> None:
    assert load(REPO / "galaxy.yml")["version"] == fxstack.__version__


def test_code_sent_to_nodes_needs_only_python_3_6_and_itself() -> None:
    sent = _remote.sources(*_remote._ON_NODES)
    modules = {re.sub(r"(/__init__)?\.py$", "", file).replace("/", ".") for file in sent}
    too_new = {"__future__", "dataclasses", "contextvars", "zoneinfo", "graphlib", "tomllib"}
    for file, code in sent.items():
        ast.parse(code, file, feature_version=(3, 6))
        for name in imports(code):
            if name.startswith("fxstack."):
                is_module = (REPO / "src" / name.replace(".", "/")).with_suffix(".py").exists()
                assert (name if is_module else name.rpartition(".")[0]) in modules, file
            else:
                assert name.partition(".")[0] in sys.stdlib_module_names - too_new, file


def test_only_the_samples_the_kernels_and_horovods_additions_import_tensorflow() -> None:
    assert importers("tensorflow", "horovod", "keras", "tf_keras", "numpy") == {
        "_samples",
        "_kernels",
        "_horovod",
    }


def test_what_goes_into_a_release_needs_neither_ansible_nor_the_deploy_code() -> None:
    assert importers("ansible", "fxstack._deploy") == {"_deploy"}


@pytest.fixture
def ansible(tmp_path: Path) -> Json:
    """Options for running Ansible's commands from the clone."""
    own = {"ANSIBLE_CONFIG": str(REPO / "ansible.cfg"), "ANSIBLE_HOME": str(tmp_path), "LC_ALL": "C.UTF-8"}
    kept = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
    return {"cwd": REPO, "env": {**kept, **own}}


def test_the_fx1000_inventory_is_one_login_node_with_valid_settings(ansible: Json) -> None:
    listed = json.loads(output(tool("ansible-inventory"), "-i", "inventories/fx1000", "--list", **ansible))
    (variables,) = listed["_meta"]["hostvars"].values()
    valid = settings.resolve(SPECS, variables, variables.__getitem__)
    scheduler.check(valid)
    assert (valid["executor"], valid["mpi"]) == ("pjm", "fujitsu")


def test_the_fx700_inventory_parses_and_its_settings_are_valid(ansible: Json) -> None:
    listed = json.loads(output(tool("ansible-inventory"), "-i", "inventories/fx700", "--list", **ansible))
    assert len(listed["compute"]["hosts"]) == 8
    hosts = listed["_meta"]["hostvars"]
    for text in {json.dumps(variables) for variables in hosts.values()}:
        variables = json.loads(text)
        valid = settings.resolve(SPECS, variables, variables.__getitem__)
        assert valid["job_user"] == "trainer"
        assert all(set(_hosts.parse(named)) <= set(hosts) for named in valid["train_hosts"])


def test_the_airgap_inventory_has_a_bundle_everywhere_and_one_mirror(ansible: Json) -> None:
    listed = json.loads(output(tool("ansible-inventory"), "-i", "inventories/airgap", "--list", **ansible))
    hosts = [settings.resolve(SPECS, v, v.__getitem__) for v in listed["_meta"]["hostvars"].values()]
    assert all(host["bundle"] for host in hosts)
    assert sorted(host["mirror"] for host in hosts) == ["nginx", *["none"] * 8]


def survey(tmp_path: Path, ansible: Json, **variables: str) -> tuple[int, str]:
    play = {
        "hosts": "all",
        "gather_facts": False,
        "vars": {"site_root": str(tmp_path), "fxstack_prefix": "{{ site_root }}/my prefix", **variables},
        "roles": ["fxstack.hpc.survey"],
        "tasks": [{"ansible.builtin.debug": {"var": "__fxstack_probe.facts.paths.prefix.path"}}],
    }
    playbook = write(tmp_path / "survey.yml", json.dumps([play]))
    done = run(tool("ansible-playbook"), "-i", "inventories/local", playbook, **ansible)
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
    assert "fxstack_stak is not a variable. Did you mean fxstack_stack?" in text
