"""The OS package repositories of this host, and the lines of apt.conf that reach them by a proxy."""

import contextlib
import glob
import re
from pathlib import Path
from typing import List

_REPOSITORY_FILES = ("/etc/yum.repos.d/*.repo", "/etc/apt/sources.list", "/etc/apt/sources.list.d/*")


def repository_urls() -> List[str]:
    """The addresses in this host's own dnf and apt settings."""
    urls = []
    for file in sorted(file for pattern in _REPOSITORY_FILES for file in glob.glob(pattern)):
        with contextlib.suppress(OSError):
            text = re.sub(r"(?m)^\s*#.*", "", Path(file).read_text(encoding="utf-8", errors="replace"))
            urls += re.findall(r"https?://[^\s,]+", text)
    return urls


def apt_exceptions(no_proxy: List[str]) -> List[str]:
    """Lines for apt.conf. With no_proxy alone, apt sends CONNECT to an HTTPS server as to a proxy."""
    if "*" in no_proxy:  # apt takes that for a host's name
        return [f'Acquire::{scheme}::Proxy "DIRECT";' for scheme in ("http", "https")]
    hosts = [host for host in no_proxy if re.fullmatch(r"\w[\w.-]*", host)]
    return [f'Acquire::{scheme}::Proxy::{host} "DIRECT";' for scheme in ("http", "https") for host in hosts]


def apt_trust(bundle: Path) -> List[str]:
    """Lines for apt.conf. The one for http serves a proxy that speaks TLS."""
    return [f'Acquire::{scheme}::CaInfo "{bundle}";' for scheme in ("http", "https")]
