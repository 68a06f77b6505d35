"""Host lists as schedulers write them, login,cn[08-10,12], and the host files of mpirun and Slurm."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fxstack._core import user_text
from fxstack._core.errors import BadInputError

MAX_HOSTS = 200_000
_LARGEST_FILE = 16 << 20  # room for MAX_HOSTS lines
_LONGEST = 253  # of a name in DNS
_ITEM = re.compile(r"(?:[^,\[\]\s]|\[[^\[\]]*\])+")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")
_ADDRESS = re.compile(r"[0-9.]+")
_SETTINGS = {"slots": "slots", "cpu": "slots", "count": "slots", "max_slots": "most", "slots_max": "most"}


class Host(NamedTuple):
    name: str
    slots: int
    most: int = 0  # max_slots; 0 is no limit


def parse(text: str) -> list[str]:
    hosts = _names(user_text.narrow(text), MAX_HOSTS)
    if not hosts:
        raise BadInputError("The host list is empty. Write it like cn[01-04],login.")
    counts = Counter(map(str.lower, hosts))
    for host in hosts:
        if not _NAME.fullmatch(host):
            fix = "For a file, use --hostfile" if "/" in host else "For ranks on a host, use --ranks-per-node"
            raise BadInputError(f"{host!r} is not a host name. {fix}.")
        if counts[host.lower()] > 1:
            raise BadInputError(
                f"{host} is listed {counts[host.lower()]} times. List it once and use --ranks-per-node."
            )
    return hosts


def read(file: Path) -> list[Host]:
    """In the order of first mention. Each mention adds its slots, or one."""
    hosts: dict[str, Host] = {}
    room = MAX_HOSTS
    for number, line in enumerate(user_text.read(file, _LARGEST_FILE).split("\n"), 1):
        try:
            found = _line(user_text.narrow(re.split("[#\uff03]", line, maxsplit=1)[0]), room)
        except BadInputError as error:
            raise BadInputError(f"{file}, line {number}: {error}") from None
        room -= len(found)
        for host in found:
            known = hosts.get(host.name.lower(), host._replace(slots=0))
            hosts[host.name.lower()] = Host(known.name, known.slots + host.slots, known.most or host.most)
    if not hosts:
        raise BadInputError(f"{file} names no host. Write one on each line, like cn01 slots=4.")
    return list(hosts.values())


def ranks_per_node(hosts: list[Host], asked: int | None) -> int:
    """What was asked for, or else the slots."""
    first = hosts[0]
    for host in hosts:
        if not asked and host.slots != first.slots:
            raise BadInputError(
                f"The host file has slots={first.slots} for {first.name} and slots={host.slots} for "
                f"{host.name}, but all nodes run as many ranks. Give --ranks-per-node."
            )
        if 0 < host.most < (asked or first.slots):
            raise BadInputError(f"{host.name} has max_slots={host.most}. Give --ranks-per-node no more.")
    return asked or first.slots


def _line(text: str, room: int) -> list[Host]:
    if user_text.ILLEGIBLE in text:
        raise BadInputError("This is not UTF-8. Save the file as UTF-8.")
    words = re.sub(r" ?([=:*]) ?", r"\1", " ".join(text.split())).split()
    settings: dict[str, int] = {}
    while words and "=" in words[-1]:
        word = words.pop()
        key, _, value = word.lower().replace("-", "_").partition("=")
        if key not in _SETTINGS or _SETTINGS[key] in settings:
            raise BadInputError(
                f"{word[:40]!r} cannot be used. A line may have one slots= and one max_slots=."
            )
        settings[_SETTINGS[key]] = _count(value)
    hosts, most, listed = [], settings.get("most", 0), " ".join(words)
    for mention in _names(listed, room):
        name, *counts = re.split("[:*]", mention)
        if not _NAME.fullmatch(name) or name.isdecimal() or len(counts) + ("slots" in settings) > 1:
            raise BadInputError(f"{mention!r} is not a host name. Write the line like cn01 slots=4.")
        hosts.append(Host(name, _count(counts[0]) if counts else settings.get("slots", most or 1), most))
    # Slurm's files list hosts with commas. Anything else may be one machine twice, as in /etc/hosts.
    spaced = len(_ITEM.findall(re.sub(" ?, ?", "+", listed))) > 1
    if spaced or len({bool(_ADDRESS.fullmatch(host.name)) for host in hosts}) > 1:
        raise BadInputError(
            f"{listed[:80]!r} has more than one name. Write one for each host, on its own line."
        )
    if settings and not hosts:
        raise BadInputError("The host's name is missing. Write the line like cn01 slots=4.")
    return hosts


def _count(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,4}", text) or not int(text):
        raise BadInputError(f"{text[:20]!r} is not a number of slots from 1 to 9999.")
    return int(text)


def _names(text: str, room: int) -> list[str]:
    if _ITEM.sub("", text).replace(",", "").strip():
        raise BadInputError(
            f"The host list {text[:200]!r} has an unmatched bracket. Write it like cn[01-04],login."
        )
    names: list[str] = []
    for item in _ITEM.findall(text):
        names += _expand(item, room - len(names))
        if len(names) > room:
            raise BadInputError(f"There are more than {MAX_HOSTS} hosts. Check the list.")
    return names


def _expand(item: str, room: int) -> list[str]:
    names = [""]
    for index, part in enumerate(re.split(r"[\[\]]", item)):
        endings = _numbers(part, room // len(names)) if index % 2 else [part]
        if len(names[0]) + len(endings[0]) > _LONGEST:
            raise BadInputError(f"{item[:40]!r}... is too long for a host name. Check the list.")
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


def fold(hosts: list[str]) -> str:
    """The list that `parse` reads as these, in their order. With ranges, thousands fit on a command line."""

    def split(host: str) -> tuple[str, str, str]:
        found = re.fullmatch(r"(.*?)([0-9]{1,9})([^0-9]*)", host)
        return (found[1], found[2], found[3]) if found else (host, "", "")

    items = []
    for (stem, numbered, end), group in itertools.groupby(
        map(split, hosts), lambda p: (p[0], bool(p[1]), p[2])
    ):
        spans: list[list[str]] = []
        for _, number, _ in group:
            if numbered and spans and number == str(int(spans[-1][1]) + 1).zfill(len(spans[-1][0])):
                spans[-1][1] = number
            else:
                spans.append([number, number])
        ranges = ",".join(first if first == last else f"{first}-{last}" for first, last in spans)
        items.append(f"{stem}{ranges}{end}" if ranges == spans[0][0] else f"{stem}[{ranges}]{end}")
    return ",".join(items)


def abbreviate(hosts: list[str], most: int = 6) -> str:
    shown = ", ".join(hosts[:most])
    return shown if len(hosts) <= most else f"{shown} and {len(hosts) - most} more"
