"""Which wheels a target loads."""

from __future__ import annotations

from packaging import tags


def loadable_tags(python: str, glibc: str, arch: str) -> list[tags.Tag]:
    """Best first."""
    platforms = [f"manylinux_2_{minor}_{arch}" for minor in range(int(glibc.split(".")[1]), 4, -1)]
    platforms += [f"manylinux{legacy}_{arch}" for legacy in ("2014", "2010", "1")]
    major, minor = map(int, python.split("."))
    interpreter = f"cp{major}{minor}"
    return [
        *tags.cpython_tags((major, minor), [interpreter], platforms),
        *tags.compatible_tags((major, minor), interpreter, platforms),
    ]
