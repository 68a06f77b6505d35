"""Reading the YAML that users write. Every scalar stays text, so 2.20 is never the number 2.2."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Iterable, NoReturn, cast

import yaml

from fxstack._core import user_text
from fxstack._core.errors import BadInputError, suggest

MAX_DEPTH = 20
MAX_VALUES = 10_000  # keys and items, with each alias counted as all that it stands for
_BLANKS = " \t\u00a0\u3000"
_KEY = r"[\w\uff0d\uff3f-]+"
_WIDE_COLON = re.compile(rf"(?m)^([{_BLANKS}]*(?:- +)?)({_KEY})[{_BLANKS}]?\uff1a")
_INDENT = re.compile(rf"([{_BLANKS}]+)(?:-[{_BLANKS}]|{_KEY}:(?:[{_BLANKS}]|$))")
_QUOTED_WRONGLY = re.compile(
    r"(?s)[\u2018\u2019\u201c\u201d\uff02\uff07].*[\u2018\u2019\u201c\u201d\uff02\uff07]"
)
# What PyYAML reports in other words, or at a later line.
_SLIPS = {
    r"\s*```": "a Markdown fence. Delete the line",
    r"\s*[A-Za-z_][\w-]*:[^\s/]": "no space after the colon. Add one",
    r"\s*[A-Za-z_][\w-]*\s*=": "an = where YAML has a colon. Write `key: value`",
    rf"[^#]*{user_text.ILLEGIBLE}": "text that is not UTF-8. Save the file as UTF-8",
}


class _TextLoader(yaml.BaseLoader):
    """PyYAML separates by plain spaces alone, so it reads a copy that has no other blanks."""

    def __init__(self, text: str) -> None:
        super().__init__(re.sub(f"[{_BLANKS}]", " ", text))
        self._typed, self._depth, self._values = text, 0, 0
        self._sizes: dict[int, int] = {}

    def compose_scalar_node(self, anchor: Any) -> Any:
        """A value on one line gets its own blanks back."""
        node = super().compose_scalar_node(anchor)
        typed = self._typed[node.start_mark.index : node.end_mark.index]
        if node.value and "\n" not in typed and node.style in ("'", '"'):
            node.value = yaml.load(typed[typed.index(node.style) :], yaml.BaseLoader)  # noqa: S506
        elif node.value and "\n" not in typed:
            node.value = typed[-len(node.value) :]
        return node

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        mark, before = self.peek_event().start_mark, self._values  # type: ignore[no-untyped-call]
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise yaml.MarkedYAMLError(
                problem=f"nested too deeply, over {MAX_DEPTH} levels", problem_mark=mark
            )
        node = super().compose_node(parent, index)
        self._depth -= 1
        self._values += self._sizes.get(id(node), 1)  # known only for an alias
        self._sizes.setdefault(id(node), self._values - before)
        if self._values > MAX_VALUES:
            raise yaml.MarkedYAMLError(problem=f"more than {MAX_VALUES} values in all", problem_mark=mark)
        return node

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return dict(super().construct_mapping(node, deep))


def _spelling(key: str) -> str:
    return user_text.narrow(key).lower().replace("-", "_")


class Field:
    """A value that knows where in which file it stands, for error messages."""

    def __init__(self, value: object, file: Path, where: str = "") -> None:
        self.value, self.file, self.where = value, file, where

    def refuse(self, problem: str) -> NoReturn:
        raise BadInputError(f"{self.file}: {self.where or 'the file'} {problem}")

    def entries(self) -> dict[str, Field]:
        """By their keys as they stand, with no regard to other spellings."""
        if not isinstance(self.value or {}, dict):
            self.refuse("must be a mapping of `key: value` lines.")
        items = self.value.items() if isinstance(self.value, dict) else ()
        return {key: Field(value, self.file, f"{self.where}.{key}".lstrip(".")) for key, value in items}

    def get(self, key: str) -> Field | None:
        """In any letter case, and with - for _."""
        found = [field for written, field in self.entries().items() if _spelling(written) == _spelling(key)]
        if len(found) > 1:
            found[1].refuse(f"is {found[0].where} again. Keep one.")
        return found[0] if found else None

    def among(self, keys: Iterable[str]) -> dict[str, Field]:
        """Those of these keys that are there, from now on under these names. Any other is refused."""
        valid = {_spelling(key): key for key in keys}
        for written, field in self.entries().items():
            if _spelling(written) not in valid:
                field.refuse(f"is not a known key. {suggest(written[:100], valid.values())}")
        found = {key: field for key in valid.values() for field in [self.get(key)] if field}
        self.value = {key: field.value for key, field in found.items()}
        return found

    def mapping(self, required: Iterable[str], optional: Iterable[str] = ()) -> dict[str, Field]:
        """Exactly these keys; an optional one that is left out reads as empty."""
        required = list(required)
        valid = [*required, *optional]
        found = self.among(valid)
        for key in required:
            if key not in found:
                self.refuse(f"lacks the key {key}. Add it.")
        return {key: found.get(key) or Field("", self.file, key) for key in valid}

    def items(self) -> list[Field]:
        if not isinstance(self.value or [], list):
            self.refuse("must be a list of `- item` lines.")
        values = self.value if isinstance(self.value, list) else []
        return [Field(value, self.file, f"{self.where}[{index}]") for index, value in enumerate(values)]

    def text(self, pattern: str = "", expected: str = "text") -> str:
        """With a pattern, full-width characters count as ASCII. Without one, as in a path, they stay."""
        if not isinstance(self.value, str):
            self.refuse(f"must be {expected}, not a list or mapping.")
        text = self.value.strip()
        if user_text.ILLEGIBLE in text:
            self.refuse("has text that is not UTF-8. Save the file as UTF-8.")
        if _QUOTED_WRONGLY.fullmatch(text):
            self.refuse(
                'is in curly or full-width quotes, which YAML takes as part of it. Use plain " or none.'
            )
        if pattern and not re.fullmatch(pattern, user_text.narrow(text), re.ASCII):
            self.refuse(f"must be {expected}, not {self.value[:100]!r}.")
        return user_text.narrow(text) if pattern else text


def load(file: Path) -> Field:
    text = _WIDE_COLON.sub(_plain_colon, user_text.read(file))
    lines = text.split("\n")
    _refuse_mixed_indents(file, lines)
    try:
        document = yaml.load(text, _TextLoader)  # noqa: S506 (builds only text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else len(lines)
        _refuse_slips(file, lines[:line])
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise BadInputError(f"{file}, line {line}: {problem}. Correct the YAML there.") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise BadInputError(f"{file}, line {line}: a control character. Delete it.") from None
    except (ValueError, OverflowError):  # from PyYAML's chr()
        raise BadInputError(
            f"{file} has a \\U that names no character. Write \\\\ for a backslash."
        ) from None
    if isinstance(document, str):
        _refuse_slips(file, lines)
    return Field(document, file)


def locate(text: str) -> tuple[str, yaml.Node]:
    """For editing what `load` accepts: `text` with plain colons, and nodes that know their places in that.

    Its line ends are plain, and bytes that are not UTF-8 are surrogates.
    """
    text = _WIDE_COLON.sub(_plain_colon, text)
    legible = re.sub("[\x80-\x9f\udc80-\udcff]", user_text.ILLEGIBLE, text)
    return text, cast(yaml.Node, yaml.compose(legible, _TextLoader))


def child(node: yaml.Node, key: str) -> tuple[yaml.Node, yaml.Node] | None:
    """A mapping's key, in any spelling that `Field.get` takes, and its value."""
    return next((pair for pair in node.value if _spelling(pair[0].value) == _spelling(key)), None)


def _plain_colon(found: re.Match[str]) -> str:
    key = user_text.narrow(found[2])
    return f"{found[1]}{key}: " if key.isascii() else found[0]  # else it is prose


def _refuse_mixed_indents(file: Path, lines: list[str]) -> None:
    """A tab's width is the editor's secret, so beside spaces it could mean any level."""
    first: dict[str, int] = {}
    for number, found in enumerate(map(_INDENT.match, lines), 1):
        for blank in set(found[1].replace("\u00a0", " ")) if found else ():
            first.setdefault(blank, number)
    if len(first) > 1:
        number, blank = min((number, blank) for blank, number in first.items() if blank != " ")
        name = "a tab" if blank == "\t" else "a full-width space"
        raise BadInputError(f"{file}, line {number}: {name} among other indents. Indent with plain spaces.")


def _refuse_slips(file: Path, lines: list[str]) -> None:
    for number, line in enumerate(lines, 1):
        for pattern, problem in _SLIPS.items():
            if re.match(pattern, line):
                raise BadInputError(f"{file}, line {number}: {problem}.") from None
