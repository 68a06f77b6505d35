"""Running node steps over a connection, such as Ansible's, with nothing installed on the node."""

from __future__ import annotations

import json
import shlex
from pathlib import Path
from typing import Any, Protocol

from fxstack._errors import FxstackError
from fxstack._files import Json
from fxstack._node.boot import REPLY
from fxstack._node.process import tail

_PACKAGE = Path(__file__).resolve().parent
_ON_NODES = ("__init__.py", "_errors.py", "_files.py", "_artifacts.py", "_proxy.py", "_node/*.py")

# One line without `!`, for login shells such as tcsh.
_START = (
    "import json,sys; r=json.loads(sys.stdin.buffer.read().decode()); "
    'exec(r["sources"]["fxstack/_node/boot.py"]); serve(r)'
)
COMMAND = (
    "for python in /usr/libexec/platform-python /usr/bin/python3 python3; do "
    'if command -v "$python" >/dev/null; then '
    f'exec env LC_ALL=C.UTF-8 "$python" -I -B -c {shlex.quote(_START)}; '
    "fi; done; echo This node has no Python 3. Install python3. >&2; exit 127"
)


class Shell(Protocol):
    def run(self, command: str, stdin: bytes | None, become: bool) -> tuple[int, str, str]: ...


class Connection(Shell, Protocol):
    def put(self, source: Path, target: str) -> None: ...
    def get(self, source: str, target: Path) -> None: ...


def sources(*patterns: str) -> dict[str, str]:
    files = sorted(file for pattern in patterns for file in _PACKAGE.glob(pattern))
    return {f"fxstack/{file.relative_to(_PACKAGE)}": file.read_text(encoding="utf-8") for file in files}


def release_sources() -> dict[str, str]:
    """The fxstack that goes into a release: all but _deploy."""
    return {name: text for name, text in sources("**/*.py", "*.yml").items() if "/_deploy/" not in name}


def request(prefix: str, arch: str, step: str, arguments: Json) -> Json:
    """The input of COMMAND."""
    return {
        "sources": sources(*_ON_NODES),
        "prefix": prefix,
        "arch": arch,
        "step": step,
        "arguments": arguments,
    }


def result_of(reply: Json) -> Any:
    if "error" in reply:
        raise FxstackError(reply["error"])
    return reply["result"]


def call(connection: Shell, prefix: str, arch: str, step: str, **arguments: object) -> Any:
    stdin = json.dumps(request(prefix, arch, step, arguments)).encode()
    status, output, errors = connection.run(COMMAND, stdin, become=True)
    for line in output.splitlines():
        if line.startswith(REPLY):
            return result_of(json.loads(line[len(REPLY) :]))
    raise FxstackError(
        f"The step {step} ended with status {status}. Run again if it was killed.\n{tail(errors or output)}"
    )
