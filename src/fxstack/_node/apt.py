"""Asking apt about packages, and giving it the proxy for one run."""

import re
from pathlib import Path
from typing import List

from fxstack._files import Json, write_atomically
from fxstack._node import packages
from fxstack._node.prefix import Prefix
from fxstack._node.process import attempt
from fxstack._node.proxy_files import ca_bundle
from fxstack._proxy import Proxy


def query(_: Prefix, names: List[str]) -> List[str]:
    known = attempt(["apt-cache", "pkgnames"], timeout=120)[1].split()
    return [name for name in names if name in known]


def configure(_: Prefix, sources: Json) -> Json:
    folder, proxy = packages.make_run_folder(), Proxy(**sources["proxy"]).with_port()
    lines = []
    if proxy.url:
        lines += [f'Acquire::{scheme}::Proxy "{proxy.url_with_login}";' for scheme in ("http", "https")]
        lines += exceptions(packages.direct_hosts(proxy, sources))
    if proxy.ca_pem:
        write_atomically(folder / "ca.pem", ca_bundle(proxy).encode())
        lines += trust(folder / "ca.pem")
        folder.chmod(0o711)  # apt downloads as the user _apt
    write_atomically(folder / "apt.conf", "\n".join(lines).encode() + b"\n", 0o600)
    environment = {"APT_CONFIG": str(folder / "apt.conf"), **packages.bypass(proxy, sources)}
    return {"folder": str(folder), "environment": environment}


def exceptions(no_proxy: List[str]) -> List[str]:
    """Lines for apt.conf. With no_proxy alone, apt sends CONNECT to an HTTPS server as to a proxy."""
    if "*" in no_proxy:  # apt takes that for a host's name
        return [f'Acquire::{scheme}::Proxy "DIRECT";' for scheme in ("http", "https")]
    hosts = [host for host in no_proxy if re.fullmatch(r"\w[\w.-]*", host)]
    return [f'Acquire::{scheme}::Proxy::{host} "DIRECT";' for scheme in ("http", "https") for host in hosts]


def trust(bundle: Path) -> List[str]:
    """Lines for apt.conf. The one for http serves a proxy that speaks TLS."""
    return [f'Acquire::{scheme}::CaInfo "{bundle}";' for scheme in ("http", "https")]
