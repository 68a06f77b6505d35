"""Where the spack part keeps things, and reading it. See docs/spack.md."""

from __future__ import annotations

import json

from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._node.bundle.reader import Bundle

FORMAT = 1
LISTING = "spack/sources.json"
TOOLS, SOLVER, MIRROR, CACHE, BUILDS = (
    f"spack/{n}" for n in ("tools", "solver", "mirror", "cache", "builds")
)


def encode(record: Json) -> bytes:
    return json.dumps({"format": FORMAT, **record}, indent=1, sort_keys=True).encode() + b"\n"


def record(bundle: Bundle, path: str) -> Json:
    """Without its format number."""
    if path not in bundle.files:
        raise FxstackError(f"{path} is missing from {bundle.path}. Make the bundle again.")
    try:
        found = json.loads(bundle.read(path))
        version = found.pop("format")
        if version > FORMAT:
            raise FxstackError(f"{path} has format {version}; this fxstack reads up to {FORMAT}. Update it.")
    except (ValueError, KeyError, TypeError, AttributeError):
        raise FxstackError(f"{path} in {bundle.path} is damaged. Make the bundle again.") from None
    return dict(found)
