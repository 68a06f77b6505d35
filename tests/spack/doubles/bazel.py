"""A bazel that records how it is called, compiles one file as an action would, and leaves the outputs.

It shows that a recipe calls bazel rightly, not that bazel builds the source. Run as a program, it
is bazel; install() makes it so.
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

PACKAGE = "tensorflow/tools/pip_package"
SEEN = ("WORKSPACE", "*.txt", "tensorflow/*.bzl", "third_party/**/*.BUILD", ".fxstack/overrides/*/*")


def install(prefix: Path) -> Path:
    (prefix / "bin").mkdir(parents=True)
    command = shlex.join([sys.executable, "-I", __file__, str(prefix)])
    (prefix / "bin/bazel").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (prefix / "bin/bazel").chmod(0o755)
    (prefix / "calls").touch()
    return prefix


def calls(prefix: Path) -> list[dict]:
    """Oldest first."""
    return [json.loads(line) for line in (prefix / "calls").read_text().splitlines()]


def fail_once(prefix: Path) -> None:
    """The next call stops after its first action."""
    (prefix / "fail").touch()


def option(arguments: list[str], name: str) -> str:
    (value,) = [word.partition("=")[2] for word in arguments if word.startswith(f"--{name}=")]
    return value


def _main(prefix: Path, arguments: list[str]) -> None:
    built = Path(option(arguments, "output_user_root"), "bin")
    (built / PACKAGE / "wheel_house").mkdir(parents=True)
    Path("bazel-bin").symlink_to(built)
    result = Path(option(arguments, "disk_cache"), "op.so")
    resumed = result.exists()
    if not resumed:
        result.parent.mkdir(parents=True, exist_ok=True)
        _action("CC", "-fstack-protector", "-fPIC", "-c", "op.c", "-o", built / "op.o")
        _action("CC", "-shared", built / "op.o", "-o", result, *Path("linkopts").read_text().split())
    folders = [Path(word.partition("=")[2]) for word in arguments if word.startswith("--distdir=")]
    cached = [file for folder in folders for file in folder.iterdir()]
    record = {
        "arguments": arguments,
        "environment": dict(os.environ),
        "resumed": resumed,
        "cache": {file.parent.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in cached},
        "wheels": sorted(file.name for file in Path(".fxstack/wheels").glob("*")),
        "files": {str(f): f.read_text() for pattern in SEEN for f in Path().glob(pattern) if f.is_file()},
        "python_path": _action("PYTHON_BIN_PATH", "-c", "import sys; print(*sys.path)").split(),
    }
    with (prefix / "calls").open("a") as file:
        print(json.dumps(record), file=file)
    if (prefix / "fail").exists():
        (prefix / "fail").unlink()
        sys.exit("ERROR: the job's time is up")
    _leave_outputs(arguments[-1], built, result.read_bytes())
    built.chmod(0o555)


def _action(program: str, *arguments: object) -> str:
    command = [os.environ[program], *map(str, arguments)]
    return subprocess.check_output(command, env={"PATH": os.environ["PATH"]}, text=True)


def _leave_outputs(target: str, built: Path, library: bytes) -> None:
    if target == "//:build_pip_pkg":
        (built / "tensorflow_addons/custom_ops/seq2seq").mkdir(parents=True)
        (built / "tensorflow_addons/custom_ops/seq2seq/_beam_search_ops.so").write_bytes(library)
        return
    fork = {f"//{PACKAGE}:build_pip_package": True, f"//{PACKAGE}:wheel": False}[target]
    wheel = (built if fork else built / PACKAGE / "wheel_house") / "tensorflow-2-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("tensorflow/__init__.py", "")
        archive.writestr("tensorflow/libtensorflow_framework.so.2", library)
        archive.writestr(
            "tensorflow-2.dist-info/METADATA", "Metadata-Version: 2.1\nName: tensorflow\nVersion: 2"
        )
        archive.writestr("tensorflow-2.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tensorflow-2.dist-info/RECORD", "")
    packer = built / PACKAGE / "build_pip_package"
    packer.write_text(f'#!/bin/sh -e\n"$PYTHON_BIN_PATH" -c "import wheel"\nmkdir "$1"\ncp {wheel} "$1"\n')
    packer.chmod(0o755)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2:])
