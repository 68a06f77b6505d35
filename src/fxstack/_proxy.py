"""The one proxy setting, in the forms that download tools take. Runs on nodes: Python 3.6."""

import ssl
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional
from urllib.parse import quote, unquote, urlsplit

from fxstack._errors import BadInputError
from fxstack._files import Json

VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_LOOPBACK = ["localhost", "127.0.0.1", "::1"]


class Proxy(NamedTuple):
    url: str = ""  # never holds the user or password
    user: str = ""
    password: str = ""
    no_proxy: List[str] = _LOOPBACK
    ca_pem: str = ""

    @classmethod
    def from_setting(cls, setting: Optional[Json]) -> "Proxy":
        given = {key: value for key, value in (setting or {}).items() if value}
        no_proxy = [name.strip() for name in given["no_proxy"]] if "no_proxy" in given else _LOOPBACK
        ca_pem = _read_ca(given["ca_file"]) if "ca_file" in given else ""
        if "url" not in given:
            if "user" in given or "password" in given:
                raise BadInputError("fxstack_proxy has a user or password but no url. Add the url.")
            return cls(ca_pem=ca_pem)
        try:
            parts = urlsplit(given["url"])
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
            usable = usable and parts.path in ("", "/") and not parts.query and not parts.fragment
        except ValueError:
            usable = False
        if not usable:  # not echoed: it may hold a password
            raise BadInputError(
                "fxstack_proxy.url must look like http://proxy.example.org:3128. "
                "Give the user and password in their own keys."
            )
        return cls(
            url="{}://{}".format(parts.scheme, parts.netloc.rpartition("@")[2]),
            user=given.get("user") or unquote(parts.username or ""),
            password=given.get("password") or unquote(parts.password or ""),
            no_proxy=no_proxy,
            ca_pem=ca_pem,
        )

    def __repr__(self) -> str:
        return f"Proxy({self.url!r})"

    @property
    def url_with_login(self) -> str:
        if not self.user:
            return self.url
        login = "{}:{}@".format(quote(self.user, safe=""), quote(self.password, safe=""))
        return self.url.replace("://", "://" + login, 1)

    def bypasses(self, host: str) -> bool:
        host = host.lower()
        names = [name.lower().lstrip("*.") for name in self.no_proxy]
        return "*" in self.no_proxy or any(host == name or host.endswith("." + name) for name in names)

    def environment(self, ca_bundle: str = "") -> Dict[str, str]:
        """What curl, git, pip, uv, apt, Spack and bazel read."""
        variables = {}
        if self.url:
            lower = {"http_proxy": self.url_with_login, "https_proxy": self.url_with_login}
            lower["no_proxy"] = ",".join(self.no_proxy)
            variables = {**lower, **{name.upper(): value for name, value in lower.items()}}
        if ca_bundle:
            readers = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT")
            variables.update(dict.fromkeys(readers, ca_bundle))
        return variables

    def redact(self, text: str) -> str:
        for secret in filter(None, (quote(self.password, safe=""), self.password)):
            text = text.replace(secret, "********")
        return text


def _read_ca(file: str) -> str:
    try:
        pem = Path(file).expanduser().read_bytes().decode("ascii", "ignore")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (OSError, ValueError) as error:
        raise BadInputError(
            f"fxstack_proxy.ca_file: cannot use {file} ({error}). Name a PEM certificate on the controller."
        ) from None
    return pem
