"""Real Spack, kept apart from the user's own settings and installs."""

import functools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
# Spack's index of the builtin recipes takes a minute to make, and downloads are checked by hash.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fxstack-tests")


@functools.cache
def packages_root() -> Path:
    """The clone of spack-packages: SPACK_PACKAGES_ROOT, or the one that the user's Spack has."""
    if os.environ.get("SPACK_PACKAGES_ROOT"):
        return Path(os.environ["SPACK_PACKAGES_ROOT"])
    asked = [f"{os.environ['SPACK_ROOT']}/bin/spack", "location", "--repo", "builtin"]
    return Path(subprocess.check_output(asked, text=True).splitlines()[-1]).parents[2]


class Spack:
    """Runs Spack with a copy of the clone, so a test may edit stacks and concretize them."""

    def __init__(self, folder: Path, store: Path | None = None):
        self.folder, self.clone, self.store = folder, folder / "clone", store or folder / "store"
        for part in ("spack_repo", "src/fxstack", "stacks"):
            skipped = shutil.ignore_patterns("__pycache__", "site.yaml", "spack.lock", ".spack-env")
            shutil.copytree(REPO / part, self.clone / part, ignore=skipped, dirs_exist_ok=True)
        self.variables = {
            "SPACK_PYTHON": sys.executable,  # has clingo
            "SPACK_USER_CONFIG_PATH": str(folder / "config"),
            "SPACK_SYSTEM_CONFIG_PATH": str(folder / "no-system-config"),
            "SPACK_USER_CACHE_PATH": str(CACHE / "spack"),
            "SPACK_GNUPGHOME": str(folder / "gpg"),
            "SPACK_COLOR": "never",
            "GIT_ALLOW_PROTOCOL": "file",  # Spack would ask GitHub for each branch's commit
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode"),
        }
        self.configure("bootstrap", {"enable": False})
        self.configure("mirrors:", {})
        self.configure("concretizer", {"reuse": False, "static_analysis": True})
        self.configure(
            "config",
            {
                "install_tree": {"root": str(self.store)},
                "build_stage:": [str(folder / "stage")],
                "test_stage": str(folder / "tests"),
                "source_cache": str(CACHE / "sources"),
            },
        )
        self.configure("repos", {"builtin": str(packages_root() / "repos/spack_repo/builtin")})
        self("repo", "add", self.clone / "spack_repo/fxstack")

    def configure(self, section: str, content: dict) -> None:
        """Replace a section of the user's scope. A name that ends in : overrides Spack's defaults."""
        file = self.folder / "config" / f"{section.rstrip(':')}.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({section: content}))

    def attempt(self, *arguments, **variables) -> subprocess.CompletedProcess:
        environment = {**os.environ, **self.variables, **variables}
        environment.pop("SPACK_ENV", None)
        return subprocess.run(
            [f"{os.environ['SPACK_ROOT']}/bin/spack", *map(str, arguments)],
            cwd=self.clone,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    def __call__(self, *arguments, **variables) -> str:
        done = self.attempt(*arguments, **variables)
        assert done.returncode == 0, (done.stdout + done.stderr)[-8000:]
        return done.stdout

    def refusal(self, *arguments, **variables) -> str:
        """What a command that must fail says, on one line."""
        done = self.attempt(*arguments, **variables)
        assert done.returncode != 0, done.stdout[-4000:]
        return " ".join((done.stdout + done.stderr).split())

    def concretize(self, spec: str) -> dict[str, dict]:
        """The solution's nodes by name."""
        return {node["name"]: node for node in json.loads(self("spec", "--json", spec))["spec"]["nodes"]}

    def site(self, *arguments) -> dict:
        """Run stacks/configure, and make its result apply outside the environments too."""
        subprocess.run([sys.executable, self.clone / "stacks/configure", *map(str, arguments)], check=True)
        packages = json.loads((self.clone / "stacks/site.yaml").read_text())["packages"]
        (self.clone / "stacks/site.yaml").unlink()
        self.configure("packages", packages)
        return packages


def provider(node: dict, virtual: str) -> str | None:
    """The name of the dependency that gives `node` a language or a library such as mpi."""
    edges = node.get("dependencies", [])
    return next((edge["name"] for edge in edges if virtual in edge["parameters"]["virtuals"]), None)
