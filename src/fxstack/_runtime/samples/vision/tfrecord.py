"""TFRecord files of tf.train.Example, without TensorFlow: 48 processes that import it would fill a node."""

from __future__ import annotations

import functools
import struct
from typing import Iterable, Mapping

_HEAD, _TAIL = 12, 4  # the length and its checksum; the content's checksum
_CASTAGNOLI = 0x1EDC6F41
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def frame(content: bytes) -> bytes:
    length = struct.pack("<Q", len(content))
    return length + _checksum(length) + content + _checksum(content)


def unframe(record: bytes) -> bytes | None:
    """None if it is damaged."""
    content = record[_HEAD:-_TAIL]
    return content if frame(content) == record else None


def example(features: Mapping[str, bytes]) -> bytes:
    """The values come from `strings`, `floats` and `integers`."""
    entries = (_field(1, _field(1, name.encode()) + _field(2, value)) for name, value in features.items())
    return _field(1, b"".join(entries))


def strings(values: Iterable[bytes]) -> bytes:
    return _field(1, b"".join(_field(1, value) for value in values))


def floats(values: Iterable[float]) -> bytes:
    return _field(2, _field(1, b"".join(struct.pack("<f", value) for value in values)))


def integers(values: Iterable[int]) -> bytes:
    """None may be negative."""
    return _field(3, _field(1, b"".join(map(_varint, values))))


def crc32c(content: bytes) -> int:
    """The content is one polynomial in one integer, so that no Python loop runs over its bytes."""
    polynomial = int.from_bytes(content.translate(_MIRRORED), "big") << 32 ^ 0xFFFFFFFF << 8 * len(content)
    remainder = _remainder(polynomial).to_bytes(4, "big")
    return int.from_bytes(remainder.translate(_MIRRORED), "little") ^ 0xFFFFFFFF


def _remainder(polynomial: int) -> int:
    while polynomial >> 32:  # fold the upper part onto the lower
        cut = 1 << (polynomial.bit_length() - 1).bit_length() - 1
        polynomial = _product(polynomial >> cut, _power_of_x(cut)) ^ (polynomial & (1 << cut) - 1)
    return polynomial


@functools.lru_cache(maxsize=None)
def _power_of_x(exponent: int) -> int:
    """Its remainder, for an exponent of 32, 64, 128..."""
    if exponent == 32:
        return _CASTAGNOLI
    root = _power_of_x(exponent // 2)
    return _remainder(_product(root, root))


def _product(long: int, short: int) -> int:
    product = 0
    for bit in range(32):
        if short >> bit & 1:
            product ^= long << bit
    return product


def _checksum(content: bytes) -> bytes:
    crc = crc32c(content)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
