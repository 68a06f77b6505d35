"""Which proxy the controller takes to an address: the setting's, or else the environment's."""

from __future__ import annotations

import contextlib
import re
from typing import Mapping, Sequence
from urllib.parse import urlsplit

from fxstack._core.errors import BadInputError
from fxstack._core.proxy import Proxy, ca_variables


class Routes:
    """A variable is read only when it is needed, so a wrong one does not stop work on local files."""

    def __init__(self, setting: Proxy, variables: Mapping[str, str]) -> None:
        self._setting, self._variables = setting, dict(variables)

    def preferring(self, proxy: Proxy) -> Routes:
        """With `proxy` in place of the environment's. The setting still wins."""
        return self if self._setting.url else Routes(proxy, {})

    def to(self, url: str) -> Proxy | None:
        if self._exceptions().exempts(url):
            return None
        return self._named(urlsplit(url).scheme)

    def environment(self, ca_bundle: str = "", urls: Sequence[str] = ()) -> dict[str, str]:
        """Variables to lay over a tool's environment, in the one form that all tools read alike."""
        if self._setting.url:
            return self._setting.with_port().environment(ca_bundle, urls)
        lower = {}
        for scheme in ("http", "https", "ftp"):
            name, value = self._variable(f"{scheme}_proxy")
            proxy = None if _is_socks(value) else self._named(scheme)
            if name or proxy:
                lower[f"{scheme}_proxy"] = proxy.with_port().url_with_login if proxy else value
        if lower:
            lower["no_proxy"] = ",".join(self._exceptions().direct_hosts(urls))
        return {**lower, **{name.upper(): value for name, value in lower.items()}, **ca_variables(ca_bundle)}

    def tls_advice(self, url: str) -> str:
        """For the end of the error of a tool that could not reach `url`."""
        with contextlib.suppress(BadInputError):
            return (self.to(url) or Proxy()).tls_advice
        return ""

    def redact(self, text: str) -> str:
        for scheme in ("http", "https", "ftp"):
            with contextlib.suppress(BadInputError):
                text = (self._named(scheme) or Proxy()).redact(text)
        return text

    def _variable(self, lower: str) -> tuple[str, str]:
        """Its name and value. Lower case wins, even when it is empty."""
        name = next((name for name in (lower, lower.upper()) if name in self._variables), "")
        return name, self._variables.get(name, "").strip()

    def _exceptions(self) -> Proxy:
        if self._setting.url:
            return self._setting
        return Proxy(no_proxy=re.findall(r"[^,\s]+", self._variable("no_proxy")[1]))

    def _named(self, scheme: str) -> Proxy | None:
        if self._setting.url:
            return self._setting if scheme in ("http", "https") else None
        if scheme not in ("http", "https", "ftp"):
            return None
        name, value = self._variable(f"{scheme}_proxy")
        if not name and not _is_socks(self._variable("all_proxy")[1]):
            name, value = self._variable("all_proxy")
        if _is_socks(value):
            raise BadInputError(f"{name} names a SOCKS proxy, which fxstack cannot use. Name an HTTP proxy.")
        try:
            return Proxy.from_url(value) if value else None
        except ValueError:  # not echoed: it may hold a password
            raise BadInputError(
                f"The variable {name} must look like http://USER:PASSWORD@HOST:PORT. Correct or unset it."
            ) from None


def _is_socks(url: str) -> bool:
    return bool(re.match(r"(?i)socks\w*://", url))
