"""Each check, on a healthy A64FX node with one thing changed."""

from __future__ import annotations

import random
import re
import sys

import pytest

from fxstack import _checks
from fxstack._checks import doctor, fapolicyd
from fxstack._checks.model import Needs, no_missing_packages, render
from fxstack._core import code
from fxstack._core.files import Json
from fxstack._core.findings import Finding, error, warning
from fxstack._core.prefix import Prefix
from fxstack._node.facts import node_facts
from fxstack._stacks import stacks
from tests.support import GIB, REPO, call, output, write
from tests.support.nodes import FUJITSU_MPI, GCC_8, OPEN_MPI, PLATFORM_PYTHON, PYTHON_311, facts

BUILDER = {**stacks.find("tf2.20").requirements(), "builds": True, "installs": True, "writes_prefix": True}
PEER = {"name": "cn2", "address": "192.0.2.2", "blocked": False, "ssh_error": ""}
CENTOS = {"os__id": "centos"}
NOBODY = {"job_user__name": "nobody"}
SELINUX = {"selinux_enforcing": True, "job_user__home_fs": "nfs4"}
SMALL_BUILD_DISK = {"paths__build__free": 2 * GIB, "paths__build__device": 2}
READ_ONLY = {"paths__prefix__writable": False}
MPI_RUNTIME = {"mpis": [{**OPEN_MPI, "include_dirs": [], "library_dirs": [], "libraries": []}]}
NO_TOOLSET = {"purposes": ["compiler"], "unavailable": ["gcc-toolset-12-gcc-c++"]}
NO_JOB = "Access denied by pam_slurm_adopt: you have no active jobs on this node"
# Of the kinds that fapolicyd ships, in its order.
RULES = [
    "%scripts=text/x-lua,text/x-python",
    "allow perm=any uid=0 : dir=/var/tmp/",
    "allow perm=any uid=0 trust=1 : all",
    "allow perm=open exe=/usr/bin/rpm : all",
    "deny_audit perm=any pattern=ld_so : all",
    "deny_audit perm=any all : ftype=application/x-bad-elf",
    "allow perm=open all : ftype=%scripts trust=1",
    "deny_audit perm=any all : ftype=%scripts",
    "allow perm=any all : ftype=text/x-shellscript",
    "deny_audit perm=execute all : all",
    "allow perm=open all : all",
]
ALLOW = "allow perm=any all : dir=/opt/fxstack/"


def policy(rules: list[str] | None) -> Json:
    return {"fapolicyd": {"file_systems": ["xfs", "tmpfs"], "rules": rules}}


def review(node: Json, needs: Json) -> list[Finding]:
    return _checks.review(facts(**node), Needs(**{**BUILDER, **needs}))


def peer(**changes: object) -> Json:
    return {"peers": [{**PEER, **changes}]}


def packages(**found: object) -> Json:
    return {"packages": {**no_missing_packages(), "can_install": True, **found}}


