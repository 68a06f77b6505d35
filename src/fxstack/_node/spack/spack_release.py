"""A release on top of Spack's packages: a venv that points at their prefixes."""

import os
import shlex
from pathlib import Path
from typing import Dict

from fxstack._core.files import Json, children, write_atomically
from fxstack._core.process import Log
from fxstack._node.release import install


def assemble(path: Path, manifest: Json, sources: Dict[str, str], log: Log) -> None:
    log.run(manifest["python"]["path"], "-I", "-m", "venv", "--without-pip", path)
    prefixes = [Path(prefix) for prefix in manifest["spack"]["prefixes"]]
    folders = {
        os.path.realpath(f): None for p in prefixes for f in sorted(p.glob("lib*/python*/site-packages"))
    }
    lines = [f"import site; site.addsitedir({folder!a})\n" for folder in folders]  # with their own .pth files
    site_packages = next(path.glob("lib/python*/site-packages"))
    (site_packages / "spack-packages.pth").write_text("".join(lines), encoding="ascii")
    for program in (program for prefix in prefixes for program in children(prefix / "bin")):
        if program.is_file() and not os.path.lexists(str(path / "bin" / program.name)):
            _expose(program, path / "bin")
    install.complete(path, manifest, sources, log)


def _expose(program: Path, folder: Path) -> None:
    """A script's own first line names a Python that sees none of the packages."""
    with program.open("rb") as stream:
        start = stream.read(4096)
    first_lines = b"".join(start.splitlines()[:2])  # a long path goes on the second
    if not start.startswith(b"#!") or b"/python" not in first_lines:
        (folder / program.name).symlink_to(program)
        return
    words = " ".join(shlex.quote(str(word)) for word in (folder / "python", program))
    write_atomically(folder / program.name, f'#!/bin/sh\nexec {words} "$@"\n'.encode(), 0o755)
