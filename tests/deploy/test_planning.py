"""From facts to a plan: who builds, the release's ID, and which OS packages are wanted."""

from __future__ import annotations

import json
import re
from pathlib import Path

import pytest

from fxstack._core import code
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json
from fxstack._deploy import wanted_packages
from fxstack._deploy.actions import python
from tests.support import edit, write
from tests.support.nodes import (
    FUJITSU_MPI,
    GCC_8,
    GCC_12,
    OPEN_MPI,
    PLATFORM_PYTHON,
    PYTHON_311,
    READY,
    facts,
)
from tests.support.plays import Play, described, planned, platform_of

X86 = {"arch": "x86_64", "a64fx": False, "page_size": 4096}
BARE = {"pythons": [PLATFORM_PYTHON], "compilers": [], "mpis": []}


def changed_ids(before: Json, after: Json) -> list[str]:
    return [key for key in ("release", "horovod_key") if before[key] != after[key]]


def test_a_mixed_inventory_has_one_builder_and_one_release_for_each_architecture() -> None:
    nodes = {"login": facts(**X86), "cn1": facts(), "pre": facts(**X86), "cn2": facts()}
    found = Play(nodes, compute=("cn1", "cn2")).plan["platforms"]
    assert {arch: (p["hosts"], p["builder"], p["launcher"], p["conflicts"]) for arch, p in found.items()} == {
        "x86_64": (["login", "pre"], "login", "", []),
        "aarch64": (["cn1", "cn2"], "cn1", "cn1", []),
    }
    assert len({p["release"] for p in found.values() if re.fullmatch(r"tf2\.20-\w{12}", p["release"])}) == 2


def test_the_builder_is_the_chosen_host_else_the_first_that_can_write() -> None:
    nodes = [described(facts(paths__prefix__writable=host != "a"), host) for host in "abc"]
    assert planned(nodes)["platforms"]["aarch64"]["builder"] == "b"
    nodes[2] = described(facts(), "c", builder=True)
    assert planned(nodes)["platforms"]["aarch64"]["builder"] == "c"


@pytest.mark.parametrize("named", ["cn[2,3]", ["cn[2-3]"], ["cn2", "cn3"], "cn2, cn3"], ids=str)
def test_the_admin_names_the_training_hosts(named: object) -> None:
    platform = Play({f"cn{n}": facts() for n in (1, 2, 3)}, train_hosts=named).plan["platforms"]["aarch64"]
    assert (list(platform["trainers"]), platform["launcher"]) == (["cn2", "cn3"], "cn2")


def test_an_unknown_training_host_is_refused_with_the_nearest() -> None:
    with pytest.raises(BadInputError, match=r"no cn1\. Did you mean cn01\?"):
        Play({"login": facts(), "cn01": facts()}, train_hosts=["cn1"])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"compilers": [{**GCC_12, "version": "12.3.0"}]}, ["release", "horovod_key"]),
        ({"mpis": [{**OPEN_MPI, "version": "4.1.2"}]}, ["release", "horovod_key"]),
        ({"mpis": [FUJITSU_MPI]}, ["release", "horovod_key"]),
        ({"mpis": []}, ["release", "horovod_key"]),
        ({"os__major": "9"}, ["release", "horovod_key"]),
        ({"pythons": [{**PYTHON_311, "version": "3.11.14"}]}, ["release"]),
        ({"adopted_python": {**PYTHON_311, "path": "/site/python3.11"}}, ["release"]),
        ({"pythons": []}, ["release"]),
        ({"hostname": "other", "cpus": 50, "memory_available": 1, "time": 0, "root": False}, []),
        ({"os__id": "rocky", "os__name": "Rocky Linux 8.9", "git": "2.50"}, []),
        ({"paths__prefix__path": "/fefs/apps", "paths__build__path": "/scratch"}, []),
        ({"compilers": [GCC_12, {**GCC_12, "version": "14.1"}], "mpis": [OPEN_MPI, FUJITSU_MPI]}, []),
        ({"install__releases": ["other"], "install__current": "other", "deployed": True}, []),
    ],
    ids=lambda value: "+".join(value) or "nothing",
)
def test_ids_follow_the_toolchain_and_nothing_else(change: Json, expected: list[str]) -> None:
    assert changed_ids(platform_of(facts()), platform_of(facts(**change))) == expected


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("shared/patches/horovod-keras-2.patch", "\n", "\n\n", ["release", "horovod_key"]),
        ("stack.yml", "    - shared/patches/horovod-keras-2.patch\n", "", ["release", "horovod_key"]),
        ("stack.yml", 'KERAS: "1"', 'KERAS: "0"', ["release"]),
        ("stack.yml", "description: ", "# A note.\ndescription: Our ", []),
        ("lock.x86_64.json", '"use": "run"', '"use": "build"', []),
    ],
)
def test_ids_follow_the_stack(whole_stack: Path, file: str, old: str, new: str, expected: list[str]) -> None:
    before = platform_of(facts(), stack=str(whole_stack))
    edit(whole_stack / file, old, new)
    assert changed_ids(before, platform_of(facts(), stack=str(whole_stack))) == expected


