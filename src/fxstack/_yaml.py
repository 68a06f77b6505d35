"""Reading the YAML that users write. Every scalar stays text, so 2.20 is never the number 2.2."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, Iterable, NoReturn

import yaml

from fxstack._errors import BadInputError, suggest

MAX_BYTES = 1 << 20


class _TextLoader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return dict(super().construct_mapping(node, deep))


class Field:
    """A value that knows where in which file it stands, for error messages."""

    def __init__(self, value: object, file: Path, where: str = "") -> None:
        self.value, self.file, self.where = value, file, where

    def refuse(self, problem: str) -> NoReturn:
        raise BadInputError(f"{self.file}: {self.where or 'the file'} {problem}")

    def entries(self) -> dict[str, Field]:
        if not isinstance(self.value or {}, dict):
            self.refuse("must be a mapping of `key: value` lines.")
        items = self.value.items() if isinstance(self.value, dict) else ()
        return {key: Field(value, self.file, f"{self.where}.{key}".lstrip(".")) for key, value in items}

    def mapping(self, required: Iterable[str], optional: Iterable[str] = ()) -> dict[str, Field]:
        """Exactly these keys; an optional one that is left out reads as empty."""
        found, required = self.entries(), list(required)
        valid = [*required, *optional]
        for key, field in found.items():
            if key not in valid:
                field.refuse(f"is not a known key. {suggest(key, valid)}")
        for key in required:
            if key not in found:
                self.refuse(f"lacks the key {key}. Add it.")
        return {key: found.get(key) or Field("", self.file, key) for key in valid}

    def items(self) -> list[Field]:
        if not isinstance(self.value or [], list):
            self.refuse("must be a list of `- item` lines.")
        values = self.value if isinstance(self.value, list) else []
        return [Field(value, self.file, f"{self.where}[{index}]") for index, value in enumerate(values)]

    def text(self, pattern: str = r"(?s).*", expected: str = "text") -> str:
        if not isinstance(self.value, str):
            self.refuse(f"must be {expected}, not a list or mapping.")
        if not re.fullmatch(pattern, self.value.strip(), re.ASCII):
            self.refuse(f"must be {expected}, not {self.value!r}.")
        return self.value.strip()


def load(file: Path) -> Field:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise BadInputError(f"{file} is larger than 1 MiB. Check that it is the right file.")
        return Field(yaml.load(file.read_bytes(), _TextLoader), file)  # noqa: S506 (builds only text)
    except OSError as error:
        raise BadInputError(f"Cannot read {file}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        for number, content in enumerate(file.read_bytes().splitlines(), 1):
            if b"\xc2\xa0" in content.partition(b"#")[0]:
                raise BadInputError(f"{file}, line {number}: a no-break space. Retype it.") from None
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise BadInputError(f"{file}, line {line}: {error.problem}. Correct the YAML there.") from None
    except yaml.YAMLError:
        raise BadInputError(f"{file} is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except RecursionError:
        raise BadInputError(f"{file} is nested too deeply. Check that it is the right file.") from None
