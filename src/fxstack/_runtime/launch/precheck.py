"""A sample's input, checked on each rank's own node before any rank starts."""

from __future__ import annotations

import os
import subprocess

from fxstack._core.errors import BadInputError

_SECONDS = 120  # a slower check is left to the sample, which makes it again


def sample_words(command: list[str]) -> list[str]:
    """What follows `fxstack sample`, if that is the command."""
    return command[2:] if [os.path.basename(command[0]), *command[1:2]] == ["fxstack", "sample"] else []


def refusal(command: list[str], environment: dict[str, str]) -> str:
    if not sample_words(command):
        return ""
    try:
        done = subprocess.run(
            [*command, "--dry-run"],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    said = done.stderr.decode(errors="replace").rpartition("fxstack: ")[2].strip()
    return said[-2000:] if done.returncode == BadInputError.exit_status else ""
