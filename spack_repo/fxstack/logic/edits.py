"""Changes to upstream's files. One that matches nothing is an error, never a silent no-op."""

import re
import subprocess
from pathlib import Path

from fxstack._core.errors import FxstackError


def substitute(file: Path, pattern: str, replacement: str) -> int:
    """Put `replacement`, as plain text, for each match. ^ and $ match at lines."""
    text = file.read_bytes().decode("utf-8", "surrogateescape")
    text, count = re.subn(pattern, lambda _: replacement, text, flags=re.MULTILINE)
    if not count:
        raise FxstackError(f"Nothing in {file} matches {pattern!r}. Correct the recipe for it.")
    file.write_bytes(text.encode("utf-8", "surrogateescape"))
    return count


def apply_patch(source: Path, patch: Path) -> None:
    """Unlike Spack's patch directive, this allows no fuzz."""
    options = ["--strip=1", "--fuzz=0", "--forward", "--batch", "--input", str(patch)]
    done = subprocess.run(
        ["patch", *options], cwd=str(source), stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    if done.returncode or b"patching file" not in done.stdout:
        output = done.stdout.decode("utf-8", "replace")
        raise FxstackError(f"{patch.name} does not apply to {source}:\n{output}")
