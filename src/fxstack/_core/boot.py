"""Runs one function from a request on standard input, with fxstack's code imported from that request.

So a node needs nothing installed, reading its facts writes nothing, and no secret is on a command line.
"""

import importlib
import importlib.abc
import importlib.machinery
import json
import os
import sys
import types
from typing import Any, Dict, Optional

REPLY = "FXSTACK-REPLY "  # tells the reply from a login banner
PROGRESS = "FXSTACK-PROGRESS "  # starts a line that the user sees while the call's job runs


class _RequestImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, sources: Dict[str, str]) -> None:
        self._sources = sources

    def _file(self, name: str) -> Optional[str]:
        stem = name.replace(".", "/")
        return next((file for file in (stem + ".py", stem + "/__init__.py") if file in self._sources), None)

    def find_spec(self, name: str, *_: Any, **__: Any) -> Optional[importlib.machinery.ModuleSpec]:
        file = self._file(name)
        if not file:
            return None
        return importlib.machinery.ModuleSpec(name, self, is_package=file.endswith("__init__.py"))

    def exec_module(self, module: types.ModuleType) -> None:
        file = self._file(module.__name__) or ""
        exec(compile(self._sources[file], file, "exec"), module.__dict__)  # noqa: S102


def import_from(sources: Dict[str, str]) -> None:
    sys.meta_path.insert(0, _RequestImporter(sources))


def serve(request: Dict[str, Any]) -> None:
    os.umask(0o022)  # every user reads what is installed, whatever the installer's umask
    os.chdir("/")
    for name in [name for name in os.environ if name.startswith("PYTHON")]:
        del os.environ[name]  # dnf, firewall-cmd and semanage are Python too
    os.environ["PYTHONNOUSERSITE"] = "1"
    import_from(request["sources"])
    from fxstack._core.errors import FxstackError
    from fxstack._core.prefix import Prefix

    module, name = request["function"]
    function = getattr(importlib.import_module(module), name)
    try:
        reply = {"result": function(Prefix.at(request["prefix"], request["arch"]), **request["arguments"])}
    except FxstackError as error:
        reply = {"error": str(error)}
    except OSError as error:
        reply = {"error": f"{error}. Correct that and run again; the active release is untouched."}
    print("\n" + REPLY + json.dumps(reply))
