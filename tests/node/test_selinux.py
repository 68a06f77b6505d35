"""The mirror's additions to the policy, through real semanage on a private copy of the installed policy."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import pytest

from tests.support import output, run, tool

SCRIPT = """
from fxstack._core.errors import FxstackError
from fxstack._node.system.selinux import allows_by_default, extend_policy
odd = "/data/a mirror (v1.2)+"
assert allows_by_default("/srv/fxstack/www", 8008) and not extend_policy("/srv/fxstack/www", 8008, False)
assert not allows_by_default(odd, 8008) and not allows_by_default("/srv/fxstack/www", 18008)
assert extend_policy(odd, 18008, True) and not allows_by_default(odd, 8008)
assert extend_policy(odd, 18008, False) and not extend_policy(odd, 18008, True)
assert allows_by_default(odd, 8008) and not allows_by_default(odd.replace(".", "x"), 8008)
try:
    extend_policy(odd, 22, False)
except FxstackError as error:
    print(error)
"""
PRIVATE = """set -e
for folder in /etc/selinux /var/lib/selinux; do
    copy=$(mktemp -d -p "$0")
    cp -a $folder/. "$copy"
    mount --bind "$copy" $folder
done
exec "$@"
"""


def test_an_odd_folder_and_port_are_allowed_once_and_a_taken_port_is_left(tmp_path: Path) -> None:
    tool("semanage"), tool("matchpathcon")
    if (
        os.geteuid()
        or os.path.exists("/sys/fs/selinux/enforce")
        or run("unshare", "--mount", "true").returncode
    ):
        pytest.skip("needs root, mount namespaces, and a kernel that runs no SELinux policy")
    printed = output("unshare", "--mount", "sh", "-c", PRIVATE, tmp_path, sys.executable, "-c", SCRIPT)
    assert printed.startswith("SELinux keeps port 22 for ssh_port_t.")
