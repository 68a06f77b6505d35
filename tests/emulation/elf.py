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

    def loads_on(self, page: int) -> bool:
        return bool(self.segments) and all(
            alignment >= page and (address - offset) % page == 0
            for offset, address, alignment in self.segments
        )


def read(file: Path) -> Elf:
    options = ["--wide", "--file-header", "--program-headers", "--dynamic"]
    text = subprocess.check_output(["env", "LC_ALL=C", "readelf", *options, file], text=True)
    loads = [line.split() for line in text.splitlines() if line.startswith("  LOAD ")]
    return Elf(
        machine=re.findall(r"Machine: +(.+)", text)[0],
        segments=[(int(row[1], 16), int(row[2], 16), int(row[-1], 16)) for row in loads],
        libraries=re.findall(r"\(NEEDED\).*\[(.+)\]", text),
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
