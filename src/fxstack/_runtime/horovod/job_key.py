"""The key by which horovodrun's servers know the processes of their own job.

Local processes inherit it, and remote ones read it from standard input, so it is on no command line.
"""

from __future__ import annotations

import copy
import hmac
import os
import secrets
import shlex
import urllib.request
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any

# The patch to http_store.cc has these two names as well.
VARIABLE = "HOROVOD_JOB_KEY"
_HEADER = "X-Horovod-Job-Key"

_NEW_KEY = secrets.token_hex(32)


def create() -> bytes:
    """Give this launcher a key of its own, even if it runs inside another job."""
    os.environ[VARIABLE] = _NEW_KEY
    return read()


def read() -> bytes:
    """Empty where Ray or Spark starts the job in place of horovodrun."""
    return os.environ.get(VARIABLE, "").encode()


def removed_from(settings: Any) -> Any:
    """A copy of horovodrun's settings that may go on a command line."""
    public = copy.copy(settings)
    if settings.key == read():
        public.key = None
    return public


def receiving(command: str) -> str:
    """A remote shell's command that takes the key from `sending` first."""
    return f"read -r {VARIABLE}; export {VARIABLE}; {command}"


def sending(ssh_command: str) -> str:
    # printf is built into the shell, so no process has the value as an argument.
    return f"printf '%s\\n' \"${VARIABLE}\" | {ssh_command}"


def receiving_in_any_shell(command: str) -> str:
    """As one argument of ssh, for a login shell that may be tcsh."""
    return shlex.quote("sh -c " + shlex.quote(receiving(command)))


def urlopen(request: urllib.request.Request) -> Any:
    request.add_header(_HEADER, read().decode())
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    return without_proxy.open(request)


class Handler(BaseHTTPRequestHandler):
    """Refuses a request without the key, whatever its method, before its body is read."""

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        if hmac.compare_digest(self.headers.get(_HEADER, "").encode(), read()):
            return True
        self.send_error(HTTPStatus.FORBIDDEN, "This server belongs to another job")
        return False
