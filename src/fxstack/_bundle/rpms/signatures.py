"""The IDs of OpenPGP keys, and what an RPM's own headers say. dnf verifies the signatures themselves."""

from __future__ import annotations

import base64
import hashlib
import re
import struct
from typing import IO, Iterator, NamedTuple

_BLOCK = re.compile(
    rb"(?s)-----BEGIN PGP PUBLIC KEY BLOCK-----[ \t]*\n(?:[^\n]*:[^\n]*\n)*"
    rb"(.*?)-----END PGP PUBLIC KEY BLOCK-----"
)
_KEY_PACKETS = (6, 14)
_SIGNATURE_TAGS = (268, 267, 1002, 1005)
_ARCH, _MODULE = 1022, 5096
_LEAD, _LARGEST_HEADER = 96, 1 << 26


class Key(NamedTuple):
    ids: list[str]  # the primary key's, then those of its subkeys
    text: bytes


class Header(NamedTuple):
    arch: str
    module: str
    signers: set[str]


def keys(text: bytes) -> list[Key]:
    """Each armoured public key. Raises ValueError or LookupError."""
    found = []
    for block in _BLOCK.finditer(text.replace(b"\r", b"")):
        data = base64.b64decode(re.sub(rb"(?m)^=.{4}\s*\Z", b"", block[1]))
        if ids := [_key_id(body) for tag, body in _packets(data) if tag in _KEY_PACKETS and body[0] == 4]:
            found.append(Key(ids, block[0] + b"\n"))
    return found


def _key_id(body: bytes) -> str:
    return hashlib.sha1(b"\x99" + len(body).to_bytes(2, "big") + body).hexdigest()[-16:]  # noqa: S324


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        if data[0] & 0x40:
            tag, (size, data) = data[0] & 0x3F, _length(data[1:])
        else:
            tag, width = data[0] >> 2 & 0xF, 1 << (data[0] & 3)
            size, data = int.from_bytes(data[1 : 1 + width], "big"), data[1 + width :]
        yield tag, data[:size]
        data = data[size:]


def _length(data: bytes) -> tuple[int, bytes]:
    if data[0] < 192:
        return data[0], data[1:]
    if data[0] < 255:
        return ((data[0] - 192) << 8) + data[1] + 192, data[2:]
    return int.from_bytes(data[1:5], "big"), data[5:]


def _issuers(signature: bytes) -> Iterator[str]:
    body = next(_packets(signature))[1]
    if body[0] == 3:
        yield body[7:15].hex()
        return
    rest = body[4:]
    for _ in ("hashed", "unhashed"):
        size = int.from_bytes(rest[:2], "big")
        area, rest = rest[2 : 2 + size], rest[2 + size :]
        while area:
            size, area = _length(area)
            if area[0] & 0x7F in (16, 33):  # the issuer's ID, or a fingerprint that ends in it
                yield area[size - 8 : size].hex()
            area = area[size:]


def header(stream: IO[bytes]) -> Header:
    """Raises ValueError or LookupError."""
    if stream.read(_LEAD)[:4] != b"\xed\xab\xee\xdb":
        raise ValueError("it is not an RPM")
    signatures = _tags(stream, _SIGNATURE_TAGS)
    stream.read(-stream.tell() % 8)
    tags = _tags(stream, (_ARCH, _MODULE))
    signers = {issuer for value in signatures.values() for issuer in _issuers(value)}
    return Header(tags[_ARCH].decode(), tags.get(_MODULE, b"").decode(), signers)


def _tags(stream: IO[bytes], wanted: tuple[int, ...]) -> dict[int, bytes]:
    start = stream.read(16)
    count, size = (int.from_bytes(start[at : at + 4], "big") for at in (8, 12))
    data = stream.read(min(16 * count + size, _LARGEST_HEADER))
    if start[:3] != b"\x8e\xad\xe8" or len(data) != 16 * count + size:
        raise ValueError("its header is damaged")
    values = {}
    for tag, kind, offset, length in struct.iter_unpack(">4I", data[: 16 * count]):
        if tag in wanted:
            at = 16 * count + offset
            values[tag] = data[at : at + length if kind == 7 else data.index(b"\0", at)]  # bytes, or text
    return values
