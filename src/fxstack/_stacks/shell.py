"""The variables that bash would have after sourcing a file, found without running any of it.

What only a shell could tell is marked as such, and so is everything that depends on it.
"""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass, replace
from typing import Callable, Mapping

from fxstack._core import user_text
from fxstack._core.errors import BadInputError
from fxstack._stacks.shell_syntax import NAME, Command, If, Parameter, Part, Statement, Text, literal, parse

_LONGEST = 1 << 17  # Linux's limit for one variable of a process
_ASSIGNMENT = re.compile(rf"({NAME})(\+?)=")
_KEPT_BY_BASH = re.compile(
    r"BASH.*|(OLD)?PWD|S?RANDOM|(EPOCH)?SECONDS|E?UID|PPID|HOSTNAME|(HOST|MACH|OS)TYPE|LINENO|SHLVL|IFS|_"
)
_MAY_SET_ANYTHING = re.compile(
    r"source|\.|eval|read|readarray|mapfile|getopts|let|declare|typeset|readonly|builtin|command|exec|!"
)
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


@dataclass(frozen=True)
class Value:
    text: str = ""
    line: int = 0  # where it was assigned; 0 is the environment
    needs_shell: int = 0  # the line because of which `text` is not known
    inherited: frozenset[str] = frozenset()  # the environment's variables that went into it
    unset: frozenset[str] = frozenset()  # those that went into it as nothing

    def __add__(self, other: Value) -> Value:
        needs_shell = self.needs_shell or other.needs_shell
        text = "" if needs_shell else self.text + other.text
        return Value(text, self.line, needs_shell, self.inherited | other.inherited, self.unset | other.unset)


@dataclass(frozen=True)
class Reading:
    variables: dict[str, Value]  # those that the file sets
    not_run: list[int]


def read(text: str, environment: Mapping[str, str]) -> Reading:
    shell = _Shell(environment)
    try:
        shell.run(parse(text), Value())
    except RecursionError:
        raise BadInputError("is nested too deeply. Check that it is the right file.") from None
    return Reading({name: v for name, v in shell.variables.items() if v.line}, sorted(shell.not_run))


