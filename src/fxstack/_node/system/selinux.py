"""Letting a web server read a folder and bind a port under SELinux, without loosening the policy."""

import os
import re
from typing import List

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, output_of

_CONTENT, _PORT = "httpd_sys_content_t", "http_port_t"
_WEB_PORTS = (80, 443, 488, 8008, 8009, 8443)  # in every policy


def is_enabled() -> bool:
    return os.path.exists("/sys/fs/selinux/enforce")


def allows_by_default(folder: str, port: int) -> bool:
    return port in _WEB_PORTS and _is_content(folder)


def allow_web(_: Prefix, folder: str, port: int, check: bool) -> List[Diff]:
    if not is_enabled():
        return []
    commands = extend_policy(folder, port, check)
    if os.path.isdir(folder) and _run("restorecon", "-R", "-v", *(["-n"] if check else []), folder):
        commands.append(f"restorecon -R {folder}")
    return diffs.of_lines("SELinux", [], commands)


def extend_policy(folder: str, port: int, check: bool) -> List[str]:
    """Returns the commands that it takes."""
    changes: List[List[str]] = []
    if not _is_content(folder):
        pattern = re.sub(rb"[^\w/-]", lambda found: b"\\x%02x" % found.group()[0], _real(folder)).decode()
        changes.append(["fcontext", "--add", "--type", _CONTENT, pattern + "(/.*)?"])
    if port not in _WEB_PORTS:
        rows = [
            row.replace(",", " ").split() for row in _run("semanage", "port", "--list", "-n").splitlines()
        ]
        kinds = [row[0] for row in rows if row[1:2] == ["tcp"] and str(port) in row[2:]]
        if kinds and _PORT not in kinds:
            raise FxstackError(
                f"SELinux keeps port {port} for {kinds[0]}. Set fxstack_mirror_port to another."
            )
        if not kinds:
            changes.append(["port", "--add", "--type", _PORT, "--proto", "tcp", str(port)])
    for arguments in [] if check else changes:
        _run("semanage", *arguments)
    return [" ".join(["semanage", *arguments]) for arguments in changes]


def _real(folder: str) -> bytes:
    return os.fsencode(os.path.realpath(folder))


def _is_content(folder: str) -> bool:
    return f":{_CONTENT}" in output_of("matchpathcon", "-n", os.path.realpath(folder) + "/file")


def _run(*command: str) -> str:
    status, output = attempt(command, timeout=1800)
    if status:
        raise FxstackError(
            f"{command[0]} failed: {output}. Unset fxstack_mirror_dir and fxstack_mirror_port."
        )
    return output
