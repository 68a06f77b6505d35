"""The repository leaves a site's own Spack as it was."""

import ast
import os
import re
from pathlib import Path

from tests.spack.harness import REPO, Spack, packages_root

RECIPES = REPO / "spack_repo/fxstack"


def test_no_recipe_has_a_builtin_ones_name():
    ours = {file.parent.name for file in RECIPES.glob("packages/*/package.py")}
    assert {name for name in ours if not name.startswith("fx_")} == {"fxstack"}


def test_adding_the_repository_changes_no_other_hash(spack, tmp_path):
    """The recipes have their own of bazel and Python, and every Python package rests on the latter."""
    without = Spack(tmp_path)
    without("repo", "remove", "fxstack")
    found = []
    for each in (spack, without):
        each.configure(
            "packages", {name: entry for name, entry in spack.site("gcc").items() if name in ("gcc", "gmake")}
        )
        nodes = each.concretize("bazel@7.4.1 ^python@3.11") | each.concretize("py-pip")
        found.append({name: (node["namespace"], node["hash"]) for name, node in nodes.items()})
    assert {"bazel", "python", "py-pip"} <= set(found[0])
    assert found[0] == found[1]


def test_no_private_name_of_spacks_is_used_and_no_class_of_its_is_changed(spack):
    theirs = [*Path(os.environ["SPACK_ROOT"], "lib/spack/spack").glob("*.py")]
    theirs += packages_root().glob("repos/spack_repo/builtin/build_systems/*.py")
    private = {
        name for file in theirs for name in re.findall(r"(?:def |self\.)(_[a-z]\w+)", file.read_text())
    }
    assert {"_make_stages", "_get_needed_resources"} <= private
    for file in RECIPES.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(file.read_text())))
        methods = [
            n for c in nodes if isinstance(c, ast.ClassDef) for n in c.body if isinstance(n, ast.FunctionDef)
        ]
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        assert not {*(n.attr for n in attributes), *(n.name for n in methods)} & private, file
        imports = [
            n
            for n in nodes
            if isinstance(n, ast.ImportFrom) and re.match(r"spack(_repo.builtin)?\b(?!_)", n.module)
        ]
        imported = {"spack", *(alias.asname or alias.name for node in imports for alias in node.names)}
        changed = [ast.unparse(node) for node in attributes if isinstance(node.ctx, ast.Store)]
        assert not {name.partition(".")[0] for name in changed} & imported, file