# The finding, the changed facts, the changed needs, and words that it must hold.
FIRING = [
    ("error os", {"glibc": "2.17"}, {}, "glibc 2.17; tf2.20 needs 2.28"),
    ("error os", {"glibc": "2.9"}, {}, "glibc 2.9"),
    ("warning os", {"os__major": "10"}, {}, "is not supported"),
    ("warning os", {"os__family": "other"}, {}, "is not supported"),
    ("error architecture", {"arch": "ppc64le"}, {}, "not ppc64le"),
    ("warning a64fx", {"a64fx": False}, {}, "not an A64FX"),
    ("error page-size", {"page_size": 262144}, {}, "256 KiB"),
    ("warning page-size", {"page_size": 4096}, {}, "are 4 KiB"),
    ("error memory", {"memory_available": GIB}, {}, "1.0 GiB"),
    ("warning memory", {"memory_available": GIB}, {"installs": False}, "1.0 GiB"),
    ("warning memory", {"memory_available": 2 * GIB}, {}, "2.0 GiB"),
    ("warning clock", {}, {"clock_skew": 6}, "6 s ahead of"),
    ("error clock", {}, {"clock_skew": -3601}, "3601 s behind"),
    ("error repositories", {}, packages(dead_repositories={"baseos": "404"}), "baseos does not answer: 404"),
    ("error repositories", CENTOS, packages(dead_repositories={"baseos": "404"}), "mirrors are retired"),
    ("error repositories", CENTOS, packages(dead_repositories={"fxstack-1": "404"}), "Repair it"),
    ("error repositories", {}, packages(error="rpmdb is broken"), "rpmdb is broken"),
    ("error packages", {}, packages(unavailable=["tk", "tcsh"]), "has tk tcsh"),
    ("warning packages", {}, packages(missing=["tk"], can_install=False), "dnf install tk"),
    ("warning packages", {"os__family": "debian"}, packages(missing=["git"], can_install=False), "apt-get"),
    ("error protected", {}, packages(refusal="dnf would.", needs_changed=["glibc"]), "add glibc to"),
    ("error transaction", {}, packages(refusal="dnf says: nothing provides x"), "nothing provides x"),
    ("warning left-out", {}, packages(left_out={"modules": "Why."}), "Install environment-modules"),
    ("error compiler", {"compilers": [], "os__release": "8.4"}, {}, "Before 8.5, EL has no GCC 11"),
    ("error compiler", {"compilers": []}, packages(**NO_TOOLSET), "Enable AppStream"),
    ("warning mpi", MPI_RUNTIME, {}, "Gloo alone"),
    ("error slurm-adopt", {}, peer(ssh_error=NO_JOB), "fxstack_train_executor: slurm"),
    ("error slurm-adopt", {}, {**peer(ssh_error=NO_JOB), "places_keys": True}, "refuses trainer on cn2"),
    (
        "warning slurm-adopt",
        {"pam_slurm_adopt": True},
        {**peer(ssh_error="denied"), "places_keys": True},
        "a job",
    ),
    ("error fapolicyd", policy(RULES), {}, f"put `{ALLOW}` in"),
    ("error fapolicyd", policy([*RULES, ALLOW]), {}, "in /opt/fxstack that"),
    (
        "error fapolicyd",
        {**policy([ALLOW, *RULES]), "paths__build__real": "/scratch"},
        {},
        "in /scratch that",
    ),
    ("warning fapolicyd", policy(RULES), {"installs": False}, "does not trust"),
    ("warning fapolicyd", policy(None), {}, "may deny"),
    ("warning git", {"git": "1.8.3.1"}, {}, "version 1.8.3.1"),
    ("warning git", {"git": None}, {}, "not installed"),
    ("error tools", {"tools": ["ssh"]}, {}, "make and patch"),
    ("error python", {}, {"python": "/site/python"}, "/site/python does not run"),
    ("error python", {"adopted_python": PLATFORM_PYTHON}, {"python": "/site/python"}, "is Python 3.6.8"),
    ("error compiler", {"compilers": [GCC_8]}, {}, "found /usr/bin/g++ 8.5.0"),
    ("error compiler", {"compilers": []}, {"compiler": "/site/FCC"}, "no GCC at /site/FCC"),
    ("error compiler", {"compilers": []}, packages(purposes=["compiler"], can_install=False), "found none"),
    ("warning mpi", {"mpis": []}, {}, "Gloo alone"),
    ("error mpi", {"mpis": []}, {"mpi_root": "/site/mpi"}, "is in /site/mpi"),
    ("error mpi", {}, {"mpi": "fujitsu"}, "of the kind fujitsu"),
    ("error prefix-writable", READ_ONLY, {}, "/opt/fxstack cannot be written"),
    ("error prefix-writable", READ_ONLY, {"another_host_writes": True}, "cannot be written"),
    ("error prefix-writable", {**READ_ONLY, "paths__prefix__fs": "nfs"}, {}, "root_squash"),
    ("error build-writable", {"paths__build__writable": False}, {}, "fxstack_build_dir"),
    ("error prefix-readable", {"paths__prefix__closed_to_job_user": "/opt"}, {}, "trainer cannot enter /opt"),
    ("warning prefix-readable", {"paths__prefix__closed_to_others": "/opt"}, {}, "chmod o+x /opt"),
    ("warning prefix-owner", {"paths__prefix__foreign_owner": "/opt"}, {}, "owns /opt"),
    ("error noexec", {"paths__prefix__noexec": True}, {}, "fxstack_prefix"),
    ("error noexec", {"paths__build__noexec": True}, {}, "fxstack_build_dir"),
    ("warning noexec", {"paths__temp__noexec": True}, {}, "TMPDIR"),
    ("error disk", {"paths__prefix__free": 3 * GIB}, {}, "3.0 GiB free"),
    ("error disk", SMALL_BUILD_DISK, {}, "fxstack_build_dir"),
    ("error build-path", {"paths__build__real": "/my scratch"}, {}, "/my scratch"),
    ("warning network-fs", {"paths__build__fs": "lustre"}, {}, "on lustre"),
    ("error overlap", {"paths__build__real": "/opt/fxstack/.fxstack/b"}, {}, "fxstack_build_dir"),
    ("error overlap", {}, {"compiler": "/opt/fxstack/aarch64/current/bin/g++"}, "fxstack_compiler"),
    ("error overlap", {}, {"mpi_root": "/opt/"}, "The prefix lies in fxstack_mpi_root"),
    ("error overlap", {}, {"cache_dir": "/opt/fxstack"}, "The prefix lies in fxstack_cache_dir"),
    ("error overlap", {"paths__prefix__real": "/a/x86_64/releases/b"}, {}, "inside another prefix"),
    ("error job-user", {"job_user__uid": None}, {}, "no user trainer"),
    ("error job-user", {"job_user__uid": 0}, {}, "not run as root"),
    ("error job-user", {"root": False}, {}, "Only root can run jobs as trainer"),
    ("error job-user", NOBODY, peer(), "who can log in"),
    ("error names", {}, peer(address=""), "Cannot resolve cn2"),
    ("error names", {}, peer(address="127.0.1.1"), "loopback"),
    ("error ssh", {}, peer(ssh_error="Permission denied"), "cannot SSH to cn2 unasked: Permission denied"),
    ("error firewall", {}, peer(blocked=True), "ports of cn2"),
    ("warning selinux", SELINUX, peer(), "use_nfs_home_dirs"),
    ("warning memlock", {"memlock": 65536}, {}, "64 KiB"),
]

