"""The base of every action of this collection, and their only contact with Ansible's internals.

They are action plugins because a new ansible-core cannot start a module on EL8's Python 3.6.
"""

from __future__ import annotations

import importlib
import inspect
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import yaml
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.plugins.action import ActionBase

from ..doc_fragments.common import ModuleDocFragment

_COLLECTION = Path(__file__).resolve().parents[2]
# No install of fxstack is needed: a clone and the built collection hold it, and the wheel has it beside this.
if (_COLLECTION / "src").is_dir():
    sys.path.insert(0, str(_COLLECTION / "src"))
else:
    sys.path.append(str(_COLLECTION.parents[2]))

from fxstack._core.errors import BadInputError, FxstackError
from fxstack._core.files import Json
from fxstack._core.proxy import Proxy
from fxstack._deploy import actions as actions
from fxstack._deploy import settings
from fxstack._deploy.context import Context, Task

# Ansible loads plugins once, and then forks for each task and host. What is read here is not read in each.
_VARIABLES = settings.specs(_COLLECTION / "roles")
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def options_of(name: str) -> Json:
    """An action's argument spec. Its page in ansible-doc is the only definition."""
    module = importlib.import_module(f"..modules.{name}", __package__)
    page = yaml.load(module.DOCUMENTATION, _LOADER)  # noqa: S506
    for fragment in page["extends_documentation_fragment"]:
        text = getattr(ModuleDocFragment, fragment.rpartition(".")[2].upper())
        page["options"].update(yaml.load(text, _LOADER)["options"])  # noqa: S506
    return _as_spec(page["options"])


def _as_spec(options: Json) -> Json:
    for option in options.values():
        if "suboptions" in option:
            option["options"] = _as_spec(option.pop("suboptions"))
    return options


def _plain(value: object) -> Any:
    """Ordinary Python data, without Ansible's lazy containers, tags and vault wrappers."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if value is None or type(value) in (str, int, float, bool):
        return value
    return json.loads(json.dumps(value, default=str))


def _without_nulls(given: Json, options: Json) -> Json:
    """A variable with nothing after its name reads as null, which means its default."""
    nested = {name: spec["options"] for name, spec in options.items() if "options" in spec}
    return {
        name: _without_nulls(value, nested[name]) if name in nested and isinstance(value, dict) else value
        for name, value in given.items()
        if value is not None
    }


class _Connection:
    def __init__(self, action: Action) -> None:
        self._action = action

    def run(self, command: str, stdin: bytes | None, become: bool = True) -> tuple[int, str, str]:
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


class Action(ActionBase):  # type: ignore[misc]
    """A subclass names the function for each `state`, or for None if the action has no states."""

    TRANSFERS_FILES = False
    functions: ClassVar[Mapping[str | None, Callable[..., Mapping[str, object]]]]
    starts_a_run: ClassVar[bool] = False  # so it checks the play, and every role's variables
    _action_options: ClassVar[Json]

    def __init_subclass__(cls) -> None:
        cls._action_options = options_of(cls.__module__.rpartition(".")[2])

    def run(self, tmp: None = None, task_vars: Json | None = None) -> Json:
        super().run(tmp, task_vars)
        variables = task_vars or {}
        try:
            if self.starts_a_run:
                self._require_hosts_in_step(variables)
                settings.resolve(
                    _VARIABLES, variables, lambda name: _plain(self._templar.template(variables[name]))
                )
            result = {"changed": False, **self._perform(str(variables["inventory_hostname"]))}
        except (FxstackError, OSError) as error:
            return {"failed": True, "msg": str(error)}
        if not (self._task.diff and result.get("diff")):
            result.pop("diff", None)
        return result

    def _perform(self, host: str) -> Mapping[str, object]:
        given = _without_nulls(_plain(self._task.args), self._action_options)
        checked = ArgumentSpecValidator(self._action_options).validate(given)
        if checked.error_messages:
            raise BadInputError(f"{self._task.action}: {' '.join(checked.error_messages)}")
        arguments = checked.validated_parameters
        function = self.functions[arguments.get("state")]
        first, *others = inspect.signature(function).parameters.values()
        task = Task(
            host=host,
            connection=_Connection(self),
            check=bool(self._task.check_mode),
            is_controller=self._connection.transport in ("local", "ansible.builtin.local"),
            say=lambda line: self._display.display(f"[{host}] {line}"),
        )
        needed = [each.name for each in others if not each.annotation.endswith("| None")]
        for name in [*needed, *(("node", "plan") if first.annotation == "Context" else ())]:
            if arguments[name] is None:
                raise BadInputError(f"{self._task.action} needs the option {name} here.")
        if first.annotation == "Context":
            proxy, index_url = Proxy.from_setting(arguments.get("proxy")), arguments.get("index_url", "")
            task = Context(
                **vars(task), node=arguments["node"], plan=arguments["plan"], proxy=proxy, index_url=index_url
            )
        return function(task, **{each.name: arguments[each.name] for each in others})

    def _require_hosts_in_step(self, variables: Json) -> None:
        """One host builds for the others, and none switches to a release until all have verified it."""
        play = self._task.get_play()
        strategy = str(play.strategy)
        if strategy.endswith(("free", "host_pinned")):
            raise BadInputError(
                f"fxstack cannot run with the strategy {strategy}, since hosts wait for each other. "
                "Give this play `strategy: linear`."
            )
        if play.serial and len(variables["ansible_play_batch"]) < len(variables["ansible_play_hosts_all"]):
            raise BadInputError(
                "fxstack cannot run with `serial`, since all hosts switch to a release together. "
                "Take it out of this play. To work on fewer hosts at a time, use --forks."
            )
