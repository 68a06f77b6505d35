"""The parsers behind a node's facts, and this machine's facts."""

from __future__ import annotations

import os
from pathlib import Path

import pytest

from fxstack._core import remote
from fxstack._core.errors import FxstackError
from fxstack._core.prefix import Prefix
from fxstack._node.facts import node_facts
from tests.support import ARCH, LocalConnection, call, write

CPU = """processor\t: {number}
BogoMIPS\t: 200.00
Features\t: fp asimd evtstrm sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm fcma dcpop sve
CPU implementer\t: {implementer}
CPU architecture: 8
CPU variant\t: 0x1
CPU part\t: {part}
CPU revision\t: 0
"""

MOUNTS = r"""/dev/sda1 / xfs rw,relatime 0 0
tmpfs /tmp tmpfs rw,nosuid,noexec 0 0
auto.home /home autofs rw 0 0
nas:/home /home nfs4 rw,vers=4.2 0 0
/dev/sdb1 /home/me/local\040disk ext4 rw 0 0
mds@o2ib:/fefs /fefs lustre rw,flock 0 0
nsfs net:[4026532] nsfs rw 0 0"""


@pytest.mark.parametrize(
    ("implementer", "part", "expected"),
    [("0x46", "0x001", True), ("0x41", "0xd40", False), ("0x46", "0x003", False), ("0x51", "0x001", False)],
)
def test_an_a64fx_is_known_by_implementer_and_part(implementer: str, part: str, expected: bool) -> None:
    cpuinfo = "\n".join(CPU.format(number=n, implementer=implementer, part=part) for n in range(48))
    assert node_facts.is_a64fx(cpuinfo) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="8.10"', ("rhel", "el", "8")),
        ('ID="centos"\nID_LIKE="rhel fedora"\n\nVERSION_ID="8"', ("centos", "el", "8")),
        ("# a comment\nID='rocky'\nVERSION_ID=9.4", ("rocky", "el", "9")),
        ('ID="miraclelinux"\nID_LIKE="rhel fedora"\nVERSION_ID="8"', ("miraclelinux", "el", "8")),
        ('ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"', ("ubuntu", "debian", "24")),
        ("ID=debian", ("debian", "debian", "")),
        ("ID=fedora\nVERSION_ID=41", ("fedora", "other", "41")),
        ("", ("unknown", "other", "")),
    ],
)
def test_os_release_gives_the_family_and_major_version(text: str, expected: tuple[str, ...]) -> None:
    system = node_facts.parse_os_release(text)
    assert (system["id"], system["family"], system["major"]) == expected


def test_the_systems_name_loses_only_its_quotes() -> None:
    assert node_facts.parse_os_release('PRETTY_NAME="Bob\'s \\"Linux\\" 8"')["name"] == 'Bob\'s "Linux" 8'


@pytest.mark.parametrize(
    ("path", "fs", "noexec"),
    [
        ("/opt/fxstack", "xfs", False),
        ("/tmp", "tmpfs", True),
        ("/tmpfiles", "xfs", False),
        ("/home/me", "nfs4", False),
        ("/home/me/local disk/build", "ext4", False),
        ("/fefs/apps", "lustre", False),
    ],
)
def test_a_path_is_on_the_deepest_and_latest_mount(path: str, fs: str, noexec: bool) -> None:
    assert node_facts.mount_of(path, MOUNTS) == {"fs": fs, "noexec": noexec}


def test_probing_describes_a_prefix_without_making_it(prefix: Prefix, tmp_path: Path) -> None:
    tmp_path.chmod(0o700)
    facts = call(prefix, node_facts.facts, job_user="no-such-user", build_dir=os.devnull)
    assert os.listdir(tmp_path) == []
    folder = facts["paths"]["prefix"]
    assert (folder["path"], folder["writable"]) == (str(prefix.root), True)
    assert folder["closed_to_others"] == str(tmp_path)
    assert not facts["paths"]["build"]["writable"]
    assert facts["job_user"]["uid"] is None
    assert (facts["arch"], facts["root"], facts["deployed"]) == (ARCH, os.geteuid() == 0, False)


def test_a_prefix_below_a_file_is_not_writable(tmp_path: Path) -> None:
    facts = call(Prefix(write(tmp_path / "file") / "prefix", ARCH), node_facts.facts)
    assert not facts["paths"]["prefix"]["writable"]


def test_a_tilde_is_the_home_on_the_node() -> None:
    facts = remote.Remote(LocalConnection("export HOME=/nowhere/me").run, "~/apps/").call(node_facts.facts)
    assert facts["paths"]["prefix"]["path"] == "/nowhere/me/apps"


def test_a_tilde_that_names_no_user_is_refused() -> None:
    # A slip for ~/fxstack-apps, which would otherwise be a folder of that name in /.
    with pytest.raises(FxstackError, match="~fxstack-apps"):
        remote.Remote(LocalConnection().run, "~fxstack-apps").call(node_facts.facts)


def test_reading_the_facts_writes_nothing_in_the_home(tmp_path: Path) -> None:
    assert remote.Remote(LocalConnection(f"export HOME={tmp_path}").run, "~/apps").call(node_facts.facts)[
        "software"
    ]
    assert list(tmp_path.iterdir()) == []
