"""The active release's own `fxstack accept`, run as an ordinary user."""

import json
import os
import select
import subprocess
import tempfile
from typing import List

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._core.process import become, clean_environment, tail


def measure(prefix: Prefix, release: str, user: str, launch: List[str], arguments: List[str]) -> List[Json]:
    """The record of each run. `launch` is only for the scheduler, which has read it by now."""
    path = prefix.releases / release
    become(user)
    if os.geteuid() == 0:
        raise FxstackError("Jobs never run as root. Set fxstack_job_user to an ordinary account.")
    command = [str(path / "bin/fxstack"), "accept", "--json", "--output=", *arguments]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        null = subprocess.DEVNULL
        child = subprocess.Popen(command, env=clean_environment(), stdin=null, stdout=output, stderr=errors)
        connection = select.poll()
        connection.register(1, 0)  # tells only of its end: Ansible sends no signal when it is interrupted
        try:
            while child.poll() is None and not connection.poll(200):
                pass
        finally:
            child.terminate()
            child.wait()
        output.seek(0)
        errors.seek(0)
        try:
            return list(json.loads(output.read().decode())["runs"])
        except ValueError:
            said = tail(errors.read().decode("utf-8", "replace"), 40)
            raise FxstackError(f"`fxstack accept` ended with status {child.returncode}:\n{said}") from None
