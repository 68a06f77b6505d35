"""PREFIX/.fxstack/proxy: the proxy setting for download tools on a node, private to the installer."""

import base64
import hashlib
import re
import shlex
import struct
from pathlib import Path
from typing import Dict, List, Optional

from fxstack._files import Json, children, delete, holds, write_atomically
from fxstack._node.prefix import Prefix
from fxstack._proxy import WRITE_HTTP, Proxy

_SYSTEM_BUNDLES = ("/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/certs/ca-certificates.crt")
_TRUSTSTORE_PASSWORD = "changeit"  # noqa: S105 (Java's default; the store holds only public certificates)

_WRAPPER = """#!/bin/sh
# Written by fxstack. Runs one download command through the site's proxy: with-proxy COMMAND...
[ $# -gt 0 ] || {{ echo "usage: with-proxy COMMAND..." >&2; exit 2; }}
{refusal}{exports}
case ${{1##*/}} in bazel | bazel-* | bazelisk)
    bazel=$1
    shift
    exec "$bazel" --bazelrc={bazelrc} "$@"
esac
{curl}exec "$@"
"""
# These speak plain HTTP to any proxy, so they would send the password unencrypted.
_REFUSAL = """case ${{1##*/}} in bazel | bazel-* | bazelisk | spack | wget)
    echo "with-proxy: $1 cannot speak TLS to a proxy. {advice}" >&2
    exit 2
esac
"""
# No variable gives curl the CA of a proxy that speaks TLS.
_CURL = """case ${{1##*/}} in curl)
    curl=$1
    shift
    exec "$curl" --proxy-cacert {bundle} "$@"
esac
"""


def configure(prefix: Prefix, proxy: Json, check: bool) -> bool:
    folder = prefix.state / "proxy"
    files = _render(Proxy(**proxy).with_port(), folder)
    stale = [path for path in children(folder) if path.name not in files and path.name[0] != "."]
    private = not any(path.stat().st_mode & 0o077 for path in children(folder))
    if private and not stale and all(holds(folder / name, content) for name, content in files.items()):
        return False
    if not check:
        with prefix.lock("proxy"):
            folder.mkdir(mode=0o700, exist_ok=True)
            for name, content in files.items():
                write_atomically(folder / name, content, 0o700 if name == "with-proxy" else 0o600)
            for path in stale if files else [folder]:
                delete(path)
    return True


def ca_bundle(proxy: Proxy) -> str:
    """The system's CAs as well, since most tools take one bundle in place of their own."""
    system = next((Path(path) for path in _SYSTEM_BUNDLES if Path(path).is_file()), None)
    return (system.read_text(encoding="utf-8") + "\n" if system else "") + proxy.ca_pem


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


def _render(proxy: Proxy, folder: Path) -> Dict[str, bytes]:
    if not proxy.url and not proxy.ca_pem:
        return {}
    files = {}
    if proxy.ca_pem:
        bundle = ca_bundle(proxy)
        files.update({"ca.pem": bundle.encode(), "truststore.jks": java_truststore(bundle)})
    options = bazel_options(folder / "truststore.jks" if proxy.ca_pem else None)
    files["bazelrc"] = "".join(f"startup {shlex.quote(option)}\n" for option in options).encode()
    variables = proxy.environment(str(folder / "ca.pem") if proxy.ca_pem else "")
    exports = "\n".join(f"export {name}={shlex.quote(value)}" for name, value in variables.items())
    curl = _CURL.format(bundle=shlex.quote(f"{folder}/ca.pem")) if proxy.uses_tls and proxy.ca_pem else ""
    bazelrc = shlex.quote(f"{folder}/bazelrc")
    refusal = _REFUSAL.format(advice=WRITE_HTTP) if proxy.uses_tls else ""
    wrapper = _WRAPPER.format(refusal=refusal, exports=exports, bazelrc=bazelrc, curl=curl)
    files["with-proxy"] = wrapper.encode()
    return files
