"""The action `packages` with real dnf and rpm, on a node that is a folder and lags its repositories."""

from __future__ import annotations

import dataclasses
import shutil
from pathlib import Path

import pytest

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._deploy.actions import packages, preflight
from fxstack._stacks.os_packages import NAMES
from tests.support import ARCH, script, stock, tool
from tests.support import rpm_repositories as fixture
from tests.support.nodes import GCC_8, PLATFORM_PYTHON, facts
from tests.support.plays import Play
from tests.support.rpm_repositories import Root, Rpm

OLD, NEW = "236.el8", "251.el8"
GLIBC = [Rpm("glibc", "", "2.28", release) for release in (OLD, NEW)]
HEADERS = [Rpm("glibc-devel", f"Requires: glibc = 2.28-{release}", "2.28", release) for release in (OLD, NEW)]
LIBFFI, UCX = Rpm("libffi", "", "3.1", "22.el8"), Rpm("ucx", "", "1.14")
OFED_MPI, OLD_TCL = Rpm("openmpi", "", "4.1.7a1", "1.2310"), Rpm("oldtcl")
# The dependencies are those of EL8's specs.
_SPECIAL = [
    GLIBC[1],
    HEADERS[1],
    Rpm("gcc", "Requires: glibc-devel"),
    Rpm("gcc-gfortran", "Requires: gcc"),
    Rpm("libffi", "", "3.1", "24.el8"),
    Rpm("libffi-devel", "Requires: libffi = 3.1-24.el8", "3.1", "24.el8"),
    Rpm("openmpi", "Epoch: 2; Requires: ucx", "4.1.1"),
    Rpm("openmpi-devel", "Epoch: 2; Requires: openmpi = 2:4.1.1-1.el8, gcc-gfortran", "4.1.1"),
    Rpm("ucx", "", "1.15"),
    *(Rpm(f"ucx-{part}", "Requires: ucx = 1.15-1.el8", "1.15") for part in ("ib", "rdmacm", "cma")),
    Rpm("tcl", "Obsoletes: oldtcl; Requires: " + "a-very-long-name-" * 5 + "x"),
    Rpm("a-very-long-name-" * 5 + "x"),
    Rpm("tk", "Obsoletes: pmix-site"),
    Rpm("gcc-toolset-11-gcc-c++", "Requires: glibc-devel"),
]
_PLAIN = {name for group in NAMES["el"].values() for name in group} - {rpm.name for rpm in _SPECIAL}
SITE_PMIX = Rpm("pmix-site")
PLAIN = {"infiniband": False}


