"""PREFIX/.fxstack/proxy: the proxy setting for download tools on a node, private to the installer."""

import base64
import hashlib
import re
import shlex
import struct
from pathlib import Path
from typing import Dict, List, Optional

from fxstack._core import diffs
from fxstack._core.diffs import Diff
from fxstack._core.files import Json, children, delete, holds, write_atomically
from fxstack._core.prefix import Prefix
from fxstack._core.proxy import Proxy, ca_bundle

_TRUSTSTORE_PASSWORD = "changeit"  # noqa: S105 (Java's default; the store holds only public certificates)

_SHOWN = ("with-proxy", "bazelrc")  # the others hold the password, or are no text to read


def configure(prefix: Prefix, proxy: Json, wrapper: str, check: bool) -> List[Diff]:
    """With no proxy and no CA, the folder is deleted."""
    folder = prefix.state / "proxy"
    files = _render(Proxy(**proxy).with_port(), folder, wrapper)
    stale = [path for path in children(folder) if path.name not in files and path.name[0] != "."]
    changes = [change for name, content in files.items() for change in _change(folder / name, content)]
    changes += diffs.of_lines(folder, [path.name for path in stale], [])
    if any(path.stat().st_mode & 0o077 for path in children(folder)):
        changes += diffs.of_lines(folder, ["Others can read its files."], ["Only the owner can."])
    if changes and not check:
        with prefix.lock("proxy"):
            folder.mkdir(mode=0o700, exist_ok=True)
            for name, content in files.items():
                write_atomically(folder / name, content, 0o700 if name == "with-proxy" else 0o600)
            for path in stale if files else [folder]:
                delete(path)
    return changes


def _change(file: Path, content: bytes) -> List[Diff]:
    if holds(file, content):
        return []
    if file.name not in _SHOWN:
        return diffs.of_lines(file, [], ["(not shown)"])
    # The old text is left out, since a copy that someone edited may hold the password.
    return diffs.of_text(file, "", content.decode())


def java_truststore(pem: str) -> bytes:
    """A JKS file, written directly because keytool comes only with a JDK."""

    def text(value: str) -> bytes:
        return struct.pack(">H", len(value)) + value.encode()

    blocks = re.findall(r"(?s)-----BEGIN CERTIFICATE-----(.*?)-----END CERTIFICATE-----", pem)
    body = struct.pack(">III", 0xFEEDFEED, 2, len(blocks))
    for number, certificate in enumerate(map(base64.b64decode, blocks)):
        body += struct.pack(">I", 2) + text(f"ca{number}") + struct.pack(">Q", 0) + text("X.509")
        body += struct.pack(">I", len(certificate)) + certificate
    key = _TRUSTSTORE_PASSWORD.encode("utf-16-be") + b"Mighty Aphrodite"  # the format's fixed salt
    return body + hashlib.sha1(key + body).digest()  # noqa: S324


def bazel_options(truststore: Optional[Path]) -> List[str]:
    """The startup options with which bazel gets through a proxy."""
    java = ["-Djdk.http.auth.tunneling.disabledSchemes="]  # else Java never sends a password for HTTPS
    if truststore:
        java.append(f"-Djavax.net.ssl.trustStore={truststore}")
        java.append(f"-Djavax.net.ssl.trustStorePassword={_TRUSTSTORE_PASSWORD}")
    return [f"--host_jvm_args={option}" for option in java]


def _render(proxy: Proxy, folder: Path, wrapper: str) -> Dict[str, bytes]:
    if not proxy.url and not proxy.ca_pem:
        return {}
    files = {}
    if proxy.ca_pem:
        bundle = ca_bundle(proxy)
        files.update({"ca.pem": bundle.encode(), "truststore.jks": java_truststore(bundle)})
    options = bazel_options(folder / "truststore.jks" if proxy.ca_pem else None)
    files["bazelrc"] = "".join(f"startup {shlex.quote(option)}\n" for option in options).encode()
    variables = proxy.environment(str(folder / "ca.pem") if proxy.ca_pem else "")
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    return {**files, "environment": exports.encode(), "with-proxy": wrapper.encode()}
