"""Taking a run's key to Gloo's ranks.

horovodrun writes its environment on each rank's command line, where every user can read it. Whoever has the
key is sent the user's environment, so the key goes ahead, in a private file on each node.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from typing import Callable

from fxstack._core.errors import FxstackError
from fxstack._node.system.job_keys import ssh_options
from fxstack._runtime.launch import network

_AT_ONCE = 32
_AS_HOROVODRUN = ("-o", "StrictHostKeyChecking=no", "-o", "ConnectTimeout=30")
# A node under two names has the file already.
_WRITE = 'umask 077; set -C; if [ -O "$1" ]; then exit; fi; cat >"$1"'


class UndeliveredError(FxstackError):
    def __init__(self, host: str, status: int, said: str) -> None:
        super().__init__(said)
        self.host, self.status = host, status


def _file(greeting: str) -> str:
    return f"/tmp/fxstack-key-{greeting}"  # noqa: S108 (made anew, and read only if it is ours)


def deliver(key: str, greeting: str, hosts: list[str], given_up: Callable[[], object]) -> None:
    failures: list[UndeliveredError] = []
    write = ["/bin/sh", "-c", _WRITE, "sh", _file(greeting)]
    ssh = ["ssh", *ssh_options(os.environ.get("HOME", "/")), *_AS_HOROVODRUN, "--"]

    def send(host: str) -> None:
        if failures or given_up():
            return
        words = write if network.is_this_node(host) else [*ssh, host, shlex.join(write)]
        done = subprocess.run(words, input=key, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            failures.append(UndeliveredError(host, done.returncode, done.stderr))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(send, hosts))
    if failures:
        raise failures[0]


def read(greeting: str) -> str:
    with contextlib.suppress(OSError), open(_file(greeting), encoding="ascii") as file:
        if os.fstat(file.fileno()).st_uid == os.geteuid():
            return file.read()
    return ""


def discard(greeting: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(_file(greeting))
