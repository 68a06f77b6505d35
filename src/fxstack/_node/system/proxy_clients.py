"""Leaving a node's own dnf and pip set up for the proxy, and undoing that. Only root reads the password."""

import configparser
import os
import re
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json, holds, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy, ca_bundle
from fxstack._node.system import dnf

_ETC = Path("/etc")


class _File(NamedTuple):
    content: bytes
    mode: int = 0o644


def configure(prefix: Prefix, proxy: Json, clients: List[str], check: bool) -> List[Diff]:
    """What this prefix wrote for a client that is not in `clients` is taken back."""
    given, mark = Proxy(**proxy).with_port(), f"{dnf.PROXY_MARK} {str(prefix.root)!a}.\n"
    chosen = clients if given.url or given.ca_pem else []
    for_dnf = given if "dnf" in chosen and (_ETC / "dnf/dnf.conf").is_file() else Proxy()
    own = {_ETC / "dnf/fxstack-ca.pem": _ca(for_dnf), **_for_pip(given if "pip" in chosen else Proxy())}
    files: Dict[Path, Optional[_File]] = {}
    for path, file in own.items():
        is_ours = path.is_file() and path.read_bytes().startswith(mark.encode())
        if file and os.path.lexists(str(path)) and not is_ours:
            raise FxstackError(
                f"{path} exists, and was not written for this prefix. Move it, or take that program out of "
                "fxstack_proxy_clients."
            )
        if file or is_ours:
            files[path] = file._replace(content=mark.encode() + file.content) if file else None
    files.update(_dnf_conf(for_dnf, mark))
    changes = []
    # Deleting comes last, so that dnf.conf never names a CA file that is gone.
    for path, file in sorted(files.items(), key=lambda pair: pair[1] is None):
        if not file:
            changes += diffs.of_lines(path, ["(not shown)"], [])
            if not check:
                path.unlink()
        elif not holds(path, file.content) or path.stat().st_mode & 0o777 != file.mode:
            changes += diffs.of_lines(path, [], [f"(not shown; mode {file.mode:o})"])
            if not check:
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, file.content, file.mode)
    return changes


def remove(prefix: Prefix, check: bool) -> List[str]:
    """Returns the paths that were deleted or restored."""
    return [change["after_header"] for change in configure(prefix, Proxy()._asdict(), [], check)]


def _ca(proxy: Proxy) -> Optional[_File]:
    return _File(ca_bundle(proxy).encode()) if proxy.ca_pem else None


def _for_pip(proxy: Proxy) -> Dict[Path, Optional[_File]]:
    """pip reads each of these before /etc/pip.conf or ~/.config/pip/pip.conf, so what is set there wins."""
    folder = _ETC / "xdg/pip"
    index = _ini(_ETC / "pip.conf").get("global", {}) if proxy.url else {}
    # pip sends everything to a proxy that its files name, whatever no_proxy says.
    is_proxied = proxy.url and not proxy.exempts(
        index.get("index-url") or index.get("index_url") or "https://pypi.org/simple"
    )
    public = f"cert = {folder}/fxstack-ca.pem\n" if proxy.ca_pem else ""
    if is_proxied and not proxy.user:  # an address without its login would override a user's own
        public += f"proxy = {proxy.url}\n"
    private = _File(f"[global]\nproxy = {proxy.url_with_login}\n".encode(), 0o600)
    return {
        folder / "fxstack-ca.pem": _ca(proxy),
        folder / "pip.conf": _File(f"[global]\n{public}".encode()) if public else None,
        Path.home() / ".pip/pip.conf": private if is_proxied and proxy.user else None,
    }


def _dnf_conf(proxy: Proxy, mark: str) -> Dict[Path, _File]:
    """dnf reads one file, so a marked block goes at the end of [main], where it overrides earlier lines."""
    path = Path(os.path.realpath(str(_ETC / "dnf/dnf.conf")))
    if not path.is_file():
        return {}
    text, mode = path.read_bytes().decode("utf-8", "surrogateescape"), path.stat().st_mode & 0o777
    block = dnf.PROXY_BLOCK.search(text)
    settings = dnf.proxy_settings(proxy, str(_ETC / "dnf/fxstack-ca.pem"))
    if block and block.group().startswith(mark):
        text, mode = text.replace(block.group(), ""), int(block.group("mode"), 8)
    elif not settings:
        return {}
    elif dnf.PROXY_MARK in text:
        raise FxstackError(f"{path} has proxy settings of another prefix, or damaged ones. Take those out.")
    if settings:
        _require_exceptions(proxy)
        lines = "".join(f"{name}={value}\n" for name, value in settings.items())
        text = _after_main(text, f"{mark}{lines}{dnf.PROXY_END} {mode:03o}.\n", path)
        mode = mode & 0o600 if proxy.user else mode
    return {path: _File(text.encode("utf-8", "surrogateescape"), mode)}


def _after_main(text: str, block: str, path: Path) -> str:
    text += "" if text.endswith("\n") else "\n"
    main = re.search("(?m)^\ufeff?" + r"\[main\].*\n(?:(?!\[).*\n)*", text)
    if not main:
        raise FxstackError(f"{path} has no section [main]. Add that line.")
    return text[: main.end()] + block + text[main.end() :]


def _require_exceptions(proxy: Proxy) -> None:
    """dnf.conf has no list of hosts to reach directly, so a proxy there would cut such a repository off."""
    cut_off = [
        f"{name} in {file}"
        for file in sorted(_ETC.glob("yum.repos.d/*.repo"))
        for name, repository in _ini(file).items()
        if repository.get("enabled", "1").lower() not in ("0", "no", "false", "off")
        and "proxy" not in repository
        and any(
            proxy.url and proxy.exempts(url)
            for key in ("baseurl", "mirrorlist", "metalink")
            for url in re.findall(r"(?:https?|ftp)://[^\s,]+", repository.get(key, ""))
        )
    ]
    if cut_off:
        raise FxstackError(
            f"no_proxy covers the repository {', '.join(cut_off)}, but dnf.conf can hold no exceptions. "
            "Add the line proxy=_none_ to that repository, or take dnf out of fxstack_proxy_clients."
        )


def _ini(file: Path) -> Dict[str, Dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(file.read_text(encoding="utf-8-sig", errors="replace"))
    except FileNotFoundError:
        return {}
    except configparser.Error:  # not quoted, since the line may hold a password
        raise FxstackError(f"{file} is not a valid INI file. Correct it.") from None
    return {name: dict(parser[name]) for name in parser.sections()}
