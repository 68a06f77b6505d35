"""What fxstack has besides Python code, and where: in a clone, or in the wheel's collection."""

from __future__ import annotations

from pathlib import Path

COLLECTION = "ansible_collections/fxstack/hpc"  # Ansible looks for this on its own sys.path
PACKAGE = Path(__file__).resolve().parents[1]
ROOT = PACKAGE.parents[1] if PACKAGE.parent.name == "src" else PACKAGE.parent / COLLECTION

EXAMPLES = ("local", "fx700", "fx1000", "airgap")
_FOLDERS = ("docs", "meta", "playbooks", "plugins", "roles", "spack_repo", "stacks/shared")
_FILES = (
    *("LICENSE", "README.md", "ansible.cfg", "galaxy.yml", "site.yml", "spack-repo-index.yaml"),
    *("CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md", "stacks/common.yaml", "stacks/configure"),
)
_BY_PRODUCTS = ("__pycache__", "spack.lock")


def files_in(folder: Path) -> list[Path]:
    """Without hidden files and what tools leave behind."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not any(
            part[0] == "." or part in _BY_PRODUCTS or part.endswith(("~", ".egg-info"))
            for part in file.relative_to(folder).parts
        )
    ]


def example(name: str) -> Path:
    return ROOT / "inventories" / name / "hosts.yml"


def files(examples: tuple[str, ...]) -> list[Path]:
    """All but the stacks' own folders. No other inventory is taken: a site's may hold passwords."""
    single = [*(ROOT / name for name in _FILES), *map(example, examples)]
    return single + [file for name in _FOLDERS for file in files_in(ROOT / name)]