@pytest.fixture(scope="module")
def rpms(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """`current` has only the newest builds, as Rocky's mirrors do, and `vault` the older ones."""
    folder = tmp_path_factory.mktemp("rpms")
    fixture.build([*_SPECIAL, *map(Rpm, sorted(_PLAIN))], ARCH, folder / "current")
    fixture.build([GLIBC[0], HEADERS[0]], ARCH, folder / "vault")
    fixture.build([LIBFFI, UCX, OFED_MPI, OLD_TCL, SITE_PMIX], ARCH, folder / "elsewhere")
    fixture.sign(sorted(folder.rglob("*.rpm")), folder / "key")
    for name in ("current", "vault"):
        fixture.index(folder / name)
    return folder


class Node:
    def __init__(self, rpms: Path, folder: Path, programs: Path) -> None:
        self.rpms, self.folder, self.programs = rpms, folder, programs
        self.repositories, self.said = [(rpms / "current").as_uri()], []

    def has(self, *installed: Rpm, host: str = "cn1", **changes: object) -> None:
        """cn1 is the build host."""
        files = [next(self.rpms.glob(f"*/{rpm.file(ARCH)}")) for rpm in installed]
        self.root = Root(self.folder, ARCH, *files)
        dnf, rpm = tool("dnf"), tool("rpm")
        as_el8 = "--releasever=8 --setopt=best=1"
        script(self.programs / "dnf", f'exec {dnf} --installroot={self.folder} {as_el8} "$@"')
        script(self.programs / "rpm", f'exec {rpm} --root={self.folder} "$@"')
        play = Play({"cn1": facts(**changes), "cn2": facts(**changes)})
        self.context = dataclasses.replace(play.on(host), say=self.said.append)

    def find(self, *allowed: str) -> Json:
        keys = [(self.rpms / "key").as_uri()]
        return packages.find_missing(self.context, "release", True, self.repositories, keys, allowed)

    def install(self, missing: Json, check: bool = False) -> Json:
        context = dataclasses.replace(self.context, check=check)
        return packages.install(context, missing, self.repositories, [(self.rpms / "key").as_uri()], "")

    def preflight(self, missing: Json) -> str:
        off = dict.fromkeys(("open_firewall", "place_keys", "train"), False)
        result = preflight.check(
            self.context,
            packages=missing,
            train_executor="ssh",
            datasets=[],
            data_source="",
            modulefile_link_dir="",
            **off,
        )
        try:
            return preflight.report(self.context, [result], [], False)["report"]
        except FxstackError as error:
            return str(error)

    def installed(self, start: str = "") -> set[str]:
        names = [name for name in self.root.installed() if not name.startswith("gpg-pubkey")]
        return {name.rpartition(".")[0] for name in names if name.startswith(start)}


@pytest.fixture
def node(rpms: Path, tmp_path: Path, programs: Path) -> Node:
    return Node(rpms, tmp_path / "root", programs)


def test_glibc_is_upgraded_only_if_the_admin_asks(node: Node) -> None:
    node.has(GLIBC[0], **PLAIN)
    missing = node.find()
    upgrade = f"upgrade glibc from 2.28-{OLD} to 2.28-{NEW}"
    with pytest.raises(FxstackError, match=f"{upgrade}.* add glibc to fxstack_dnf_allow_changes"):
        node.install(missing)
    assert node.installed() == {f"glibc-2.28-{OLD}"}
    with pytest.raises(FxstackError, match=upgrade):
        node.install(missing, check=True)
    assert f"ERROR [protected] cn1: For the missing packages, dnf would {upgrade}." in node.preflight(missing)

    node.install(node.find("glibc*"))
    assert f"glibc-2.28-{NEW}" in node.installed()
    assert node.said == [f"dnf had to {upgrade}"]


def test_the_headers_that_fit_the_nodes_glibc_are_taken(node: Node) -> None:
    node.has(GLIBC[0], **PLAIN)
    node.repositories.append((node.rpms / "vault").as_uri())
    assert node.install(node.find())["changed"]
    assert node.installed("glibc") == {f"glibc-2.28-{OLD}", f"glibc-devel-2.28-{OLD}"}
    assert node.find()["missing"] == []


def test_preflight_and_check_mode_list_just_what_then_happens(node: Node) -> None:
    node.has(GLIBC[1], LIBFFI, OLD_TCL, compilers=[GCC_8], **PLAIN)
    before, missing = node.installed(), node.find()
    assert node.preflight(missing) == ""
    foreseen = node.install(missing, check=True)
    assert node.installed() == before
    assert node.install(missing) == foreseen
    new = {name.rsplit("-", 2)[0] for name in node.installed()} - {"glibc", "libffi"}
    assert {"glibc-devel", "gcc-toolset-11-gcc-c++"} <= new
    for phrase in (
        f"install {' '.join(sorted(new))}",
        "upgrade libffi from 3.1-22.el8 to 3.1-24.el8",
        "replace oldtcl 1-1.el8 with tcl",
    ):
        assert {f"On cn1, a deployment would {phrase}", f"Would {phrase}"} <= set(node.said)


def test_ofeds_mpi_is_not_replaced_even_if_it_does_not_run(node: Node) -> None:
    node.has(GLIBC[1], OFED_MPI, mpis=[], **PLAIN)
    with pytest.raises(FxstackError, match=r"upgrade openmpi from 4\.1\.7a1-1\.2310 to 2:4\.1\.1"):
        node.install(node.find())
    assert node.installed("openmpi") == {"openmpi-4.1.7a1-1.2310"}


def test_a_protected_package_is_not_obsoleted(node: Node) -> None:
    node.has(GLIBC[1], SITE_PMIX, host="cn2", **PLAIN)
    with pytest.raises(FxstackError, match=r"replace pmix-site 1-1\.el8 with tk"):
        node.install(node.find())
    assert node.installed("pmix")


def test_a_compute_node_gets_infiniband_and_modules_but_no_compiler(node: Node) -> None:
    node.has(GLIBC[0], host="cn2", mpis=[], compilers=[], module_system=False)
    node.install(node.find())
    names = {name.rsplit("-", 2)[0] for name in node.installed()}
    assert {"openmpi", "ucx-ib", "ucx-rdmacm", "ucx-cma", "environment-modules"} <= names
    assert not names & {"gcc", "make", "cmake", "git", "glibc-devel", "openmpi-devel"}
    assert f"glibc-2.28-{OLD}" in node.installed()


def test_a_release_whose_builds_are_in_the_cache_brings_no_build_tools(node: Node, tmp_path: Path) -> None:
    node.has(GLIBC[1], tools=["ssh"], **PLAIN)
    node.context.node["cache_dir"] = str(tmp_path / "cache")
    assert "make" in node.find()["missing"]
    for key in ("horovod_key", "kernels_key"):
        node.context.cache.remember(node.context.platform[key], stock(node.context.cache, key, b"built"))
    missing = node.find()
    assert not {"make", "gcc", "cmake", "git", "patch"} & set(missing["missing"])
    assert node.preflight(missing) == ""


def test_a_transport_that_would_change_ucx_is_left_out_with_a_warning(node: Node) -> None:
    node.has(GLIBC[1], UCX, host="cn2", module_system=False)
    missing = node.find()
    report = node.preflight(missing)
    assert report.startswith("WARNING [left-out] cn2: UCX's InfiniBand transport is left out")
    assert "upgrade ucx from 1.14-1.el8 to 1.15-1.el8" in report
    node.install(missing)
    assert node.installed("ucx") == {"ucx-1.14-1.el8"}
    assert node.installed("environment-modules")
    assert node.find()["missing"] == []

    node.repositories = [(node.rpms / "gone").as_uri()]  # nothing is missing that would need it
    assert node.preflight(node.find()).startswith("WARNING [left-out]")


@pytest.mark.parametrize("release", ["8.3", "8"])
def test_before_8_5_preflight_names_the_compiler_setting(node: Node, tmp_path: Path, release: str) -> None:
    old = Path(shutil.copytree(node.rpms / "current", tmp_path / "old"))
    next(old.glob("gcc-toolset-*")).unlink()
    fixture.index(old)
    node.repositories = [old.as_uri()]
    node.has(GLIBC[1], compilers=[GCC_8], pythons=[PLATFORM_PYTHON], os__release=release, **PLAIN)
    report = node.preflight(node.find())
    assert "Before 8.5, EL has no GCC 11." in report
    assert "set fxstack_compiler" in report
    assert report.count("ERROR") == 1


@pytest.mark.parametrize("required", [["lsof"], []])
def test_an_older_bundle_without_the_transports_still_deploys(node: Node, required: list[str]) -> None:
    node.has(GLIBC[1], *(Rpm(name) for name in NAMES["el"]["base"] if name not in required), host="cn2")
    node.repositories, node.context.node["bundle"] = [], {"path": "old.tar"}
    rpms = {"distribution": "rhel", "release": "8.10" if required else "8.8", "provides": NAMES["el"]["base"]}
    node.context.bundle_record = {"file": "old.tar", "arch": "aarch64", "rpms": rpms}
    missing = node.find()
    assert (missing["missing"], missing["unavailable"]) == (required, [])
    assert missing["left_out"] == {"infiniband": "The bundle lacks ucx-ib ucx-rdmacm ucx-cma."}