@pytest.mark.parametrize(("name", "rebuilt"), [("numpy", False), ("tensorflow", True), ("horovod", True)])
def test_a_new_wheel_is_a_new_release_but_rarely_a_new_build(
    stack_folder: Path, name: str, rebuilt: bool
) -> None:
    before, lock = platform_of(facts(), stack=str(stack_folder)), stack_folder / "lock.aarch64.json"
    entry = next(entry for entry in json.loads(lock.read_text())["packages"] if entry["name"] == name)
    edit(lock, entry["sha256"], "0" * 64)
    after = platform_of(facts(), stack=str(stack_folder))
    assert changed_ids(before, after) == ["release", *["horovod_key"] * rebuilt]


def test_every_patch_counts_though_two_share_a_file_name(stack_folder: Path) -> None:
    edit(stack_folder / "stack.yml", "  patches:\n", "  patches:\n    - site/horovod-keras-2.patch\n")
    ids = set()
    for text in ("first", "second"):
        write(stack_folder / "site/horovod-keras-2.patch", text)
        ids.add(platform_of(facts(), stack=str(stack_folder))["horovod_key"])
    assert len(ids) == 2


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("_runtime/launch/rank.py", ["release"]),
        ("_node/release/activation_files.py", ["release"]),
        ("_runtime/horovod/fit.py", ["release", "horovod_key"]),
        *(
            (f"{file}.py", [])
            for file in ("_bundle/create", "_commands/bundle", "_deploy/transfer", "_fetch/download")
        ),
        *((f"{file}.py", []) for file in ("_node/system/mirror_server", "_stacks/resolve", "_stacks/stacks")),
    ],
)
def test_ids_follow_only_the_code_that_runs_in_a_release_or_makes_it(monkeypatch, file, expected):
    before, read = platform_of(facts()), code._text
    assert (code.PACKAGE / file).is_file()
    monkeypatch.setattr(
        code, "_text", lambda path: read(path) + "# A remark.\n" * (path == code.PACKAGE / file)
    )
    assert changed_ids(before, platform_of(facts())) == expected


@pytest.mark.parametrize(
    ("coming", "compiles"), [(["compiler", "python"], False), (["compiler", "python-build"], True)]
)
def test_check_mode_on_a_bare_node_compiles_python_only_if_no_package_brings_it(coming, compiles):
    context = Play({"cn1": facts(**BARE)}).on("cn1", check=True)
    results = [python.build(context, 0, coming), python.install(context, coming)]
    assert [bool(result.get("changed")) for result in results] == [compiles] * 2


def test_work_is_pending_until_every_host_has_the_release() -> None:
    done = facts(install__releases=[platform_of(facts())["release"]])
    assert (platform_of(done, facts())["pending"], platform_of(done, done)["pending"]) == (True, False)


def test_a_python_that_the_os_lacks_is_built_into_the_prefix() -> None:
    found = platform_of(facts(pythons=[PLATFORM_PYTHON]))
    name = found["python"]["built"]
    assert found["python"]["path"] == f"/opt/fxstack/aarch64/python/{name}/bin/python3.11"
    again = platform_of(facts(pythons=[PLATFORM_PYTHON], install__pythons=[name]))
    assert (found["python_pending"], again["python_pending"], changed_ids(found, again)) == (True, False, [])


@pytest.mark.parametrize(
    ("other", "kind", "words"),
    [
        ({"paths__prefix__path": "/apps"}, "conflicts", "fxstack_prefix: /opt/fxstack on cn1; /apps on cn2"),
        ({"os__major": "9"}, "conflicts", "el8 on cn1; el9 on cn2"),
        ({"mpis": []}, "unready", "Gloo, no MPI on cn2"),
        ({"pythons": []}, "unready", "/usr/bin/python3.11 on cn1; none on cn2"),
    ],
)
def test_hosts_that_cannot_share_a_build_are_named(other: Json, kind: str, words: str) -> None:
    (problem,) = platform_of(facts(), facts(**other))[kind]
    assert words in problem


