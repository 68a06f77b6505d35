"""Host lists as schedulers write them: login,cn[08-10,12]."""

from __future__ import annotations

import re
from collections import Counter

from fxstack._errors import BadInputError

MAX_HOSTS = 200_000
_ITEM = re.compile(r"(?:[^,\[\]\s]|\[[^\[\]]*\])+")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


def parse(text: str) -> list[str]:
    if _ITEM.sub("", text).replace(",", "").strip():
        raise BadInputError(
            f"The host list {text!r} has an unmatched bracket. Write it like cn[01-04],login."
        )
    hosts: list[str] = []
    for item in _ITEM.findall(text):
        hosts += _expand(item, MAX_HOSTS - len(hosts))
    if not hosts:
        raise BadInputError("The host list is empty. Write it like cn[01-04],login.")
    for host, count in Counter(hosts).items():
        if not _NAME.fullmatch(host):
            raise BadInputError(f"{host!r} is not a host name. For ranks on a host, use --ranks-per-node.")
        if count > 1:
            raise BadInputError(f"{host} is listed {count} times. List it once and use --ranks-per-node.")
    return hosts


def _expand(item: str, room: int) -> list[str]:
    names = [""]
    for index, part in enumerate(re.split(r"[\[\]]", item)):
        endings = _numbers(part, room // len(names)) if index % 2 else [part]
        names = [name + ending for name in names for ending in endings]
    return names


def _numbers(ranges: str, room: int) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        found = re.fullmatch(r"\s*([0-9]{1,9})(?:\s*-\s*([0-9]{1,9}))?\s*", span)
        first, last = (found[1], found[2] or found[1]) if found else ("1", "0")
        if int(first) > int(last):
            raise BadInputError(f"[{ranges}] is not a range of hosts. Write it like [01-04,07].")
        if len(numbers) + int(last) - int(first) >= room:
            raise BadInputError(f"[{ranges}] makes more than {MAX_HOSTS} hosts. Check the range.")
        numbers += [str(number).zfill(len(first)) for number in range(int(first), int(last) + 1)]
    return numbers


def abbreviate(hosts: list[str], most: int = 6) -> str:
    shown = ", ".join(hosts[:most])
    return shown if len(hosts) <= most else f"{shown} and {len(hosts) - most} more"
