"""The signed binaries that deployments leave with the controller, and the record of each build."""

from __future__ import annotations

import json
from pathlib import Path

from fxstack._core.artifacts import Store
from fxstack._core.files import Json, children, read_record, write_record


def store(cache: Store) -> Store:
    """Apart from the downloads, which playbooks/clean.yml deletes."""
    return Store(cache.root / "spack")


def path(cache: Store, release: str) -> Path:
    return store(cache).root / "builds" / f"{release}.json"


def write(cache: Store, release: str, record: Json) -> None:
    path(cache, release).parent.mkdir(parents=True, exist_ok=True)
    write_record(path(cache, release), record)


def of(cache: Store, stack: str, arch: str) -> dict[str, Json]:
    """By release."""
    files = [file for file in children(path(cache, "").parent) if file.stem.rpartition("-")[0] == stack]
    records = {file.stem: read_record(file) for file in files if file.suffix == ".json"}
    return {release: record for release, record in records.items() if _arch(record, stack) == arch}


def _arch(record: Json, stack: str) -> str:
    """Spack names a generic target, and describes any other."""
    lock = json.loads(record["files"][f"stacks/{stack}/spack.lock"])
    target = lock["concrete_specs"][lock["roots"][0]["hash"]]["arch"]["target"]
    name = target["name"] if isinstance(target, dict) else target
    return "x86_64" if name.startswith("x86_64") else "aarch64"  # a site asks for these, or for a64fx
