"""Asking dnf about packages and installing them, with the site's proxy and repositories.

A new ansible-core cannot reach dnf's bindings for Python 3.6, so its module is no use on EL8.
"""

import configparser
import contextlib
import glob
import io
import os
import re
import tempfile
from pathlib import Path
from typing import Dict, List
from urllib.parse import unquote, urlsplit

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, delete, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, tail
from fxstack._core.proxy import Proxy, ca_bundle
from fxstack._node.facts.records import PackageSources
from fxstack._node.system import packages

_DEAD_REPOSITORY = r"Error: Failed to (?:download metadata|synchronize cache) for repo '([^']+)':? *(.*)"
_DNF_CONF = "/etc/dnf/dnf.conf"
_GPG_KEYS = "/etc/pki/rpm-gpg/RPM-GPG-KEY-*"
_INSTALL_SECONDS = 6 * 3600


def query(_: Prefix, names: List[str], sources: PackageSources) -> Json:
    """Which of `names` can be had, and which repositories do not answer. dnf's own cache is left alone."""
    dead: Json = {}
    proxy = Proxy(**sources["proxy"]).with_port()
    environment = {**os.environ, **packages.IN_ENGLISH, **packages.bypass(proxy, sources)}
    with tempfile.TemporaryDirectory(prefix="fxstack-dnf-") as folder:
        command = ["dnf", "--quiet", "--assumeyes", "--config", write_conf(Path(folder), proxy, sources)]
        command += [f"--setopt={name}={folder}" for name in ("cachedir", "logdir", "persistdir")]
        command += ["--setopt=timeout=20", "--setopt=retries=1"]
        while True:
            skipped = [f"--disablerepo={name}" for name in dead]
            # By what packages provide, not by their names: on EL8, python3 comes from python36.
            question = ["repoquery", "--provides", "--whatprovides", ",".join(names)]
            status, output = attempt([*command, *skipped, *question], 900, environment)
            failed = re.search(_DEAD_REPOSITORY, output)
            if not status or not failed or failed.group(1) in dead:
                break
            dead[failed.group(1)] = proxy.redact(failed.group(2)) + proxy.tls_advice
    return {
        "available": sorted(set(names) & {line.partition(" ")[0] for line in output.splitlines()}),
        "dead_repositories": dead,
        "error": proxy.redact(tail(output, 3)) + proxy.tls_advice if status and not dead else "",
    }


def install(_: Prefix, names: List[str], sources: PackageSources) -> None:
    """This call has no terminal to hang up, so dnf ends its transaction even if the playbook is killed."""
    proxy = Proxy(**sources["proxy"]).with_port()
    environment = {**os.environ, **packages.bypass(proxy, sources)}
    folder = packages.make_run_folder()
    try:
        command = ["dnf", "--assumeyes", "--config", write_conf(folder, proxy, sources), "install", *names]
        status, output = attempt(command, _INSTALL_SECONDS, environment)
    finally:
        delete(folder)
    if status:
        raise FxstackError(
            f"dnf failed with status {status}:\n{proxy.redact(tail(output))}{proxy.tls_advice}"
        )


def write_conf(folder: Path, proxy: Proxy, sources: PackageSources) -> str:
    """The site's dnf.conf with our additions; the site's own files stay as they are."""
    conf = configparser.ConfigParser(interpolation=None, strict=False)
    conf["main"] = {}
    with contextlib.suppress(OSError):  # dnf takes a byte-order mark, and comments in any encoding
        conf.read_string(Path(_DNF_CONF).read_text(encoding="utf-8-sig", errors="replace"), _DNF_CONF)
    main = conf["main"]
    if proxy.url:
        main["proxy"] = proxy.url
        if proxy.user:
            main.update(proxy_username=_quoted(proxy.user), proxy_password=_quoted(proxy.password))
            main["proxy_auth_method"] = "basic"
    if proxy.ca_pem:
        write_atomically(folder / "ca.pem", ca_bundle(proxy).encode())
        main["sslcacert"] = str(folder / "ca.pem")
        if proxy.uses_tls:
            main["proxy_sslcacert"] = main["sslcacert"]
    if sources["repositories"]:
        main["reposdir"] = str(folder)  # holds no .repo file
        own = [key for key in sorted(glob.glob(_GPG_KEYS)) if not re.search("(?i)beta|test", key)]
        keys = sources["gpg_keys"] or ["file://" + key for key in own]
        for number, url in enumerate(sources["repositories"], 1):
            name = f"fxstack-{number}"
            conf[name] = {"name": name, **_addresses(url, keys), "gpgcheck": "1", "skip_if_unavailable": "0"}
            if sources["offline"]:  # one address serves each bundle in turn
                conf[name].update(proxy="_none_", metadata_expire="0")
    if sources["offline"]:
        main["plugins"] = "0"  # subscription-manager's would wait for its server
        main["best"] = "0"  # an older -devel package may be the one that fits the node's glibc
    text = io.StringIO()
    conf.write(text, space_around_delimiters=False)
    write_atomically(folder / "dnf.conf", text.getvalue().encode(), 0o600)
    return str(folder / "dnf.conf")


def _quoted(value: str) -> str:
    """dnf strips spaces from a value's ends, and then one pair of quotes."""
    return f'"{value}"' if value != value.strip() or re.fullmatch(r"(['\"]).*\1", value) else value


def _addresses(url: str, keys: List[str]) -> Dict[str, str]:
    """dnf writes addresses into its errors and into logs that all can read, so the login goes apart."""
    parts = urlsplit(url)
    login = parts.netloc.rpartition("@")[0]
    found = {"baseurl": url, "gpgkey": " ".join(keys)}
    if login:
        found = {name: text.replace(f"://{login}@", "://") for name, text in found.items()}
        found["username"] = _quoted(unquote(parts.username or ""))
        found["password"] = _quoted(unquote(parts.password or ""))
    return found
