"""Spack's own checks of the repository."""

import os
import shutil

import pytest


def recipes(spack):
    return sorted(
        path.parent.name.replace("_", "-") for path in spack.clone.glob("spack_repo/*/packages/*/package.py")
    )


def test_spack_audit_is_clean(spack):
    report = spack("audit", "packages", *recipes(spack))
    assert "passed" in report
    assert "issue" not in report


def test_spack_style_is_clean(spack):
    for tool in ("isort", "black", "flake8"):
        if not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    files = sorted(spack.clone.glob("spack_repo/**/*.py"))
    assert "checks were clean" in spack("style", "--root", os.environ["SPACK_ROOT"], "--skip=mypy", *files)


def test_every_recipe_has_a_stand_alone_test(spack):
    assert set(recipes(spack)) <= set(spack("test", "list", "--all").split())
