"""Starlark's values, and all that can be done with them.

A program holds only plain data, Structs and callables. `field` is its one way into a value, and
that goes by lists of names, so no Python attribute is within its reach.
"""

from __future__ import annotations

import json
import re
from typing import Any, Callable

from fxstack._errors import FxstackError

LARGEST = 1 << 24  # items in a string or list that a program makes

_METHODS: dict[type, list[str]] = {
    str: re.findall(
        r"\w+",
        "capitalize count endswith find index isalnum isalpha isdigit islower isspace istitle isupper join "
        "lower lstrip partition replace rfind rindex rpartition rsplit rstrip split splitlines startswith "
        "strip title upper",
    ),
    list: ["append", "clear", "extend", "index", "insert", "pop", "remove"],
    dict: ["clear", "pop", "popitem", "setdefault", "update"],
}
_PLAIN = (int, float, bool, list, tuple, dict, type(None))
_TYPES: dict[type, str] = {str: "string", **{kind: kind.__name__ for kind in _PLAIN}}


class UnknownError(FxstackError):
    """Starlark that fails, or whose result cannot be told here."""


class Struct:
    kind = "struct"

    def __init__(self, /, **fields: Any) -> None:
        self._fields = fields

    def fields(self) -> dict[str, Any]:
        return self._fields

    def names(self) -> list[str]:
        return list(self.fields())

    def field(self, name: str) -> Any:
        return self.fields()[name]

    def __str__(self) -> str:
        return f"struct({', '.join(f'{name} = {shown(value)}' for name, value in self.fields().items())})"

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


class Depset(Struct):
    kind = "depset"

    def __init__(self, direct: Any = None, order: str = "default", transitive: Any = None) -> None:
        self._items = [item for other in transitive or () for item in other._items] + list(direct or ())
        self._items = list(dict.fromkeys(self._items))
        super().__init__(to_list=lambda: list(self._items))

    def __bool__(self) -> bool:
        return bool(self._items)

    def __str__(self) -> str:
        return f"depset({shown(self._items)})"


class Label(Struct):
    """`repository` is empty for the main one."""

    kind = "Label"

    def __init__(self, repository: str, package: str, name: str) -> None:
        self.repository, self.package, self.name = repository, package, name
        self.path = f"{package}/{name}".lstrip("/")

    def relative(self, label: str | Label) -> Label:
        if isinstance(label, Label):
            return label
        found = re.fullmatch(r"(?:@@?([\w.~+-]*))?(?://([^:]*))?(?::?(.+))?", label)
        if not found or not label:
            raise UnknownError(f"{label!r} is not a label")
        repository, package, name = found.groups()
        if package is None:
            package = self.package if repository is None else ""
        name = name or package.rpartition("/")[2] or repository
        return Label(self.repository if repository is None else repository, package, name)

    def fields(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "package": self.package,
            "workspace_name": self.repository,
            "repo_name": self.repository,
            "workspace_root": self.repository and f"external/{self.repository}",
            "relative": self.relative,
        }

    def __str__(self) -> str:
        return f"@{self.repository}//{self.package}:{self.name}"


def field(value: Any, name: str) -> Any:
    if name in _METHODS.get(type(value), ()):
        return getattr(value, name)
    if isinstance(value, Struct) and name in value.names():
        return value.field(name)
    fields = _other_fields(value)
    if name not in fields:
        raise UnknownError(f"{kind_of(value)}.{name} is not known")
    return fields[name]


def names_of(value: Any) -> list[str]:
    if isinstance(value, Struct):
        return sorted(value.names())
    return sorted([*_METHODS.get(type(value), ()), *_other_fields(value)])


def _other_fields(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {
            "get": lambda key, default=None: value.get(key, default),
            "keys": lambda: list(value),
            "values": lambda: list(value.values()),
            "items": lambda: list(value.items()),
        }
    if isinstance(value, str):
        return {
            "format": lambda *arguments, **named: _format(value, arguments, named),
            "elems": lambda: list(value),
            "removeprefix": lambda start: value[len(start) :] if value.startswith(start) else value,
            "removesuffix": lambda end: value[: -len(end)] if end and value.endswith(end) else value,
        }
    return {}


def kind_of(value: Any) -> str:
    return value.kind if isinstance(value, Struct) else _TYPES.get(type(value), "function")


def text(value: Any) -> str:
    return str(value) if isinstance(value, (str, Struct)) else shown(value)


def shown(value: Any) -> str:
    if isinstance(value, Label):
        return f'Label("{value}")'
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{shown(key)}: {shown(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (list, tuple)):
        items = ", ".join(map(shown, value))
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    return "<function>" if callable(value) else str(value)


def interpolate(template: str, operand: Any) -> str:
    """template % operand"""
    remaining = list(operand) if isinstance(operand, tuple) else [operand]

    def convert(found: re.Match[str]) -> str:
        letter = found.group(1)
        if letter == "%":
            return "%"
        if letter not in "srdxXof":
            raise UnknownError(f"%{letter} is not known")
        value = remaining.pop(0)
        return text(value) if letter == "s" else shown(value) if letter == "r" else f"%{letter}" % (value,)

    return re.sub(r"%(.)", convert, template)


def _format(template: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> str:
    """Not Python's, whose {0.name} reads attributes."""
    remaining = list(arguments)

    def convert(found: re.Match[str]) -> str:
        if found.group(1) is None:
            return found.group()[0]
        key, _, conversion = found.group(1).partition("!")
        value = arguments[int(key)] if key.isdigit() else named[key] if key else remaining.pop(0)
        return shown(value) if conversion == "r" else text(value)

    return re.sub(r"\{\{|\}\}|\{([^{}]*)\}", convert, template)


def _getattr(value: Any, name: str, *default: Any) -> Any:
    return default[0] if default and name not in names_of(value) else field(value, name)


def _fail(*words: Any, **named: Any) -> None:
    raise UnknownError("fail: " + " ".join(" ".join(map(text, [*words, *named.values()])).split()))


def _range(*bounds: int) -> list[int]:
    if len(range(*bounds)) > LARGEST:
        raise UnknownError("a range is too large")
    return list(range(*bounds))


def _encode(value: Any, **_: Any) -> str:
    return json.dumps(value, default=lambda other: other.fields() if type(other) is Struct else text(other))


def _listed(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda *arguments: list(function(*arguments))


BUILTINS: dict[str, Any] = {
    **{f.__name__: f for f in (abs, all, any, len, max, min, sorted)},
    **{f.__name__: f for f in (bool, dict, float, int, list, tuple)},
    **{f.__name__: _listed(f) for f in (enumerate, reversed, zip)},
    "depset": lambda *arguments, **named: Depset(*arguments, **named),
    "dir": names_of,
    "fail": _fail,
    "getattr": _getattr,
    "hasattr": lambda value, name: name in names_of(value),
    "json": Struct(encode=_encode, encode_indent=_encode, decode=lambda content: json.loads(content)),
    "print": lambda *_, **__: None,
    "range": _range,
    "repr": shown,
    "str": text,
    "struct": lambda **fields: Struct(**fields),
    "type": kind_of,
}
