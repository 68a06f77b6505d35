"""Starlark as a Python syntax tree. The tree is only ever walked, never compiled."""

from __future__ import annotations

import ast
import re
import warnings

from fxstack._bazel.values import UnknownError

_STRING = "|".join(
    [r'"""(?:\\.|[^\\])*?"""', r"'''(?:\\.|[^\\])*?'''", r'"(?:\\.|[^\\"])*"', r"'(?:\\.|[^\\'])*'"]
)
_WORD = re.compile(rf"{_STRING}|#[^\n]*|[\w.]+|.", re.DOTALL)


def parse(text: str, name: str) -> list[ast.stmt]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of escapes such as "\."
        try:
            try:
                return ast.parse(text).body
            except SyntaxError:
                return ast.parse(_as_python(text)).body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise UnknownError(f"{name} cannot be parsed: {error}") from None


def loaded(statement: ast.stmt) -> tuple[str, dict[str, str]] | None:
    """Of a load(): the label, and each symbol by the name that it gets."""
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and call.func.id == "load"):
        return None
    if not call.args:
        raise UnknownError("load() names no file")
    label, *symbols = map(_text, call.args)
    names = {symbol.partition("=")[0]: symbol.rpartition("=")[2] for symbol in symbols}
    return label, {**names, **{str(keyword.arg): _text(keyword.value) for keyword in call.keywords}}


def _text(node: ast.expr) -> str:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return node.value
    raise UnknownError("load() takes plain strings only")


def _as_python(text: str) -> str:
    """Python has no octal 0755, and no load("a", b="c", "d"), which becomes load("a", "b=" "c", "d")."""
    words, loading = _WORD.findall(text), False
    for index, word in enumerate(words):
        if re.fullmatch(r"0[0-7]+", word):
            words[index] = f"0o{word}"
        elif word == "load" and (not index or words[index - 1] == "\n"):
            loading = True
        elif loading and word.isidentifier():
            words[index] = f'"{word}="'
        elif loading and word in "=)":
            words[index], loading = word.strip("="), word == "="
    return "".join(words)
