"""Runs one of fxstack's steps for a host. Private to the roles of this collection."""

from __future__ import annotations

import functools
import importlib
import json
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

_COLLECTION = Path(__file__).resolve().parents[2]
# No install of fxstack is needed: a clone and the built collection hold it, and the wheel has it beside this.
if (_COLLECTION / "src").is_dir():
    sys.path.insert(0, str(_COLLECTION / "src"))
else:
    sys.path.append(str(_COLLECTION.parents[2]))

from fxstack import _deploy
from fxstack._deploy import settings
from fxstack._deploy.context import Cluster, Context, NotReadyError
from fxstack._errors import FxstackError

# Ansible loads this file once, and then forks for each task and host. What is done here is not done in each.
_SPECS = settings.specs(_COLLECTION / "roles")
_STEPS = {
    module.name: importlib.import_module(f"{_deploy.__name__}.{module.name}")
    for module in pkgutil.iter_modules(_deploy.__path__)
}


def _plain(value: object) -> Any:
    """Ordinary Python data, without Ansible's lazy containers, tags and vault wrappers."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    return json.loads(json.dumps(value, default=str))


class _AnsibleConnection:
    def __init__(self, action: ActionModule) -> None:
        self._action = action

    def run(self, command: str, stdin: bytes | None, become: bool) -> tuple[int, str, str]:
        done = self._action._low_level_execute_command(command, sudoable=become, in_data=stdin)
        return done["rc"], done["stdout"], done["stderr"]

    def put(self, source: Path, target: str) -> None:
        self._transfer(self._action._connection.put_file, str(source), target)

    def get(self, source: str, target: Path) -> None:
        self._transfer(self._action._connection.fetch_file, source, str(target))

    @staticmethod
    def _transfer(copy: Any, source: str, target: str) -> None:
        try:
            copy(source, target)
        except AnsibleConnectionFailure:
            raise
        except AnsibleError as error:
            raise FxstackError(str(error)) from None


class ActionModule(ActionBase):  # type: ignore[misc]
    TRANSFERS_FILES = False
    _VALID_ARGS = frozenset(("name", "reuse"))

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        arguments = _plain(self._task.args)
        module, _, function = arguments.pop("name").partition(".")
        step = getattr(_STEPS[module], function)
        try:
            return {"changed": False, **step(self._context(task_vars or {}), **arguments)}
        except (FxstackError, OSError) as error:
            if isinstance(error, NotReadyError) and self._task.check_mode:
                return {"changed": True, "msg": f"Waits for OS packages: {error}"}
            return {"failed": True, "msg": str(error)}

    def _context(self, variables: dict[str, Any]) -> Context:
        host, live = str(variables["inventory_hostname"]), _plain(variables["ansible_play_hosts"])

        @functools.cache
        def recall(other: str, name: str) -> dict[str, Any]:
            source = variables if other == host else variables["hostvars"][other]
            return dict(_plain(source.get(f"__fxstack_{name}", {})))

        return Context(
            host=host,
            connection=_AnsibleConnection(self),
            settings=settings.resolve(
                _SPECS,
                variables,
                lambda name: _plain(self._templar.template(variables[name])),
            ),
            cluster=Cluster(
                live=live,
                lost=sorted(set(_plain(variables["ansible_play_hosts_all"])) - set(live)),
                inventory=_plain(variables["groups"]["all"]),
                compute=_plain(variables["groups"].get("compute", [])),
                recall=recall,
            ),
            check=bool(self._task.check_mode),
            is_controller=self._connection.transport in ("local", "ansible.builtin.local"),
            say=lambda line: self._display.display(f"[{host}] {line}"),
        )
