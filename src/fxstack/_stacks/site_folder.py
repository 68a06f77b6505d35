"""`fxstack init`: a site's folder, from which ansible-playbook runs."""

from __future__ import annotations

from pathlib import Path

from fxstack._core.errors import BadInputError
from fxstack._core.files import children
from fxstack._stacks import shipped

_PLAYBOOK = """\
---
# Edit hosts.yml, then run `ansible-playbook site.yml` in this folder. Add your own plays around this one.
# The other playbooks go by name, such as `ansible-playbook fxstack.hpc.rollback`:
#   {names}
- name: Check and deploy
  ansible.builtin.import_playbook: fxstack.hpc.site
"""


def write(folder: Path, example: str) -> None:
    if not shipped.example(example).is_file():
        raise BadInputError(f"This fxstack, which came in a bundle, has no {example} inventory.")
    files = _files(example)
    taken = [path.name for path in children(folder) if path.name in files]
    if taken:
        raise BadInputError(f"{folder} has {' and '.join(taken)} already. Name another folder.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise BadInputError(f"Cannot write in {folder}: {error.strerror}. Name another folder.") from None


def _files(example: str) -> dict[str, str]:
    root = shipped.ROOT
    in_clone = root / "collections"
    collections = in_clone if in_clone.is_dir() else root.parents[2]
    own = {"inventory": "hosts.yml", "collections_path": str(collections)}
    lines = (root / "ansible.cfg").read_text(encoding="utf-8").splitlines()
    keyed = [(line.partition(" = ")[0], line) for line in lines]
    names = sorted(file.stem for file in root.glob("playbooks/*.yml") if file.stem != "site")
    return {
        "ansible.cfg": "".join(f"{key} = {own[key]}\n" if key in own else line + "\n" for key, line in keyed),
        "hosts.yml": shipped.example(example).read_text(encoding="utf-8")
        + f"\n# The manual is in {root}/docs.\n",
        "site.yml": _PLAYBOOK.format(names=", ".join(names)),
    }
