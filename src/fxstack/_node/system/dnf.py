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
from typing import Dict, List, Optional
from urllib.parse import unquote, urlsplit

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, delete, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.process import attempt, tail
from fxstack._core.proxy import Proxy, ca_bundle
from fxstack._node.facts.records import PackageOrder, PackageSources, Transaction
from fxstack._node.system import dnf_transaction, packages

_DEAD_REPOSITORY = r"Error: Failed to (?:download metadata|synchronize cache) for repo '([^']+)':? *(.*)"
_DNF_CONF = "/etc/dnf/dnf.conf"
_GPG_KEYS = "/etc/pki/rpm-gpg/RPM-GPG-KEY-*"
_INSTALL_SECONDS = 6 * 3600
# The settings that fxstack_proxy_clients leaves in the node's dnf.conf.
PROXY_MARK = "# Proxy settings written by fxstack for"
PROXY_END = "# End of fxstack's settings. Without them, this file has mode"
PROXY_BLOCK = re.compile(rf"(?ms)^{PROXY_MARK} .*?^{PROXY_END} (?P<mode>[0-7]{{3}})\.\n")


def query(_: Prefix, names: List[str], sources: PackageSources, order: Optional[PackageOrder] = None) -> Json:
    """Which of `names` can be had, which repositories do not answer, and what `order` would do.

    dnf's own cache is left alone, so one call answers all three from one download of the metadata.
    """
    dead: Json = {}
    proxy = Proxy(**sources["proxy"]).with_port()
    environment = {**os.environ, **packages.IN_ENGLISH, **packages.bypass(proxy, sources)}
    with tempfile.TemporaryDirectory(prefix="fxstack-dnf-") as folder:
        command = ["dnf", "--config", write_conf(Path(folder), proxy, sources)]
        command += [f"--setopt={name}={folder}" for name in ("cachedir", "logdir", "persistdir")]
        command += ["--setopt=timeout=20", "--setopt=retries=1"]
        while True:
            skipped = [f"--disablerepo={name}" for name in dead]
            # By what packages provide, not by their names: on EL8, python3 comes from python36.
            question = [
                "--quiet",
                "--assumeyes",
                "repoquery",
                "--provides",
                "--whatprovides",
                ",".join(names),
            ]
            status, output = attempt([*command, *skipped, *question], 900, environment)
            failed = re.search(_DEAD_REPOSITORY, output)
            if not status or not failed or failed.group(1) in dead:
                break
            dead[failed.group(1)] = proxy.redact(failed.group(2)) + proxy.tls_advice
        available = set(names) & {line.partition(" ")[0] for line in output.splitlines()}
        transaction = None
        if order and not status and not dead and available >= set(order["required"]):
            transaction = _resolve(command, environment, proxy, order)
    return {
        "available": sorted(available),
        "transaction": transaction,
        "dead_repositories": dead,
        "error": proxy.redact(tail(output, 3)) + proxy.tls_advice if status and not dead else "",
    }


def install(_: Prefix, order: PackageOrder, sources: PackageSources) -> Transaction:
    """Resolves afresh, and installs nothing if the result has a refusal.

    This call has no terminal to hang up, so dnf ends its transaction even if the playbook is killed.
    """
    proxy = Proxy(**sources["proxy"]).with_port()
    environment = {**os.environ, **packages.IN_ENGLISH, **packages.bypass(proxy, sources)}
    folder = packages.make_run_folder()
    try:
        command = ["dnf", "--config", write_conf(folder, proxy, sources)]
        # First, since --assumeno would also decline the key of a repository's signed metadata.
        status, output = attempt([*command, "--assumeyes", "makecache"], _INSTALL_SECONDS, environment)
        if not status:
            transaction = _resolve(command, environment, proxy, order)
            if transaction["changes"] and not transaction["refusal"]:
                held = dnf_transaction.held(packages.installed_rpms(), order["allow_changes"])
                command += ["--assumeyes", *dnf_transaction.arguments(transaction["names"], held)]
                status, output = attempt(command, _INSTALL_SECONDS, environment)
    finally:
        delete(folder)
    if status:
        raise FxstackError(
            f"dnf failed with status {status}:\n{proxy.redact(tail(output))}{proxy.tls_advice}"
        )
    return transaction


def _resolve(
    command: List[str], environment: Dict[str, str], proxy: Proxy, order: PackageOrder
) -> Transaction:
    found = dnf_transaction.resolve(
        lambda words: attempt([*command, *words], 900, environment), order, packages.installed_rpms()
    )
    found["refusal"] = proxy.redact(found["refusal"])
    found["left_out"] = {purpose: proxy.redact(reason) for purpose, reason in found["left_out"].items()}
    return found


def proxy_settings(proxy: Proxy, ca_file: str) -> Dict[str, str]:
    """Lines for the section [main]."""
    settings = {"proxy": proxy.url} if proxy.url else {}
    if proxy.user:
        settings.update(proxy_username=_quoted(proxy.user), proxy_password=_quoted(proxy.password))
        settings["proxy_auth_method"] = "basic"
    if proxy.ca_pem:
        settings["sslcacert"] = ca_file
        if proxy.uses_tls:
            settings["proxy_sslcacert"] = ca_file
    return settings


def write_conf(folder: Path, proxy: Proxy, sources: PackageSources) -> str:
    """The site's dnf.conf with our additions; the site's own files stay as they are."""
    conf = configparser.ConfigParser(interpolation=None, strict=False)
    conf["main"] = {}
    with contextlib.suppress(OSError):  # dnf takes a byte-order mark, and comments in any encoding
        sites = Path(_DNF_CONF).read_text(encoding="utf-8-sig", errors="replace")
        conf.read_string(PROXY_BLOCK.sub("", sites), _DNF_CONF)  # an earlier run's proxy may be out of date
    main = conf["main"]
    main.update(proxy_settings(proxy, str(folder / "ca.pem")))
    if proxy.ca_pem:
        write_atomically(folder / "ca.pem", ca_bundle(proxy).encode())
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
