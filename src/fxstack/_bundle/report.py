"""What the bundle commands print."""

from __future__ import annotations

import shlex
from pathlib import Path

from fxstack._bundle import verify
from fxstack._bundle.progress import amount
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._node.bundle.reader import Bundle


def of_creation(result: Json) -> str:
    size = amount(result["bytes"])
    if result["id"]:
        state = "is verified" if result["changed"] else "is up to date"
        line = shlex.quote(f"{result['sha256']}  {Path(result['file']).name}")
        return (
            f"{result['file']} {state}: {size}, {_about(result)}.\n"
            "Carry this line in apart from the file, and run it in the file's folder before `sh`:\n"
            f"  echo {line} | sha256sum --check"
        )
    unknown = f", and {result['unknown_sizes']} files of unknown size" if result["unknown_sizes"] else ""
    return (
        f"{result['file']} would hold {', '.join(result['parts'])}: about {size}{unknown}. "
        f"{amount(result['download_bytes'])} must be downloaded."
    )


def of_verification(result: Json) -> str:
    if result["ok"]:
        return f"{result['file']} is whole and complete: {_about(result)}."
    return "\n".join([*verify.first_of(result["problems"]), f"{result['file']} cannot be used."])


def contents(path: Path) -> Json:
    bundle = Bundle(path)
    if bundle.archive.damage:
        raise FxstackError(bundle.archive.damage[0])
    files = [{"path": name, **entry._asdict()} for name, entry in bundle.files.items()]
    return {**verify.summary(bundle), "files": files}


def of_contents(result: Json) -> str:
    """A data set or the controller's code takes one line."""
    rows: dict[str, list[int]] = {}
    for file in result["files"]:
        names = file["path"].split("/")
        folded = len(names) > 2 and (names[0] in ("data", "stack") or names[:2] == ["controller", "fxstack"])
        rows.setdefault("/".join([*names[:2], ""]) if folded else file["path"], []).append(file["size"])
    lines = [
        f"{amount(sum(sizes)):>9}  {name if name.isprintable() else ascii(name)}"
        + (f" ({len(sizes)} files)" if name.endswith("/") else "")
        for name, sizes in rows.items()
    ]
    return "\n".join([*lines, f"{result['file']}: {_about(result)}."])


def _about(result: Json) -> str:
    text = (
        f"{result['stack']} for {result['arch']}, with {', '.join(result['parts'])}; ID {result['id'][:12]}"
    )
    text += f"; needs {', '.join(result['bases'])}" if result.get("bases") else ""
    return text + (f"; signed by {result['signer']}" if result.get("signer") else "")