def test_rebuilds_of_rhel_share_a_build_and_only_the_builder_needs_a_compiler() -> None:
    found = platform_of(facts(), facts(os__id="almalinux", compilers=[]))
    assert found["conflicts"] == found["unready"] == []


@pytest.mark.parametrize(
    ("node", "variables", "words"),
    [
        ({"arch": "ppc64le"}, {}, "not for ppc64le"),
        ({"compilers": [GCC_8]}, {}, "cn1 has no GCC 11"),
        ({}, {"mpi": "fujitsu"}, "lacks the MPI"),
        ({"adopted_python": PLATFORM_PYTHON}, {"python": "/usr/bin/python3"}, "is not a Python 3.11"),
    ],
)
def test_a_missing_part_is_never_replaced_silently(node: Json, variables: Json, words: str) -> None:
    found = platform_of(facts(**node), **variables)
    (problem,) = found["conflicts"] + found["unready"]
    assert words in problem


def wanted(node: Json, offered: str, host: str = "cn1", **variables: object) -> Json:
    node = {**node, "spack": READY} if variables.get("provider") == "spack" else node
    context = Play({"cn1": facts(**node), "cn2": facts(**node)}, **variables).on(host)
    chosen = wanted_packages.wanted(context, offered.split().__contains__)
    usual = ("base", "build", "infiniband")
    return {purpose: " ".join(names) for purpose, names in chosen.items() if names and purpose not in usual}


def purposes(node: Json, host: str = "cn1", **variables: object) -> set[str]:
    context = Play({"cn1": facts(**node), "cn2": facts(**node)}, **variables).on(host)
    return {purpose for purpose, names in wanted_packages.wanted(context, bool).items() if names} - {"base"}


EL_MPI, HEADERS = "openmpi", {"mpi-headers": "openmpi-devel"}
MPI_RUNTIME = {**OPEN_MPI, "include_dirs": [], "library_dirs": [], "libraries": []}


def test_build_tools_go_to_the_build_host_while_a_release_is_to_be_made() -> None:
    node = {"infiniband": False}
    assert (purposes(node), purposes(node, "cn2")) == ({"build"}, set())
    assert purposes({**node, "install__releases": [platform_of(facts())["release"]]}) == set()
    gloo = {**node, "mpis": [], "install__releases": [platform_of(facts(mpis=[]))["release"]]}
    assert purposes(gloo) == {"mpi", "mpi-headers", "build"}


def test_only_the_build_host_needs_the_headers_of_mpi() -> None:
    node = {"mpis": [MPI_RUNTIME], "infiniband": False}
    assert (purposes(node), purposes(node, "cn2")) == ({"mpi-headers", "build"}, set())
    whole, split = platform_of(facts(), facts()), platform_of(facts(), facts(**node, compilers=[]))
    assert (split["unready"], split["release"]) == ([], whole["release"])


@pytest.mark.parametrize(
    ("node", "variables", "expected"),
    [
        ({}, {}, {"infiniband"}),
        ({}, {"mpi_root": OPEN_MPI["root"]}, {"infiniband"}),
        ({"mpis": []}, {}, {"mpi", "infiniband"}),
        ({"mpis": [{**OPEN_MPI, "root": "/usr/mpi/gcc/openmpi-4.1.7a1"}]}, {}, set()),
        ({}, {"mpi": "none"}, set()),
        ({"mpis": [FUJITSU_MPI], "module_system": False}, {}, {"modules"}),
        ({"mpis": [FUJITSU_MPI], "module_system": False, "root": False}, {}, set()),
    ],
)
def test_ucx_goes_with_the_os_mpi_and_modules_where_there_are_none(node, variables, expected) -> None:
    assert purposes(node, "cn2", **variables) == expected


def test_before_8_5_a_stack_that_gcc_8_can_build_gets_it() -> None:
    assert wanted({"compilers": []}, "gcc-c++", stack="tf2.2", python="/site/python") == {
        "compiler": "gcc-c++"
    }


