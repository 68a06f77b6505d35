"""Writes variables.md from the roles' argument specs. Run by `make docs`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, Iterator

import yaml

DOCS = Path(__file__).resolve().parent
_OPENING = """# Roles and variables

`make docs` writes this page from each role's `meta/argument_specs.yml`. Any other variable that starts with
`fxstack_` is refused as a typing mistake.
"""


def _rows(options: dict[str, Any], parent: str = "") -> Iterator[str]:
    for name, option in options.items():
        default = f"`{json.dumps(option['default'])}`" if "default" in option else ""
        choices = f" One of: {', '.join(option['choices'])}." if "choices" in option else ""
        yield f"| `{parent}{name}` | {option['type']} | {default} | {option['description']}{choices} |"
        yield from _rows(option.get("options", {}), f"{name}.")


def page() -> str:
    lines = [_OPENING]
    for file in sorted(DOCS.parent.glob("roles/*/meta/argument_specs.yml")):
        for entry, spec in yaml.safe_load(file.read_bytes())["argument_specs"].items():
            title = file.parents[1].name + ("" if entry == "main" else f", `tasks_from: {entry}`")
            lines += [f"## {title}\n", f"{spec['short_description']}.\n"]
            if spec["options"]:
                lines += ["| Variable | Type | Default | Meaning |", "|---|---|---|---|"]
                lines += [*_rows(spec["options"]), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    (DOCS / "variables.md").write_text(page(), encoding="utf-8")
