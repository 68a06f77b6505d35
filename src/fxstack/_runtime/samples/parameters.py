"""A sample's parameters: its defaults, then its size, then a YAML file, then flags."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, Callable, Mapping, NamedTuple, Sequence

from fxstack._core import user_text
from fxstack._core.errors import BadInputError
from fxstack._core.files import Json

_SWITCH = {"true": "on", "yes": "on", "false": "off", "no": "off"}  # YAML's other words for them


class Kind(NamedTuple):
    metavar: str
    expected: str
    convert: Callable[[str], Any]
    accepts: Callable[[Any], bool]

    def read(self, text: str, where: str) -> Any:
        try:
            value = self.convert(text if self is FOLDER else user_text.narrow(text))
            if text and self.accepts(value):
                return value
        except (ValueError, RuntimeError):  # the second is for ~nobody-of-that-name
            pass
        raise BadInputError(f"{where} must be {self.expected}, not {text!r}.")


def whole(least: int) -> Kind:
    return Kind("N", f"a whole number from {least} to 10^9", int, lambda number: least <= number <= 10**9)


def one_of(*choices: str) -> Kind:
    def choice(text: str) -> str:
        return text.lower() if text.lower() in choices else _SWITCH.get(text.lower(), text)

    return Kind("|".join(choices), " or ".join(choices), choice, choices.__contains__)


RATE = Kind("X", "a number above 0, such as 0.01", float, lambda number: 0 < number < math.inf)
FRACTION = Kind("X", "a fraction from 0 to 1, such as 0.85", float, lambda number: 0 <= number <= 1)
DROPOUT = Kind("X", "a fraction below 1, such as 0.2", float, lambda number: 0 <= number < 1)
FOLDER = Kind("DIR", "a folder", lambda text: str(Path(text).expanduser()), lambda path: "\0" not in path)


class Parameter(NamedTuple):
    name: str
    kind: Kind
    default: Any
    help: str
    small: Any = None  # its default under `--size small`, if that differs
    fixed: bool = False  # a checkpoint goes on only with the value that it was made with

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")


def resolve(parameters: Sequence[Parameter], flags: Mapping[str, str | None], file: Path | None) -> Json:
    given = _from_file(parameters, file) if file else {}
    for parameter in parameters:
        text = flags.get(parameter.name)
        if text is not None:
            given[parameter.name] = parameter.kind.read(text, parameter.flag)
    values = {parameter.name: parameter.default for parameter in parameters}
    if given.get("size") == "small":
        values.update({each.name: each.small for each in parameters if each.small is not None})
    return {**values, **given}


def _from_file(parameters: Sequence[Parameter], file: Path) -> Json:
    from fxstack._stacks import yaml_file

    kinds = {parameter.name: parameter.kind for parameter in parameters}
    values = {}
    for name, field in yaml_file.load(file).among(kinds).items():
        text = field.text(expected=kinds[name].expected)
        if kinds[name] is FOLDER and text.lower() in ("~", "null", "none"):
            meant = "~/" if text == "~" else f"./{text}"
            field.refuse(f"is {text}, which may mean no value or a folder. Delete the line, or write {meant}")
        values[name] = kinds[name].read(text, f"{file}: {name}")
    return values
