"""Parsing the part of bash that settings files use: simple commands, `&&`, `||` and `if`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NoReturn, Union

from fxstack._core.errors import BadInputError

NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_OPERATOR = re.compile(r"&&|\|\||<<|[0-9]?[<>][>&]?|&>>?|[\n;&|()]")
_BLANK = re.compile(r"(?:[ \t]|\\\n)*(?:#[^\n]*)?")
_PARAMETER = re.compile(rf"\$(?:({NAME})|\{{({NAME})(?:\}}|(:?[-=+?])))")
_SIDE_EFFECT = re.compile(rf"\$\{{{NAME}:?=|\$\(\(.*(?:[^=!<>]=[^=]|\+\+|--)")
_COMPOUND = ("for", "while", "until", "case", "select", "function", "coproc", "time", "{")
_CLOSING = ("then", "elif", "else", "fi", "do", "done", "esac", "}")


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Parameter:
    name: str
    operator: str  # such as :- in ${name:-word}
    word: list[Part]
    quoted: bool


class Opaque:
    """An expansion whose value only a shell knows, such as $(command)."""


Part = Union[Text, Parameter, Opaque]


@dataclass(frozen=True)
class Command:
    line: int
    words: list[list[Part]]


@dataclass(frozen=True)
class If:
    """`a && b` and `a || b` are also written as this, with the missing branch empty."""

    condition: list[Statement]
    then: list[Statement]
    otherwise: list[Statement]
    keeps_status: bool = False


Statement = Union[Command, If]


def literal(word: list[Part]) -> str:
    """The word if it has no quote or expansion, as a keyword must; else nothing."""
    return word[0].text if len(word) == 1 and isinstance(word[0], Text) and not word[0].quoted else ""


def parse(text: str) -> list[Statement]:
    return _Parser(text).block()


class _Parser:
    """Errors give a line's number and never its text, which may hold a password."""

    def __init__(self, text: str) -> None:
        self._text, self._at = text + "\n", 0
        self._line, self._counted = 1, 0
        self._current: str | list[Part] = ""  # an operator or a word; empty at the end
        self._advance()

    def block(self, *ends: str) -> list[Statement]:
        """The statements up to one of the keywords `ends`."""
        statements: list[Statement] = []
        opened = self._line
        while True:
            self._skip_newlines()
            if self._keyword() in ends or (self._current == "" and not ends):
                return statements
            if self._current == "":
                raise BadInputError(f"line {opened}: this `if` lacks its `{ends[-1]}`. Add it.")
            statements.append(self._and_or())
            if self._current not in (";", "\n", ""):
                self._refuse("needs a shell to run. Comment it out, or quote the value")
            self._advance()

    def _and_or(self) -> Statement:
        statement = self._statement()
        while self._current in ("&&", "||"):
            both = self._current == "&&"
            self._advance()
            self._skip_newlines()
            second = [self._statement()]
            statement = If([statement], second if both else [], [] if both else second, keeps_status=True)
        return statement

    def _statement(self) -> Statement:
        if self._keyword() == "if":
            statement = self._if()
            self._advance()
            return statement
        if self._keyword() in _CLOSING:
            self._refuse(f"has a `{self._keyword()}` that is out of place. Correct it")
        if self._keyword() in _COMPOUND or isinstance(self._current, str):
            self._refuse("needs a shell to run. Comment it out, or write plain assignments")
        line, words, in_brackets = self._line, [], self._keyword() == "[["
        while True:
            if isinstance(self._current, list):
                in_brackets = in_brackets and self._keyword() != "]]"
                words.append(self._current)
            elif self._current != "<<" and re.search("[<>]", self._current) and not in_brackets:
                self._advance()  # a redirection's target
                if not isinstance(self._current, list):
                    self._refuse("has a < or > with no file after it. Correct it, or quote the value")
            elif not in_brackets or self._current in ("", "\n"):
                return Command(line, words)
            self._advance()

    def _if(self) -> If:
        """Leaves the `fi` as the current token."""
        condition = self._after("then")
        then = self._after("elif", "else", "fi")
        if self._keyword() == "elif":
            return If(condition, then, [self._if()])
        return If(condition, then, self._after("fi") if self._keyword() == "else" else [])

    def _after(self, *ends: str) -> list[Statement]:
        self._advance()
        return self.block(*ends)

    def _keyword(self) -> str:
        return literal(self._current) if isinstance(self._current, list) else ""

    def _skip_newlines(self) -> None:
        while self._current == "\n":
            self._advance()

    def _refuse(self, problem: str) -> NoReturn:
        raise BadInputError(f"line {self._line} {problem}.")

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found

    def _advance(self) -> None:
        self._take(_BLANK)
        self._line += self._text.count("\n", self._counted, self._at)
        self._counted = self._at
        operator = self._take(_OPERATOR)
        if operator or self._at == len(self._text):
            self._current = operator.group() if operator else ""
        else:
            self._current = self._parts(" \t\n;&|()<>", quoted=False, may_end=True)

    def _parts(self, ends: str, quoted: bool, may_end: bool = False) -> list[Part]:
        """Up to, and not including, one of the characters `ends`."""
        parts: list[Part] = []
        plain: list[str] = []
        while self._at < len(self._text) and self._text[self._at] not in ends:
            special = self._special(quoted)
            if special is None:
                plain.append(self._text[self._at])
                self._at += 1
            elif special:
                parts += [Text("".join(plain), quoted), *special] if plain else special
                plain = []
        if self._at == len(self._text) and not may_end:
            self._refuse("opens a quote or bracket that is never closed. Close it")
        return [*parts, Text("".join(plain), quoted)] if plain else parts

    def _special(self, quoted: bool) -> list[Part] | None:
        """What starts here, unless it is an ordinary character."""
        first, second = self._text[self._at], self._text[self._at + 1 : self._at + 2]
        if first == "\\" and (not quoted or second in '$`"\\\n'):
            self._at += 2
            return [] if second == "\n" else [Text(second, True)]
        if first == '"':
            self._at += 1
            return [Text("", True), *self._enclosed('"', quoted=True)]
        if first == "'" and not quoted:
            return [Text(self._quotation(r"'[^']*'")[1:-1], True)]
        if first == "`" or (first + second in ("$'", '$"') and not quoted):
            self._quotation(r"(?s)\$?([`'\"])(?:\\.|(?!\1)[^\\])*\1")
            return [Opaque()]
        return self._dollar(second, quoted) if first == "$" else None

    def _quotation(self, pattern: str) -> str:
        found = self._take(re.compile(pattern))
        if not found:
            self._refuse("opens a quote that is never closed. Close it")
        return found.group()

    def _enclosed(self, end: str, quoted: bool = False) -> list[Part]:
        parts = self._parts(end, quoted)
        self._at += 1
        return parts

    def _dollar(self, second: str, quoted: bool) -> list[Part] | None:
        start, found = self._at, self._take(_PARAMETER)
        if found:
            word = self._enclosed("}") if found.group(3) else []
            # Inside "${name:-...}" these two follow rules of their own.
            if not (quoted and re.search(r"['\\]", self._text[start : self._at])):
                if found.group(1) and self._text.startswith("\\\n", self._at):
                    self._refuse("breaks a variable's name across lines. Write ${NAME}")
                return [Parameter(found.group(1) or found.group(2), found.group(3) or "", word, quoted)]
        elif second in "({[0123456789@*#?$!-":
            self._at += 2
            if second in "{[":
                self._enclosed("}" if second == "{" else "]")
            depth = int(second == "(")
            while depth:
                self._enclosed("()")
                depth += 1 if self._text[self._at - 1] == "(" else -1
        else:
            return None
        if _SIDE_EFFECT.search(self._text[start : self._at]):
            self._refuse("needs a shell to run. Comment it out, or write plain assignments")
        return [Opaque()]