class _Shell:
    """A command's status is a Value too: some text for success, none for failure.

    `when` says what it depends on that the command is reached; its text is empty.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self.variables = {
            name: Value(text, inherited=frozenset([name]))
            for name, text in environment.items()
            if not _KEPT_BY_BASH.fullmatch(name)
        }
        self.not_run: set[int] = set()
        self._line, self._returned = 0, False

    def run(self, statements: list[Statement], when: Value) -> Value:
        status = Value("yes")
        for statement in statements:
            if not self._returned:
                status = self._if(statement, when) if isinstance(statement, If) else self._do(statement, when)
        return status

    def _if(self, statement: If, when: Value) -> Value:
        status = self.run(statement.condition, when)
        when += Value(needs_shell=status.needs_shell, inherited=status.inherited)
        if status.needs_shell:
            self.run(statement.then + statement.otherwise, when)
            return status
        branch = statement.then if status.text else statement.otherwise
        return status if statement.keeps_status and not branch else when + self.run(branch, when)

    def _do(self, command: Command, when: Value) -> Value:
        self._line = command.line
        words = list(command.words)
        if _is_mistyped(words):
            raise self._refusal("has a full-width or no-break character that bash does not read. Retype it")
        assignments = []
        while words and _assignment(words[0]):
            assignments.append(words.pop(0))
        if assignments and words:  # most likely a value with a space and no quotes
            when += self._unknown()
        status = Value("yes")
        for word in assignments:
            status += Value(needs_shell=self._assign(word, self._right_side(word, when), when).needs_shell)
        return self._call(words, when) if words else status

    def _call(self, words: list[list[Part]], when: Value) -> Value:
        name, rest = literal(words[0]), words[1:]
        first = rest[0][0] if rest else None
        if re.fullmatch(NAME, name) and isinstance(first, Text) and first.text.startswith("="):
            raise self._refusal("has a space before =, so bash takes it for a command. Take the space out")
        if name in ("export", "unset"):
            return self._declare(name, rest, when)
        sets_by_option = name == "printf" and bool(rest) and literal(rest[0]).startswith("-v")
        stops = name in ("return", "exit")
        if not name or _MAY_SET_ANYTHING.fullmatch(name) or sets_by_option or (stops and when.needs_shell):
            raise self._refusal(
                "needs a shell to run, and may change any setting. Comment it out, or write plain assignments"
            )
        self._returned = stops
        fields, known = self._fields(rest, when)
        if name in (":", "true", "false", "hash") or stops:
            return Value("" if name == "false" else "yes")
        if not known.needs_shell and (name == "test" or (name == "[" and fields[-1:] == ["]"])):
            return known + self._test(fields if name == "test" else fields[:-1])
        return self._unknown()

    def _declare(self, command: str, words: list[list[Part]], when: Value) -> Value:
        values = []  # bash expands every argument before it assigns any
        for word in words:
            if command == "export" and _assignment(word):
                value = self._right_side(word, when)
                braces = any(isinstance(part, Text) and not part.quoted and "{" in part.text for part in word)
                values.append((word, value + self._unknown() if braces else value))
            elif not re.fullmatch(NAME, literal(word)):
                raise self._refusal(f"needs a shell to run. Give {command} plain names, and quote values")
            elif command == "unset" and when.needs_shell:
                self._set(literal(word), when)
            elif command == "unset":
                self.variables.pop(literal(word), None)
        for word, value in values:
            self._assign(word, value, when)
        return Value("yes")

    def _right_side(self, word: list[Part], when: Value) -> Value:
        first = word[0].text.partition("=")[2] if isinstance(word[0], Text) else ""
        pieces = self._expand([Text(first, False), *word[1:]], when, tildes="(?:^|(?<=:))")
        return sum((value for value, _ in pieces), Value())

    def _assign(self, word: list[Part], value: Value, when: Value) -> Value:
        name, appends = _assignment(word) or ("", "")
        earlier = (self._get(name) or Value()) if appends else Value()
        self._set(name, when + earlier + value)
        return value

    def _set(self, name: str, value: Value) -> None:
        if name == "IFS":
            raise self._refusal("changes how the shell splits words. Comment it out")
        if len(value.text) > _LONGEST:
            raise self._refusal("makes a value of more than 128 KiB. Correct it")
        self.variables[name] = replace(value, line=self._line)

    def _get(self, name: str) -> Value | None:
        if name not in self.variables and _KEPT_BY_BASH.fullmatch(name):
            return self._unknown()
        return self.variables.get(name)

    def _expand(self, word: list[Part], when: Value, tildes: str = "^") -> list[tuple[Value, bool]]:
        """The word's pieces, each with whether it is quoted. `tildes` says where a ~ counts."""
        pieces: list[tuple[Value, bool]] = []
        for index, part in enumerate(word):
            if isinstance(part, Parameter):
                pieces += [(value, quoted or part.quoted) for value, quoted in self._parameter(part, when)]
            elif not isinstance(part, Text):
                pieces.append((self._unknown(), True))
            elif part.quoted or not tildes:
                pieces.append((Value(part.text), part.quoted))
            else:
                start = tildes if index == 0 else tildes.replace("^", "(?!)")
                end = "[/:]|\\Z" if index == len(word) - 1 else "[/:]"
                for number, text in enumerate(re.split(f"{start}(~[^/:]*)(?={end})", part.text)):
                    if number % 2:  # another user's home is known only on the target
                        home = self._get("HOME") if text == "~" else None
                        pieces.append((home or self._unknown(), True))
                    else:
                        pieces.append((Value(text), False))
        return pieces

    def _parameter(self, part: Parameter, when: Value) -> list[tuple[Value, bool]]:
        value, sign = self._get(part.name), part.operator[-1:]
        if not sign:
            return [(value or Value(unset=frozenset([part.name])), False)]
        tildes = "" if part.quoted else "^"
        if value and value.needs_shell:
            self._expand(part.word, when + value, tildes)  # for the assignments in it
            return [(value, False)]
        present = value is not None and (bool(value.text) or not part.operator.startswith(":"))
        if value and present and sign != "+":
            if sign == "=" and not value.line:  # the file chose to take the environment's
                self._set(part.name, value)
            return [(value, False)]
        if sign == "+" and not present:
            return []
        pieces = self._expand(part.word, when, tildes)
        # Whether a ~ counts after a colon here differs between versions of bash.
        if sign == "?" or any(isinstance(p, Text) and not p.quoted and ":~" in p.text for p in part.word):
            pieces = [(self._unknown(), False)]
        if sign != "=":
            return pieces
        assigned = sum((piece for piece, _ in pieces), when)
        self._set(part.name, assigned)
        return [(assigned, False)]

    def _fields(self, words: list[list[Part]], when: Value) -> tuple[list[str], Value]:
        """A command's arguments after word splitting, and what they depend on."""
        fields, known = [], Value()
        for word in words:
            marked = ""  # NUL ends a field, and SOH keeps an empty quoted one
            for value, quoted in self._expand(word, when):
                known += replace(value, text="")
                if not quoted and re.search(r"[*?\[{]", value.text):
                    known += Value(needs_shell=self._line)
                marked += "\1" + value.text if quoted else re.sub(r"[ \t\n]", "\0", value.text)
            fields += [field.replace("\1", "") for field in marked.split("\0") if field]
        self.not_run.update([self._line] if known.needs_shell == self._line else [])
        return fields, known

    def _test(self, words: list[str]) -> Value:
        def answer(true: object) -> Value:
            return Value("yes" if true else "")

        if len(words) < 2:
            return answer(words and words[0])
        if len(words) == 3 and words[1] in ("=", "==", "!="):
            return answer((words[0] == words[2]) == (words[1] != "!="))
        if len(words) == 3 and words[1] in _COMPARISONS:
            numbers = all(re.fullmatch(r"\s*[-+]?[0-9]{1,18}[ \t]*", w, re.ASCII) for w in words[::2])
            return answer(numbers and _COMPARISONS[words[1]](int(words[0]), int(words[2])))
        if len(words) == 2 and words[0] in ("-z", "-n"):
            return answer(bool(words[1]) == (words[0] == "-n"))
        if len(words) == 2 and words[0] == "-v":
            value = self._get(words[1])
            return replace(value or Value(), text="") + answer(value)
        for joint, combine in (("-o", any), ("-a", all)):
            if joint in words[1:-1] and (len(words) != 4 or words[0] != "!"):
                at = words.index(joint, 1)
                left, right = self._test(words[:at]), self._test(words[at + 1 :])
                return replace(left + right, text="") + answer(combine([left.text, right.text]))
        if words[0] == "!":
            inner = self._test(words[1:])
            return replace(inner, text="") + answer(not inner.text)
        return self._unknown()  # such as -d: the target's files are not this host's

    def _unknown(self) -> Value:
        self.not_run.add(self._line)
        return Value(needs_shell=self._line)

    def _refusal(self, problem: str) -> BadInputError:
        return BadInputError(f"line {self._line} {problem}.")


def _is_mistyped(words: list[list[Part]]) -> bool:
    """Such a character in a name, or before a comment, makes bash take an assignment for a command."""
    bare = [part.text for word in words[:2] for part in word if isinstance(part, Text) and not part.quoted]
    name = re.split("[=/]", bare[0])[0] if bare else ""
    wide_name = bool(name.strip()) and user_text.narrow(name) != name
    return wide_name or any(re.search("[\u00a0\u3000][#\uff03]|^\uff03", text) for text in bare)


def _assignment(word: list[Part]) -> tuple[str, ...] | None:
    """The name that the word assigns to, and a + if it appends."""
    first = word[0]
    found = _ASSIGNMENT.match(first.text) if isinstance(first, Text) and not first.quoted else None
    return found.groups() if found else None