def test_an_el8_build_host_gets_the_vendors_list() -> None:
    vendor = (
        "make gcc cmake libffi-devel gcc-gfortran numactl git patch unzip tk tcsh tcl lsof python3 pciutils"
    )
    chosen = wanted_packages.wanted(Play({"cn1": facts()}).on("cn1"), bool)
    assert {*chosen["base"], *chosen["build"]} >= set(vendor.split())


def test_bare_el8_gets_a_toolset_python_and_open_mpi() -> None:
    offered = "gcc-toolset-10-gcc-c++ gcc-toolset-11-gcc-c++ gcc-toolset-12-gcc-c++ python3.11"
    everywhere = {"mpi": EL_MPI, "python": "python3.11"}
    assert wanted(BARE, offered) == {**everywhere, **HEADERS, "compiler": "gcc-toolset-12-gcc-c++"}
    assert wanted(BARE, offered, "cn2") == everywhere


def test_centos_8_5_gets_toolset_11_and_the_headers_to_build_python() -> None:
    node, offered = {**BARE, "os__id": "centos"}, "gcc-toolset-10-gcc-c++ gcc-toolset-11-gcc-c++ python39"
    assert wanted(node, offered) == {
        "mpi": EL_MPI,
        **HEADERS,
        "compiler": "gcc-toolset-11-gcc-c++",
        "python-build": "openssl-devel zlib-devel libffi-devel bzip2-devel xz-devel sqlite-devel",
    }
    assert wanted(node, offered, "cn2") == {"mpi": EL_MPI}


def test_el9_uses_its_own_gcc() -> None:
    chosen = wanted({**BARE, "os__major": "9"}, "gcc-c++ gcc-toolset-12-gcc-c++ python3.11")
    assert chosen == {"mpi": EL_MPI, **HEADERS, "compiler": "gcc-c++", "python": "python3.11"}


def test_debian_gets_debian_names() -> None:
    node = {**BARE, "os__id": "debian", "os__family": "debian", "os__major": "13"}
    chosen = wanted(node, "g++ python3.13")
    assert (chosen["mpi"], chosen["mpi-headers"], chosen["compiler"]) == (
        "openmpi-bin",
        "libopenmpi-dev",
        "g++",
    )
    assert "libssl-dev" in chosen["python-build"]


@pytest.mark.parametrize(
    ("node", "variables"),
    [
        ({}, {}),
        ({"mpis": [FUJITSU_MPI]}, {}),
        ({"mpis": []}, {"mpi": "none"}),
        ({"pythons": [], "install__pythons": ["3.11.15-abc"]}, {}),
        (BARE, {"mpi_root": "/site/mpi", "compiler": "/site/g++", "python": "/site/python"}),
    ],
)
def test_what_a_node_has_or_the_site_names_is_not_installed(node: Json, variables: Json) -> None:
    assert wanted(node, "python3.11 gcc-toolset-12-gcc-c++", **variables) == {}


def test_spack_gets_its_tools_and_the_headers_of_the_os_python_but_builds_any_other_itself() -> None:
    tools, node = {"spack": "tar xz bzip2 file gnupg2"}, {"pythons": [PLATFORM_PYTHON]}
    headers = {**tools, "python-headers": "python3.11-devel"}
    assert wanted({}, "", "cn2", provider="spack") == headers
    assert wanted(node, "python3.11", provider="spack") == {**headers, "python": "python3.11"}
    assert wanted(node, "", provider="spack") == tools
    assert wanted({}, "", provider="spack", python="/site/python") == tools
    debian = wanted({"os__family": "debian"}, "", provider="spack")
    assert debian == {"spack": "tar xz-utils bzip2 file gnupg", "python-headers": "python3.11-dev"}


@pytest.mark.parametrize(
    ("stack", "found", "expected"),
    [
        ("tf2.2", [], ["gcc-toolset-12-gcc-gfortran"]),
        ("tf2.2", [GCC_12], ["gcc-toolset-12-gcc-gfortran"]),
        ("tf2.2", [GCC_8], []),  # gcc-gfortran is on the vendor's list
        ("tf2.20", [], []),
    ],
)
def test_spack_gets_the_fortran_of_its_own_gcc_for_scipy(
    stack: str, found: list[Json], expected: list[str]
) -> None:
    context = Play({"cn1": facts(compilers=found, spack=READY)}, stack=stack, provider="spack").on("cn1")
    assert wanted_packages.wanted(context, lambda _: True)["fortran"] == expected
    assert set(expected) <= set(wanted_packages.candidates(context.stack)["el"])
