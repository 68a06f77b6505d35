"""The locked aarch64 wheels suit an A64FX node. qemu cannot show that: it has the host's 4 KiB pages."""

from __future__ import annotations

from pathlib import Path

import elf
import host_tools
import pytest

from fxstack import _lock, _stack
from fxstack._artifacts import Store
from fxstack._deploy import settings
from fxstack._download import Downloader
from fxstack._index import Index

REPO = Path(__file__).resolve().parents[1]
STACK = _stack.find(_stack.DEFAULT)
WHEELS = _lock.read(STACK, "aarch64").used_for("run", "build")


@pytest.fixture(scope="module")
def binaries() -> dict[str, dict[str, elf.Elf]]:
    """By wheel, then by path in it."""
    host_tools.require("readelf")
    cache = Store(Path(settings.specs(REPO / "roles")["fxstack_cache_dir"]["default"]).expanduser())
    downloader = Downloader()
    index = Index(downloader)
    for wheel in WHEELS:
        if not cache.has(wheel.artifact):
            downloader.fetch(wheel.artifact, index.find(wheel.name, wheel.file).url, cache)
    return {wheel.file: elf.in_wheel(cache.path(wheel.artifact)) for wheel in WHEELS}


@pytest.fixture(scope="module")
def arm_binaries(binaries: dict[str, dict[str, elf.Elf]]) -> dict[str, elf.Elf]:
    return {
        f"{wheel}: {name}": binary
        for wheel, files in binaries.items()
        for name, binary in files.items()
        if binary.machine == "AArch64"
    }


def test_each_platform_wheel_holds_aarch64_code_and_no_other(binaries):
    machines = {
        wheel: {binary.machine for binary in files.values()}
        for wheel, files in binaries.items()
        if not wheel.endswith("-any.whl")
    }
    assert any(wheel.startswith("tensorflow-") for wheel in machines)
    assert machines == {wheel: {"AArch64"} for wheel in machines}


def test_every_binary_loads_on_64_kib_pages(arm_binaries):
    assert arm_binaries
    assert [name for name, binary in arm_binaries.items() if not binary.loads_on(elf.A64FX_PAGE)] == []


def test_no_binary_needs_a_newer_glibc_than_the_stack(arm_binaries):
    assert any(binary.glibc_needs for binary in arm_binaries.values())
    needs = {name: binary.needs_beyond(STACK.glibc) for name, binary in arm_binaries.items()}
    assert {name: versions for name, versions in needs.items() if versions} == {}