QUIET = {
    "healthy": ({}, {}),
    "healthy-peer": ({}, peer()),
    "x86-login-node": ({"arch": "x86_64", "a64fx": False, "page_size": 4096}, {}),
    "el9": ({"os__major": "9", "glibc": "2.34"}, {}),
    "debian": ({"os__family": "debian", "os__major": "12"}, {}),
    "ordinary-user-in-own-home": (
        {"root": False, "job_user__is_caller": True, "paths__prefix__closed_to_others": "/home/me"},
        {},
    ),
    "just-enough-memory-and-disk": ({"memory_available": 3 * GIB, "paths__prefix__free": 3.5 * GIB}, {}),
    "small-skew": ({}, {"clock_skew": -5}),
    "packages-to-come": (
        {"git": None, "tools": [], "compilers": [], "mpis": []},
        packages(missing=["git"], purposes=["build", "compiler", "mpi"]),
    ),
    "no-build-tools-on-other-nodes": ({"git": None, "tools": [], **MPI_RUNTIME}, {"builds": False}),
    "no-build-tools-with-nothing-to-build": ({"git": None, "tools": []}, {"installs": False}),
    "mpi-headers-to-come": (MPI_RUNTIME, packages(purposes=["mpi-headers"])),
    "exempt-from-pam-slurm-adopt": ({"pam_slurm_adopt": True}, peer()),
    "fapolicyd-allows-the-prefix": (policy([ALLOW, *RULES]), {}),
    "fapolicyd-allows-a-group": (policy(["allow perm=any gid=hpc : dir=/srv/,/opt/", *RULES]), {}),
    "fapolicyd-does-not-watch-it": ({**policy(RULES), "paths__prefix__fs": "lustre"}, {}),
    "git-2.0": ({"git": "2.0"}, {}),
    "adopted-python": ({"adopted_python": PYTHON_311}, {"python": "/site/python"}),
    "python-to-build": ({"pythons": [PLATFORM_PYTHON]}, {}),
    "not-the-builder": (
        {"compilers": [], "tools": [], "paths__build__noexec": True, "paths__build__fs": "nfs"},
        {"builds": False},
    ),
    "gloo-on-purpose": ({"mpis": []}, {"mpi": "none"}),
    "fujitsu-mpi": ({"mpis": [FUJITSU_MPI]}, {"mpi": "fujitsu", "mpi_root": FUJITSU_MPI["root"]}),
    "read-only-share": ({**READ_ONLY, "paths__prefix__fs": "nfs"}, {"another_host_writes": True}),
    "already-installed": ({"paths__prefix__free": 0, "paths__build__writable": False}, {"installs": False}),
    "names-that-only-start-alike": ({}, {"mpi_root": "/opt/fx", "cache_dir": "/opt/fxstack/.fxstack-cache"}),
    "prefix-under-usr": ({"paths__prefix__real": "/usr/local/fxstack"}, {"mpi_root": "/usr"}),
    "home-as-prefix": ({"paths__prefix__real": "/home/me"}, {"cache_dir": "/home/me/.cache/fxstack"}),
    "nobody-on-one-node": (NOBODY, {}),
    "keys-to-come": ({}, {**peer(ssh_error="denied"), "places_keys": True}),
    "ports-to-open": ({}, {**peer(blocked=True), "opens_firewall": True}),
    "selinux-allows-nfs-homes": ({**SELINUX, "selinux_nfs_homes": True}, peer()),
    "memlock-without-infiniband": ({"memlock": 65536, "infiniband": False}, {}),
}


