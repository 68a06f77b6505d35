"""Jobs that prove a release, run as an ordinary user through the release's own `fxstack run`."""

import json
import os
import time
from typing import List

from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._node import releases
from fxstack._node.prefix import Prefix
from fxstack._node.process import attempt, become, tail

_ATTRIBUTE_CACHE_SECONDS = 70  # NFS may hide another node's new file for a minute


def sample(
    prefix: Prefix,
    release: str,
    user: str,
    launch: List[str],
    arguments: List[str],
    timeout: int,
    shared: bool,
) -> Json:
    path = prefix.releases / release
    deadline = time.time() + (_ATTRIBUTE_CACHE_SECONDS if shared else 0)
    while not (path / releases.MANIFEST).is_file():
        if time.time() >= deadline:
            raise FxstackError(f"{path} is not installed here. See the errors of the host that installs it.")
        time.sleep(1)
    become(user)
    if os.geteuid() == 0:
        raise FxstackError("Jobs never run as root. Set fxstack_job_user to an ordinary account.")
    fxstack = str(path / "bin/fxstack")
    status, output = attempt(
        [fxstack, "run", *launch, "--", fxstack, "sample", *arguments, "--json"], timeout
    )
    results = [line[line.index('{"sample"') :] for line in output.splitlines() if '{"sample"' in line]
    if status or not results:
        raise FxstackError(
            f"The {arguments[0]} job failed in {path} as {user} (status {status}). "
            f"`{fxstack} doctor` may say why. The job ended with:\n{tail(output, 40)}"
        )
    return dict(json.JSONDecoder().raw_decode(results[-1])[0])
