"""SSH signatures (OpenSSH's PROTOCOL.sshsig). ssh-keygen makes them; EL8's is too old to check them."""

from __future__ import annotations

import base64
import hashlib
import re
import shutil
import struct
import subprocess
from pathlib import Path

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._node.bundle.bundle_archive import COPY_AGAIN, SIGNATURE, Archive

NAMESPACE = "fxstack-bundle"
_KEY = r"(ssh-ed25519|ssh-rsa|ecdsa-sha2-nistp\d+) +(AAAA[A-Za-z0-9+/=]+)"
_HEAD, _FOOT = b"-----BEGIN SSH SIGNATURE-----\n", b"-----END SSH SIGNATURE-----\n"


def sign(message: bytes, key: str) -> bytes:
    """ssh-keygen asks for a passphrase itself, or uses the agent."""
    key = str(Path(key).expanduser())
    if not Path(key).is_file():
        raise BadInputError(f"There is no SSH key {key}. Name a private key, or a public one in the agent.")
    if not shutil.which("ssh-keygen"):
        raise BadInputError("Signing needs ssh-keygen. Install OpenSSH's client.")
    command = ["ssh-keygen", "-q", "-Y", "sign", "-n", NAMESPACE, "-f", key]
    done = subprocess.run(command, input=message, capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise BadInputError(f"Cannot sign with {key}: {cause}. Check the key; signing needs OpenSSH 8.1.")
    if not signer(message, done.stdout):
        raise BadInputError(f"{key} is of a kind that cannot be checked. Use an Ed25519, RSA or ECDSA key.")
    return done.stdout


def problem(archive: Archive, signers: str) -> str:
    """A signature must hold even when no signer is asked for."""
    allowed = _keys(Path(signers).expanduser()) if signers else []
    key = signer(archive.manifest_bytes, archive.signature)
    if archive.signature and not key:
        return f"{SIGNATURE} in {archive.path} does not fit its manifest. {COPY_AGAIN}"
    if signers and not key:
        return f"{archive.path} is not signed. Make it again with --sign, or ask for no signer."
    if signers and key not in allowed:
        return f"{archive.path} is signed by {fingerprint(key)}, which is not in {signers}. Do not use it."
    if signers and not archive.runs_only_start:
        return (
            f"The start of {archive.path}, which `sh` runs, is not what was signed: the file was altered, or "
            f"packed again by tar. Do not run it. {COPY_AGAIN}"
        )
    return ""


def signer_of(archive: Archive) -> str:
    """The fingerprint of the key that vouches for the manifest and for all that `sh` would run."""
    return fingerprint(signer(archive.manifest_bytes, archive.signature)) if archive.runs_only_start else ""


def fingerprint(key: bytes) -> str:
    """As `ssh-keygen -l` prints it."""
    return "SHA256:" + base64.b64encode(hashlib.sha256(key).digest()).decode().rstrip("=") if key else ""


def signer(message: bytes, armoured: bytes) -> bytes:
    """The public key that signed `message`; empty if the signature does not hold."""
    if not armoured:
        return b""
    try:
        from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
    except ImportError:
        raise FxstackError("Checking a signature needs cryptography. Use the controller's fxstack.") from None
    try:
        text = armoured[len(_HEAD) : -len(_FOOT)].replace(b"\n", b"")
        blob = base64.b64decode(text, validate=True)
        key, namespace, reserved, digest, signature = _strings(blob[10:])
        framed = armoured.startswith(_HEAD) and armoured.endswith(_FOOT) and base64.b64encode(blob) == text
        if not framed or blob[:10] != b"SSHSIG\0\0\0\1" or namespace != NAMESPACE.encode():
            return b""
        hashed = {b"sha256": hashlib.sha256, b"sha512": hashlib.sha512}[digest](message).digest()
        fields = (namespace, reserved, digest, hashed)
        _check(key, signature, b"SSHSIG" + b"".join(struct.pack(">I", len(f)) + f for f in fields))
    except (InvalidSignature, UnsupportedAlgorithm, ValueError, KeyError, IndexError, struct.error):
        return b""
    return key


def _check(key: bytes, signature: bytes, signed: bytes) -> None:
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa, utils

    kind, (algorithm, raw) = _strings(key)[0], _strings(signature)
    public = serialization.load_ssh_public_key(kind + b" " + base64.b64encode(key))
    if isinstance(public, rsa.RSAPublicKey):
        digest = {b"rsa-sha2-256": hashes.SHA256(), b"rsa-sha2-512": hashes.SHA512()}[algorithm]
        public.verify(raw, signed, padding.PKCS1v15(), digest)
    elif isinstance(public, ed25519.Ed25519PublicKey) and algorithm == kind:
        public.verify(raw, signed)
    elif isinstance(public, ec.EllipticCurvePublicKey) and algorithm == kind:
        r, s = (int.from_bytes(number, "big") for number in _strings(raw))
        by_size = {256: hashes.SHA256(), 384: hashes.SHA384(), 521: hashes.SHA512()}
        public.verify(utils.encode_dss_signature(r, s), signed, ec.ECDSA(by_size[public.key_size]))
    else:
        raise ValueError(kind)


def _strings(data: bytes) -> list[bytes]:
    found = []
    while data:
        end = 4 + struct.unpack_from(">I", data)[0]
        if end > len(data):
            raise ValueError("cut short")
        found.append(data[4:end])
        data = data[end:]
    return found


def _keys(file: Path) -> list[bytes]:
    """Lines of .pub files. A principal may come first, but options would be ignored and are refused."""
    try:
        lines = [line.strip() for line in file.read_text(encoding="utf-8-sig").splitlines()]
        found = [re.match(rf"(?:[^\s=]+\s+)?{_KEY}", line) for line in lines if line and line[0] != "#"]
        if found and all(found):
            return [base64.b64decode(match[2]) for match in found if match]
        cause = "it must hold one public key on each line, with no options"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise BadInputError(f"Cannot read the signers in {file}: {cause}. Name a file such as id_ed25519.pub.")