@pytest.mark.parametrize(("expected", "node", "needs", "words"), FIRING, ids=[row[0] for row in FIRING])
def test_a_fault_gives_one_finding_with_a_fix(expected: str, node: Json, needs: Json, words: str) -> None:
    (found,) = review(node, needs)
    assert f"{found.level} {found.id}" == expected
    assert words in f"{found.finding} {found.fix}"
    assert found.fix


@pytest.mark.parametrize("case", QUIET)
def test_what_is_fine_gives_no_finding(case: str) -> None:
    assert review(*QUIET[case]) == []


@pytest.mark.parametrize("seed", range(20))
def test_a_fapolicyd_rule_helps_only_before_the_first_denial_and_only_its_folder(seed: int) -> None:
    rng, rules = random.Random(seed), list(RULES)
    for noise in (
        "allow",
        "nonsense : ",
        "allow perm=any all : dir=/opt/fxstack2/",
        "%empty=",
        "deny uid=7 : all",
    ):
        rules.insert(rng.randint(0, len(rules)), noise)
    place = rng.randint(0, len(rules))
    is_late = place > rules.index("deny_audit perm=any all : ftype=%scripts")
    rules.insert(place, ALLOW)
    assert fapolicyd.denies(rules, "/opt/fxstack", as_root=False) == is_late
    assert fapolicyd.denies(rules, "/opt/fxstack3", as_root=False)
    assert [fapolicyd.denies(rules, "/var/tmp", as_root) for as_root in (True, False)] == [False, True]


def test_every_check_has_a_firing_case() -> None:
    """Those for Spack and for a release have tests of their own."""
    files = (REPO / "src/fxstack/_checks").glob("*.py")
    text = "".join(file.read_text() for file in files if file.stem not in ("spack", "doctor"))
    ids = set(re.findall(r'\b(?:error|warning|level)\(\s*"([\w-]+)"', text))
    assert ids == {row[0].split()[1] for row in FIRING}


def test_the_healthy_node_has_the_shape_of_real_facts(prefix: Prefix) -> None:
    def shape(value: object) -> object:
        return {key: shape(item) for key, item in value.items()} if isinstance(value, dict) else None

    assert shape(call(prefix, node_facts.facts)) == shape(facts())


def test_the_compiler_fix_on_debian_names_no_rpm() -> None:
    (found,) = review({"os__family": "debian", "compilers": []}, {})
    assert "gcc-toolset" not in found.fix


def test_a_report_puts_errors_first_and_merges_alike_hosts() -> None:
    findings = [(f"cn{number}", warning("clock", "Late.", "Wind it.")) for number in range(400)]
    assert render([*findings, ("cn7", error("disk", "Full.", "Empty it."))]).splitlines() == [
        "ERROR [disk] cn7: Full.",
        "    Fix: Empty it.",
        "WARNING [clock] cn0, cn1, cn2, cn3, cn4, cn5 and 394 more: Late.",
        "    Fix: Wind it.",
    ]


def test_doctor_names_what_pythonpath_hides(tmp_path) -> None:
    ours = "release/lib/python3.11/site-packages"
    for file in (f"{ours}/numpy/__init__.py", f"{ours}/six.py", "old/numpy/__init__.py", "mine/model.py"):
        write(tmp_path / file)
    search_path = ":".join(str(tmp_path / folder) for folder in ("mine", "old", "absent", ours))
    (finding,) = doctor.shadowing(tmp_path / "release", search_path)
    assert f"{tmp_path}/old hides the release's numpy." in finding.finding


def test_the_checks_load_from_the_code_that_a_release_holds(tmp_path) -> None:
    for name, text in code.of_release().items():
        write(tmp_path / name, text)
    output(sys.executable, "-S", "-E", "-c", "import fxstack._checks.doctor", cwd=tmp_path)
