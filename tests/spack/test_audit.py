"""Spack's own checks of the repository."""

import os
import shutil
import subprocess

import pytest

from tests.spack.harness import REPO, Spack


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


def test_repo_add_takes_the_clones_git_url(spack, tmp_path):
    fresh = Spack(tmp_path)
    fresh("repo", "remove", "fxstack")
    shutil.copy(REPO / "spack-repo-index.yaml", fresh.clone)
    git = ["git", "-C", fresh.clone, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=all"]):
        subprocess.run([*git, *words], check=True)
    fresh("repo", "add", "--name=fxstack", fresh.clone.as_uri(), tmp_path / "spacks-copy")
    assert fresh("location", "--package-dir", "fxstack").startswith(f"{tmp_path}/spacks-copy/")
    assert "tf2.20" in fresh("info", "fxstack")
