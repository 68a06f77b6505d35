"""Finding a module system, pam_slurm_adopt and fapolicyd, in the files that their packages write."""

from __future__ import annotations

from pathlib import Path

import pytest

from fxstack._core.prefix import Prefix
from fxstack._node.facts import peers, site_setup
from tests.support import script, write


@pytest.fixture
def etc(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setattr(site_setup, "_ETC", tmp_path)
    for name in ("MODULESHOME", "LMOD_CMD"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (". /opt/ohpc/admin/lmod/lmod/init/bash >/dev/null", True),
        ("  . /usr/share/Modules/init/$shell", True),
        ("export MODULESHOME=/apps/tools", True),
        ("# . /usr/share/Modules/init/sh", False),
        ("export MODULEPATH=/apps/modulefiles", False),
    ],
)
def test_a_module_system_is_one_that_login_shells_start(etc: Path, line: str, expected: bool) -> None:
    write(etc / "profile.d/site.sh", f"umask 022\n{line}\n")
    assert site_setup.has_module_system() == expected


@pytest.mark.parametrize(
    ("sshd", "expected"),
    [
        ("-account   required   pam_slurm_adopt.so action_no_jobs=deny", True),
        ("account include password-auth", True),
        ("@include password-auth", True),
        ("#account required pam_slurm_adopt.so", False),
        ("auth substack password-auth\naccount include sshd\naccount include absent", False),
    ],
)
def test_pam_slurm_adopt_counts_in_the_account_rules_of_sshd(etc: Path, sshd: str, expected: bool) -> None:
    write(etc / "pam.d/sshd", f"account required pam_nologin.so\n{sshd}\n")
    write(etc / "pam.d/password-auth", "account required /usr/lib64/security/pam_slurm_adopt.so\n")
    assert site_setup.has_pam_slurm_adopt() == expected


def test_the_reason_of_pam_slurm_adopt_is_kept(
    prefix: Prefix, programs: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    reason = "Access denied by pam_slurm_adopt: you have no active jobs on this node"
    script(programs / "ssh", f"echo {reason} >&2; echo Connection closed by 127.0.0.1 port 22 >&2; exit 255")
    monkeypatch.setattr(peers, "become", lambda _: None)
    assert peers.reach(prefix, ["127.0.0.1"], "alice")[0]["ssh_error"] == reason


def test_fapolicyd_counts_while_it_runs_and_enforces(etc: Path, programs: Path) -> None:
    write(etc / "fapolicyd/fapolicyd.conf", "# permissive = 1\npermissive = 0\nwatch_fs = xfs,nfs4\n")
    assert site_setup.fapolicyd() is None
    script(programs / "systemctl", "exit 0")
    assert site_setup.fapolicyd() == {"file_systems": ["xfs", "nfs4"], "rules": None}
    write(etc / "fapolicyd/compiled.rules", "## Generated\n\ndeny_audit perm=execute all : all\n")
    assert site_setup.fapolicyd()["rules"] == ["deny_audit perm=execute all : all"]
    write(etc / "fapolicyd/fapolicyd.conf", "permissive = 1\n")
    assert site_setup.fapolicyd() is None
