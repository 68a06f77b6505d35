"""Asking apt about packages, and giving it the proxy for one run."""

from typing import List

from fxstack._core.files import Json, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt
from fxstack._core.proxy import Proxy, ca_bundle
from fxstack._core.repositories import apt_exceptions, apt_trust
from fxstack._node.facts.records import PackageSources
from fxstack._node.system import packages


def query(_: Prefix, names: List[str]) -> List[str]:
    known = attempt(["apt-cache", "pkgnames"], timeout=120)[1].split()
    return [name for name in names if name in known]


def configure(_: Prefix, sources: PackageSources) -> Json:
    folder, proxy = packages.make_run_folder(), Proxy(**sources["proxy"]).with_port()
    lines = []
    if proxy.url:
        lines += [f'Acquire::{scheme}::Proxy "{proxy.url_with_login}";' for scheme in ("http", "https")]
        lines += apt_exceptions(packages.direct_hosts(proxy, sources))
    if proxy.ca_pem:
        write_atomically(folder / "ca.pem", ca_bundle(proxy).encode())
        lines += apt_trust(folder / "ca.pem")
        folder.chmod(0o711)  # apt downloads as the user _apt
    write_atomically(folder / "apt.conf", "\n".join(lines).encode() + b"\n", 0o600)
    environment = {"APT_CONFIG": str(folder / "apt.conf"), **packages.bypass(proxy, sources)}
    return {"folder": str(folder), "environment": environment}
