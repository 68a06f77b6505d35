"""What pip would use on this host to reach a package index."""

from __future__ import annotations

import json
import netrc
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple, Sequence
from urllib.parse import urlsplit

from fxstack._core.errors import BadInputError

# pip's own parser merges its files, variables and built-in default. Where pip is not installed
# (RHEL's ansible-core), the copy that ensurepip carries answers.
_ASK_PIP = """
import glob, json, os, sys, sysconfig
bundled = sysconfig.get_path("stdlib") + "/ensurepip/_bundled"
for folder in (sysconfig.get_config_var("WHEEL_PKG_DIR"), bundled):
    sys.path += glob.glob(os.path.join(folder, "pip-*.whl")) if folder else []
from pip._internal.commands import create_command
options = create_command("download").parse_args([])[0]
print(json.dumps([getattr(options, name) or "" for name in sys.argv[1:]]))
"""


class PipSettings(NamedTuple):
    """By the names of pip's own options."""

    index_url: str = ""
    extra_index_urls: Sequence[str] = ()
    no_index: bool = False
    find_links: Sequence[str] = ()
    proxy: str = ""
    cert: str = ""
    client_cert: str = ""

    def __repr__(self) -> str:
        return "PipSettings()"  # the addresses may hold passwords


def ask_pip() -> PipSettings | None:
    """None if this Python has no working pip."""
    command = [sys.executable, "-c", _ASK_PIP, *PipSettings._fields]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode else PipSettings(*json.loads(done.stdout.splitlines()[-1]))


def netrc_login(url: str) -> tuple[str, str] | None:
    """The user and password for the host of `url`."""
    file = Path(os.environ.get("NETRC") or "~/.netrc").expanduser()
    try:
        found = netrc.netrc(str(file)).authenticators(urlsplit(url).hostname or "")
    except FileNotFoundError:
        return None
    except (netrc.NetrcParseError, OSError, UnicodeError):  # not echoed: it may quote a password
        raise BadInputError(
            f"Cannot read the logins in {file}. Write each as `machine HOST login USER password PASSWORD`."
        ) from None
    return (found[0] or found[1] or "", found[2] or "") if found else None
