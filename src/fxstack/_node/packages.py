"""Asking dnf and apt about packages, and giving them the proxy and repositories for one run."""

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

from fxstack._errors import FxstackError
from fxstack._files import Json, delete, write_atomically
from fxstack._node.prefix import Prefix
from fxstack._node.process import attempt, clean_environment, tail
from fxstack._node.proxy_files import ca_bundle
from fxstack._node.proxy_scheme import as_spoken
from fxstack._proxy import Proxy

_DEAD_REPOSITORY = r"Error: Failed to (?:download metadata|synchronize cache) for repo '([^']+)':? *(.*)"
_IN_ENGLISH = {"LC_ALL": "C.UTF-8", "LANGUAGE": "C"}  # the second outranks the first, and SSH passes it on
_DNF_CONF = "/etc/dnf/dnf.conf"
_GPG_KEYS = "/etc/pki/rpm-gpg/RPM-GPG-KEY-*"
_REPOSITORY_FILES = ("/etc/yum.repos.d/*.repo", "/etc/apt/sources.list", "/etc/apt/sources.list.d/*")
_RUN_FOLDER = "/run/fxstack-packages-"
_INSTALL_SECONDS = 6 * 3600


def missing(_: Prefix, family: str, names: List[str]) -> List[str]:
    if family == "el":
        command = ["rpm", "--query", "--whatprovides", *names]
        output = attempt(command, environment=clean_environment(**_IN_ENGLISH))[1]
        absent = set(re.findall(r"(?m)^no package provides (\S+)$", output))
    else:
        output = attempt(["dpkg-query", "--show", "--showformat=${Package} ${db:Status-Status}\\n", *names])[
            1
        ]
        absent = set(names) - set(re.findall(r"(?m)^(\S+) installed$", output))
    return [name for name in names if name in absent]


def query_dnf(_: Prefix, names: List[str], sources: Json) -> Json:
    """Which of `names` can be had, and which repositories do not answer. dnf's own cache is left alone."""
    dead: Json = {}
    proxy = as_spoken(Proxy(**sources["proxy"]))
    environment = {**os.environ, **_IN_ENGLISH, **_bypass(proxy, sources)}
    with tempfile.TemporaryDirectory(prefix="fxstack-dnf-") as folder:
        command = ["dnf", "--quiet", "--assumeyes", "--config", _write_dnf_conf(Path(folder), proxy, sources)]
        command += [f"--setopt={name}={folder}" for name in ("cachedir", "logdir", "persistdir")]
        command += ["--setopt=timeout=20", "--setopt=retries=1"]
        while True:
            skipped = [f"--disablerepo={name}" for name in dead]
            # By what packages provide, not by their names: on EL8, python3 comes from python36.
            query = ["repoquery", "--provides", "--whatprovides", ",".join(names)]
            status, output = attempt([*command, *skipped, *query], 900, environment)
            failed = re.search(_DEAD_REPOSITORY, output)
            if not status or not failed or failed.group(1) in dead:
                break
            dead[failed.group(1)] = proxy.redact(failed.group(2))
    return {
        "available": sorted(set(names) & {line.partition(" ")[0] for line in output.splitlines()}),
        "dead_repositories": dead,
        "error": proxy.redact(tail(output, 3)) if status and not dead else "",
    }


def query_apt(_: Prefix, names: List[str]) -> List[str]:
    known = attempt(["apt-cache", "pkgnames"], timeout=120)[1].split()
    return [name for name in names if name in known]


def install_with_dnf(prefix: Prefix, names: List[str], sources: Json) -> None:
    """A step has no terminal to hang up, so dnf ends its transaction even if the playbook is killed."""
    written = write_configuration(prefix, sources)
    try:
        command = ["dnf", "--assumeyes", "--config", written["dnf_conf"], "install", *names]
        status, output = attempt(command, _INSTALL_SECONDS, {**os.environ, **written["environment"]})
    finally:
        delete_configuration(prefix, written["folder"])
    if status:
        raise FxstackError(
            f"dnf failed with status {status}:\n{Proxy(**sources['proxy']).redact(tail(output))}"
        )


