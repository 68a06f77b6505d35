"""Who runs this playbook, and with which fxstack, for a prefix's history."""

from __future__ import annotations

import getpass
import os

from fxstack import __version__
from fxstack._core.files import Json
from fxstack._core.process import output_of
from fxstack._stacks import shipped


def admin() -> str:
    return f"{os.environ.get('SUDO_USER') or getpass.getuser()}@{os.uname().nodename}"


def event(how: str) -> Json:
    describe = ["git", f"--git-dir={shipped.ROOT}/.git", "rev-parse", "--short", "HEAD"]
    commit = output_of(*describe)  # empty unless this is a clone
    return {"how": how, "by": admin(), "fxstack": f"{__version__} ({commit})" if commit else __version__}
