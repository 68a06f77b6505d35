"""The one proxy setting, in the forms that download tools take."""

import contextlib
import ipaddress
import re
from pathlib import Path
from typing import Dict, List, NamedTuple, Optional, Sequence, Tuple
from urllib.parse import quote, unquote, urlsplit

from fxstack._core.errors import BadInputError
from fxstack._core.files import Json

VARIABLES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
WRITE_HTTP = "If the proxy speaks plain HTTP, as most do, write http:// in its address, not https://."
_SYSTEM_BUNDLES = ("/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt")
_LOOPBACK = ["localhost", "127.0.0.1", "::1"]
_PORTS = {"http": 80, "https": 443, "ftp": 21}
# The login ends at the last @ and the user at the first colon, so a password may hold anything.
_URL = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9+.-]*)://)?(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?"
    r"(?P<address>(?:\[[0-9a-f:.]+\]|(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?)(?::\d+)?)/?",
    re.IGNORECASE,
)
_CA_READERS = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("GIT_SSL_CAINFO", "GIT_PROXY_SSL_CAINFO"),
)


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
            proxy = cls.from_url(given["url"])
        except ValueError:  # not echoed: it may hold a password
            raise BadInputError(
                "fxstack_proxy.url must look like http://proxy.example.org:3128. "
                "Give the user and password in their own keys."
            ) from None
        for entry in no_proxy:
            if re.fullmatch(r"[\da-fA-F]*[.:][\da-fA-F.:]*/\d*", entry) and not _is_range(entry):
                raise BadInputError(f"fxstack_proxy.no_proxy: {entry} is no range. Write it like 10.0.0.0/8.")
        user, password = given.get("user") or proxy.user, given.get("password") or proxy.password
        return cls(proxy.url, user, password, no_proxy, ca_pem)

    @classmethod
    def from_url(cls, url: str) -> "Proxy":
        """From [SCHEME://][USER[:PASSWORD]@]HOST[:PORT], or a ValueError that does not quote it."""
        parts = _URL.fullmatch(url.strip())
        scheme = (parts.group("scheme") or "http").lower() if parts else ""
        if parts and scheme in ("http", "https"):
            user, password = (_decoded(parts.group(name) or "") for name in ("user", "password"))
            proxy = cls("{}://{}".format(scheme, parts.group("address")), user, password)
            if 0 < proxy.address[1] < 65536 and (user + password).isprintable():
                return proxy
        raise ValueError("not a proxy's URL")

    def __repr__(self) -> str:
        return f"Proxy({self.url!r})"

    @property
    def uses_tls(self) -> bool:
        return self.url.startswith("https:")

    @property
    def address(self) -> Tuple[str, int]:
        return _address(self.url)

    @property
    def tls_advice(self) -> str:
        """For the end of a tool's error. Many sites write https:// for a plain proxy."""
        return f" {WRITE_HTTP}" if self.uses_tls else ""

    def with_port(self) -> "Proxy":
        """For tools, which differ on the default."""
        if not self.url:
            return self
        scheme, (host, port) = urlsplit(self.url).scheme, self.address
        return self._replace(url="{}://{}:{}".format(scheme, f"[{host}]" if ":" in host else host, port))

    @property
    def url_with_login(self) -> str:
        if not self.user:
            return self.url
        login = "{}:{}@".format(quote(self.user, safe=""), quote(self.password, safe=""))
        return self.url.replace("://", "://" + login, 1)

    def bypasses(self, host: str, port: int = 0) -> bool:
        return any(_covers(entry, host.lower().rstrip("."), port) for entry in self.no_proxy)

    def exempts(self, url: str) -> bool:
        try:
            return self.bypasses(*_address(url))
        except ValueError:
            return False

    def direct_hosts(self, urls: Sequence[str] = ()) -> List[str]:
        """no_proxy for tools. Few know ranges or ports, so the hosts of `urls` that those cover are added."""
        if "*" in self.no_proxy:
            return ["*"]  # curl knows it only alone
        entries = [re.sub(r"^\*(?=\.)|^\[(.*)\]$", r"\1", entry) for entry in self.no_proxy]
        return list(dict.fromkeys(entries + [_address(url)[0] for url in urls if self.exempts(url)]))

    def environment(self, ca_bundle: str = "", urls: Sequence[str] = ()) -> Dict[str, str]:
        """What curl, git, pip, uv, apt, Spack and bazel read."""
        variables = {}
        if self.url:
            lower = {"http_proxy": self.url_with_login, "https_proxy": self.url_with_login}
            lower["no_proxy"] = ",".join(self.direct_hosts(urls))
            variables = {**lower, **{name.upper(): value for name, value in lower.items()}}
        return {**variables, **ca_variables(ca_bundle)}

    def redact(self, text: str) -> str:
        for secret in filter(None, (quote(self.password, safe=""), self.password)):
            text = text.replace(secret, "********")
        return text


def ca_bundle(proxy: Proxy) -> str:
    """The system's CAs as well, since most tools take one bundle in place of their own."""
    system = next((Path(path) for path in _SYSTEM_BUNDLES if Path(path).is_file()), None)
    return (system.read_text(encoding="utf-8") + "\n" if system else "") + proxy.ca_pem


def ca_variables(bundle: str) -> Dict[str, str]:
    return dict.fromkeys(_CA_READERS, bundle) if bundle else {}


def _address(url: str) -> Tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", _PORTS.get(parts.scheme, 0) if parts.port is None else parts.port


def _decoded(text: str) -> str:
    """URL-decoded if every % starts an escape and they give printable text. Else it was typed as it is."""
    with contextlib.suppress(UnicodeError):
        decoded = unquote(text, errors="strict")
        if decoded.isprintable() and not re.search("%(?![0-9A-Fa-f]{2})", text):
            return decoded
    return text


def _is_range(entry: str) -> bool:
    try:
        ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return False
    return True


def _covers(entry: str, host: str, port: int) -> bool:
    """As in curl, a name is not looked up to see whether it lies in a range."""
    with_port = re.fullmatch(r"(\[.*\]|[^:]*):(\d+)", entry)
    if with_port and int(with_port.group(2)) != port:
        return False
    name = re.sub(r"[][]", "", with_port.group(1) if with_port else entry).lower()
    if name == "*":
        return bool(host)
    if _is_range(name):
        return _is_range(host) and ipaddress.ip_address(host) in ipaddress.ip_network(name, strict=False)
    name = name.lstrip("*.").rstrip(".")
    return bool(name) and (host == name or host.endswith("." + name))


def _read_ca(file: str) -> str:
    import ssl  # here, since each rank and each call to a node imports this module

    try:
        pem = Path(file).expanduser().read_bytes().decode("ascii", "ignore")
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (OSError, ValueError) as error:
        raise BadInputError(
            f"fxstack_proxy.ca_file: cannot use {file} ({error}). Name a PEM certificate on the controller."
        ) from None
    return pem
