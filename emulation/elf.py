"""What the loader will ask of the ELF files in a wheel, as readelf reports it."""

from __future__ import annotations

import re
import shutil
import subprocess
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

A64FX_PAGE = 65536


@dataclass(frozen=True)
class Elf:
    machine: str
    segments: list[tuple[int, int, int]]  # each PT_LOAD's offset, address and alignment
    libraries: list[str]
    glibc_needs: set[str]

    def loads_on(self, page: int) -> bool:
        return bool(self.segments) and all(
            alignment >= page and (address - offset) % page == 0
            for offset, address, alignment in self.segments
        )

    def needs_beyond(self, glibc: str) -> list[str]:
        """A need that is no number, such as ABI_DT_RELR, counts as too new."""
        return sorted(n for n in self.glibc_needs if not n[0].isdigit() or _numbers(n) > _numbers(glibc))


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def read(file: Path) -> Elf:
    options = ["--wide", "--file-header", "--program-headers", "--dynamic", "--version-info"]
    text = subprocess.check_output(["env", "LC_ALL=C", "readelf", *options, file], text=True)
    loads = [line.split() for line in text.splitlines() if line.startswith("  LOAD ")]
    return Elf(
        machine=re.findall(r"Machine: +(.+)", text)[0],
        segments=[(int(row[1], 16), int(row[2], 16), int(row[-1], 16)) for row in loads],
        libraries=re.findall(r"\(NEEDED\).*\[(.+)\]", text),
        glibc_needs=set(re.findall(r"Name: GLIBC_(\S+) +Flags", text)),
    )


def in_wheel(wheel: Path) -> dict[str, Elf]:
    found = {}
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                if member.read(4) != b"\x7fELF":
                    continue
                member.seek(0)
                with tempfile.NamedTemporaryFile() as copy:
                    shutil.copyfileobj(member, copy)
                    copy.flush()
                    found[name] = read(Path(copy.name))
    return found
