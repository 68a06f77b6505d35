"""Calling a function on a node over a connection, such as Ansible's, with nothing installed there.

Ansible's own modules cannot do this: a new ansible-core does not run them on EL8's Python 3.6.
"""

import json
import shlex
from typing import TYPE_CHECKING, Any, Callable, Tuple, TypeVar, cast

from fxstack._core import boot, code
from fxstack._core.errors import FxstackError
from fxstack._core.files import Json
from fxstack._core.prefix import Prefix
from fxstack._core.process import tail

if TYPE_CHECKING:
    from typing import Concatenate, ParamSpec

    _Parameters = ParamSpec("_Parameters")

_Result = TypeVar("_Result")
# Runs a command, as the installing user, with these bytes as its input. Gives the status, output and errors.
Shell = Callable[[str, bytes], Tuple[int, str, str]]

# One line without `!`, for login shells such as tcsh.
_START = (
    "import json,sys; r=json.loads(sys.stdin.buffer.read().decode()); "
    'exec(r["sources"]["fxstack/_core/boot.py"]); serve(r)'
)
COMMAND = (
    "for python in /usr/libexec/platform-python /usr/bin/python3 python3; do "
    'if command -v "$python" >/dev/null; then '
    f'exec env LC_ALL=C.UTF-8 "$python" -I -B -c {shlex.quote(_START)}; '
    "fi; done; echo This node has no Python 3. Install python3. >&2; exit 127"
)


class Remote:
    """A prefix on a node. A function that is called there gets it as its first argument."""

    def __init__(self, shell: Shell, prefix: str, arch: str = "") -> None:
        """An empty `prefix` is the user's default one, and an empty `arch` is the node's own."""
        self.shell, self.prefix, self.arch = shell, prefix, arch

    def call(
        self,
        function: "Callable[Concatenate[Prefix, _Parameters], _Result]",
        *args: "_Parameters.args",
        **kwargs: "_Parameters.kwargs",
    ) -> _Result:
        """The arguments, which go by name, and the result must survive JSON."""
        if args:
            raise TypeError(f"The arguments of {function.__name__} go by name.")
        return cast(_Result, self.send(function, kwargs))

    def send(self, function: Callable[..., Any], arguments: Json) -> Any:
        status, output, errors = self.shell(COMMAND, json.dumps(self.request(function, arguments)).encode())
        for line in output.splitlines():
            if line.startswith(boot.REPLY):
                return result_of(json.loads(line[len(boot.REPLY) :]))
        raise FxstackError(
            f"The call of {function.__module__}.{function.__name__} ended with status {status}. "
            f"Run again if it was killed.\n{tail(errors or output)}"
        )

    def request(self, function: Callable[..., Any], arguments: Json, *more_modules: str) -> Json:
        """The input of COMMAND."""
        return {
            "sources": code.with_imports([boot.__name__, function.__module__, *more_modules]),
            "prefix": self.prefix,
            "arch": self.arch,
            "function": [function.__module__, function.__name__],
            "arguments": arguments,
        }


def result_of(reply: Json) -> Any:
    if "error" in reply:
        raise FxstackError(reply["error"])
    return reply["result"]
