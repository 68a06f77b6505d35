"""Builds the nodes' image, once for each set of inputs."""

import fcntl
import hashlib
import os
import platform
import tempfile
from collections.abc import Iterable
from pathlib import Path

from . import bootstrap
from .engine import Engine
from .process import progress
from .settings import LAB_DIR, STATE_ROOT

STANDIN = "standin"
DEFAULT_EL8 = "rockylinux:8"


def chosen_image() -> str:
    if name := os.environ.get("FXSTACK_LAB_IMAGE"):
        return name
    try:
        on_debian = platform.freedesktop_os_release()["ID"] == "debian"
    except OSError:
        on_debian = False
    return STANDIN if on_debian else DEFAULT_EL8


def ensure_image(engine: Engine, name: str) -> str:
    """The tag of the node image made from `name`, built if it is missing."""
    STATE_ROOT.mkdir(exist_ok=True)
    with (STATE_ROOT / "image.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Labs side by side share one build.
        return _standin(engine) if name == STANDIN else _el8(engine, name)


def _el8(engine: Engine, base: str) -> str:
    recipe = LAB_DIR / "image/el8.Containerfile"
    tag = _tag("el8", [base], [recipe, LAB_DIR / "image/node.sh"])
    if not engine.has("image", tag):
        progress(f"adding systemd, sshd and the users to {base}")
        _build(engine, recipe, base, tag)
    return tag


def _standin(engine: Engine) -> str:
    base = _tag("debian", bootstrap.inputs(), [Path(bootstrap.__file__)])
    recipe = LAB_DIR / "image/standin.Containerfile"
    sources = [recipe, *LAB_DIR.glob("image/*.sh"), *LAB_DIR.glob("fxlab/standin/*.py")]
    tag = _tag(STANDIN, [base], sources)
    if engine.has("image", tag):
        return tag
    if not engine.has("image", base):
        progress("fetching the stand-in's packages (a minute or two, once)")
        with tempfile.TemporaryDirectory(prefix="fxstack-lab-") as work:
            engine("import", bootstrap.root_archive(Path(work)), base)
    progress("building the stand-in and its RPMs (half a minute, once)")
    _build(engine, recipe, base, tag, "--network=none")
    return tag


def _build(engine: Engine, recipe: Path, base: str, tag: str, *options: str) -> None:
    what = (f"--file={recipe}", f"--build-arg=BASE={base}", f"--tag={tag}")
    engine("build", *engine.build_options, *options, *what, LAB_DIR)


def _tag(kind: str, words: Iterable[str], files: Iterable[Path]) -> str:
    parts = [word.encode() for word in words] + [path.read_bytes() for path in sorted(files)]
    digest = hashlib.sha256(b"\0".join(parts)).hexdigest()
    return f"localhost/fxstack-lab-{kind}:{digest[:12]}"
