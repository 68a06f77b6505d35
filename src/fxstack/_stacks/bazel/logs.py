"""Reads bazel's own accounts of what it fetched."""

from __future__ import annotations

import ast
import base64
import re
from typing import Iterator, NamedTuple

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json

# Field numbers of bazel's workspace_log.proto. Three kinds of record do not justify protobuf.
_CONTEXT, _DOWNLOAD, _DOWNLOAD_AND_EXTRACT = 2, 4, 5
_URL, _OUTPUT, _SHA256 = 1, 2, 3
_INTEGRITY = {_DOWNLOAD: 5, _DOWNLOAD_AND_EXTRACT: 6}
_TYPE, _STRIP_PREFIX = 4, 5
_GIT_RULES = ("%git_repository", "%new_git_repository")


class Download(NamedTuple):
    repository: str
    urls: tuple[str, ...]
    checksum: str  # ALGORITHM/HEX, as in bazel's repository cache; "" if the rule gave none
    output: str
    extracted: bool
    strip_prefix: str
    extension: str  # only if the rule named one


def downloads(log: bytes) -> list[Download]:
    """From --experimental_workspace_rules_log_file. bazel may start a rule several times."""
    try:
        return list(dict.fromkeys(_downloads(log)))
    except (IndexError, ValueError):
        raise FxstackError("bazel's log of its downloads is damaged. Run this again.") from None


def _downloads(log: bytes) -> Iterator[Download]:
    position = 0
    while position < len(log):
        message, position = _sized(log, position)
        event = _fields(message)
        for kind in set(event) & set(_INTEGRITY):
            fields = {n: [value.decode() for value in some] for n, some in _fields(event[kind][0]).items()}
            first, extracted = {n: some[0] for n, some in fields.items()}, kind == _DOWNLOAD_AND_EXTRACT
            yield Download(
                repository=re.split("[@:]", event.get(_CONTEXT, [b""])[0].decode())[-1],
                urls=tuple(fields.get(_URL, ())),
                checksum=_checksum(first.get(_SHA256, ""), first.get(_INTEGRITY[kind], "")),
                output=first.get(_OUTPUT, ""),
                extracted=extracted,
                strip_prefix=first.get(_STRIP_PREFIX, "") if extracted else "",
                extension=first.get(_TYPE, "") if extracted else "",
            )


def _checksum(sha256: str, integrity: str) -> str:
    algorithm, _, digest = integrity.partition("-")
    return (
        f"sha256/{sha256.lower()}" if sha256 else digest and f"{algorithm}/{base64.b64decode(digest).hex()}"
    )


def _fields(message: bytes) -> dict[int, list[bytes]]:
    """The texts and inner messages, by field number. These logs have no fixed-size numbers."""
    fields: dict[int, list[bytes]] = {}
    position = 0
    while position < len(message):
        tag, position = _number(message, position)
        if tag & 7 == 2:
            value, position = _sized(message, position)
            fields.setdefault(tag >> 3, []).append(value)
        else:
            _, position = _number(message, position)
    return fields


def _sized(data: bytes, position: int) -> tuple[bytes, int]:
    size, start = _number(data, position)
    if start + size > len(data):
        raise IndexError
    return data[start : start + size], start + size


def _number(data: bytes, position: int) -> tuple[int, int]:
    number = 0
    for count in range(10):
        number |= (data[position + count] & 127) << 7 * count
        if data[position + count] < 128:
            return number, position + count + 1
    raise ValueError


def clones(resolved: str) -> dict[str, Json]:
    """From --experimental_repository_resolved_file: each git repository's attributes, with its commit."""
    rules = ast.literal_eval(resolved.partition("=")[2].strip())
    made = [repository for rule in rules for repository in rule.get("repositories", ())]
    return {r["attributes"]["name"]: r["attributes"] for r in made if r["rule_class"].endswith(_GIT_RULES)}


def failed(output: str) -> list[str]:
    """The repositories that bazel says it could not fetch."""
    return list(dict.fromkeys(re.findall(r"during the fetch of repository '@*([^']+)'", output)))