def write_configuration(_: Prefix, sources: Json) -> Json:
    """Files for one install, in a folder in memory that only root reads."""
    folder = Path(tempfile.mkdtemp(prefix=os.path.basename(_RUN_FOLDER), dir=os.path.dirname(_RUN_FOLDER)))
    proxy = as_spoken(Proxy(**sources["proxy"]))
    lines = []
    if proxy.url:
        lines += [f'Acquire::{scheme}::Proxy "{proxy.url_with_login}";' for scheme in ("http", "https")]
        lines += apt_exceptions(_direct_hosts(proxy, sources))
    dnf_conf = _write_dnf_conf(folder, proxy, sources)
    if proxy.ca_pem:
        lines += apt_trust(folder / "ca.pem")
        folder.chmod(0o711)  # apt downloads as the user _apt
    write_atomically(folder / "apt.conf", "\n".join(lines).encode() + b"\n", 0o600)
    environment = {"APT_CONFIG": str(folder / "apt.conf"), **_bypass(proxy, sources)}
    return {"folder": str(folder), "dnf_conf": dnf_conf, "environment": environment}


def delete_configuration(_: Prefix, folder: str) -> None:
    if folder.startswith(_RUN_FOLDER):
        delete(Path(folder))


def apt_exceptions(no_proxy: List[str]) -> List[str]:
    """Lines for apt.conf. With no_proxy alone, apt sends CONNECT to an HTTPS server as to a proxy."""
    if "*" in no_proxy:  # apt takes that for a host's name
        return [f'Acquire::{scheme}::Proxy "DIRECT";' for scheme in ("http", "https")]
    hosts = [host for host in no_proxy if re.fullmatch(r"\w[\w.-]*", host)]
    return [f'Acquire::{scheme}::Proxy::{host} "DIRECT";' for scheme in ("http", "https") for host in hosts]


def apt_trust(bundle: Path) -> List[str]:
    """Lines for apt.conf. The one for http serves a proxy that speaks TLS."""
    return [f'Acquire::{scheme}::CaInfo "{bundle}";' for scheme in ("http", "https")]


def repository_urls() -> List[str]:
    """The addresses in this host's own dnf and apt settings."""
    urls = []
    for file in sorted(file for pattern in _REPOSITORY_FILES for file in glob.glob(pattern)):
        with contextlib.suppress(OSError):
            text = re.sub(r"(?m)^\s*#.*", "", Path(file).read_text(encoding="utf-8", errors="replace"))
            urls += re.findall(r"https?://[^\s,]+", text)
    return urls


def _direct_hosts(proxy: Proxy, sources: Json) -> List[str]:
    return proxy.direct_hosts([*sources["repositories"], *sources["gpg_keys"], *repository_urls()])


def _bypass(proxy: Proxy, sources: Json) -> Dict[str, str]:
    """dnf.conf has no list of exceptions, but the curl inside dnf reads this one."""
    return {"no_proxy": ",".join(_direct_hosts(proxy, sources))} if proxy.url else {}


def _for_dnf(value: str) -> str:
    """dnf strips spaces from a value's ends, and then one pair of quotes."""
    return f'"{value}"' if value != value.strip() or re.fullmatch(r"(['\"]).*\1", value) else value


def _addresses(url: str, keys: List[str]) -> Dict[str, str]:
    """dnf writes addresses into its errors and into logs that all can read, so the login goes apart."""
    parts = urlsplit(url)
    login = parts.netloc.rpartition("@")[0]
    found = {"baseurl": url, "gpgkey": " ".join(keys)}
    if login:
        found = {name: text.replace(f"://{login}@", "://") for name, text in found.items()}
        found["username"] = _for_dnf(unquote(parts.username or ""))
        found["password"] = _for_dnf(unquote(parts.password or ""))
    return found


def _write_dnf_conf(folder: Path, proxy: Proxy, sources: Json) -> str:
    """The site's dnf.conf with our additions; the site's own files stay as they are."""
    conf = configparser.ConfigParser(interpolation=None, strict=False)
    conf["main"] = {}
    with contextlib.suppress(OSError):  # dnf takes a byte-order mark, and comments in any encoding
        conf.read_string(Path(_DNF_CONF).read_text(encoding="utf-8-sig", errors="replace"), _DNF_CONF)
    main = conf["main"]
    if proxy.url:
        main["proxy"] = proxy.url
        if proxy.user:
            main.update(proxy_username=_for_dnf(proxy.user), proxy_password=_for_dnf(proxy.password))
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
            if sources.get("alone"):  # one address serves each bundle in turn
                conf[name].update(proxy="_none_", metadata_expire="0")
    if sources.get("alone"):
        main["plugins"] = "0"  # subscription-manager's would wait for its server
        main["best"] = "0"  # an older -devel package may be the one that fits the node's glibc
    text = io.StringIO()
    conf.write(text, space_around_delimiters=False)
    write_atomically(folder / "dnf.conf", text.getvalue().encode(), 0o600)
    return str(folder / "dnf.conf")
