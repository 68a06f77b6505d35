"""Ends a failed phase with the few lines that a report of it needs."""

import functools
import os
import platform
import sys
import time
from pathlib import Path
from typing import Any, Callable

from fxstack import __version__
from fxstack._node.build import build_report

from spack import spack_version
from spack.package import InstallError


def on_failure(phase: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(phase)
    def reported(package: Any, *arguments: Any) -> None:
        try:
            phase(package, *arguments)
        except InstallError:  # a refusal, which says what to do
            raise
        except Exception as error:
            raise InstallError(f"{error}\n{_report(package, phase.__name__)}") from None

    return reported


def _report(package: Any, phase: str) -> str:
    sys.stdout.flush()
    time.sleep(1)  # another process of Spack's writes the log
    # Spack 1.1 logs each phase apart, and joins the logs only afterwards.
    spec, log = package.spec, Path([package.log_path, *package.phase_log_files][-1])
    compilers = [
        tool.format("{name}@{version}") for tool in spec.dependencies(virtuals=("c", "cxx"))
    ]
    facts = {
        "package": f"{spec.format('{name}@{version} {variants}')}, in its {phase} phase",
        "compiler": ", ".join(compilers) or "none",
        "system": f"{spec.architecture}, Linux {platform.release()}",
        "tools": f"fxstack {__version__}, Spack {spack_version}",
    }
    places = {package.stage.path: "STAGE", os.path.dirname(package.prefix): "STORE"}
    text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    return build_report.compose(facts, text, {**places, os.path.expanduser("~"): "~"})
