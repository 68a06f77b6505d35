"""RPM's versions and dependency expressions."""

from __future__ import annotations

import re
from itertools import zip_longest
from typing import Callable, Iterator, NamedTuple, Union

SIGNS = {"EQ": "=", "LT": "<", "LE": "<=", "GT": ">", "GE": ">="}
_OPERATORS = ("and", "or", "if", "unless", "else", "with", "without")


class Version(NamedTuple):
    epoch: int = 0
    version: str = ""
    release: str = ""

    @classmethod
    def parse(cls, text: str) -> Version:
        epoch, colon, rest = text.partition(":")
        if not (colon and epoch.isdecimal()):
            epoch, rest = "0", text
        version, _, release = rest.partition("-")
        return cls(int(epoch), version, release)

    def __str__(self) -> str:
        epoch, release = f"{self.epoch}:" if self.epoch else "", f"-{self.release}" if self.release else ""
        return epoch + self.version + release

    def compare(self, other: Version) -> int:
        """Releases count only if both have one."""
        return (
            self.epoch - other.epoch
            or compare(self.version, other.version)
            or (compare(self.release, other.release) if self.release and other.release else 0)
        )


def compare(left: str, right: str) -> int:
    """As rpmvercmp."""
    for one, other in zip_longest(_segments(left), _segments(right), fillvalue=(1, 0, "")):
        if one != other:
            return -1 if one < other else 1
    return 0


def _segments(text: str) -> Iterator[tuple[int, int, str]]:
    """In rising order: ~, the end, ^, letters, numbers."""
    for part in re.findall(r"[0-9]+|[A-Za-z]+|[~^]", text):
        yield (4, int(part), "") if part.isdigit() else ({"~": 0, "^": 2}.get(part, 3), 0, part)


class Capability(NamedTuple):
    name: str
    sign: str = ""
    version: Version = Version()

    def __str__(self) -> str:
        return f"{self.name} {self.sign} {self.version}" if self.sign else self.name

    def overlaps(self, other: Capability) -> bool:
        if not (self.sign and other.sign):
            return True
        order = self.version.compare(other.version)
        if order:
            lower, upper = (self, other) if order < 0 else (other, self)
            return ">" in lower.sign or "<" in upper.sign
        if bool(self.version.release) != bool(other.version.release):
            vague = other if self.version.release else self
            if "=" in vague.sign:  # it stands for every release
                return True
        return bool(set(self.sign) & set(other.sign))


class Rich(NamedTuple):
    """Of `if` and `unless`, the operands are the consequence, the condition and any alternative."""

    operator: str
    operands: tuple[Dependency, ...]

    def __str__(self) -> str:
        if self.operator in ("if", "unless") and len(self.operands) == 3:
            return f"({self.operands[0]} {self.operator} {self.operands[1]} else {self.operands[2]})"
        return "(" + f" {self.operator} ".join(map(str, self.operands)) + ")"


Dependency = Union[Capability, Rich]


def parse_rich(text: str) -> Dependency:
    """Raises ValueError."""
    tokens: list[str] = []
    for word in text.split():
        bare = word.lstrip("(")
        surplus = max(0, bare.count(")") - bare.count("("))  # names such as perl(Carp) keep their own
        tokens += filter(None, [*word[: len(word) - len(bare)], bare[: len(bare) - surplus], *")" * surplus])
    tokens.reverse()
    try:
        return _operand(tokens)
    except IndexError:
        raise ValueError(f"unbalanced dependency {text}") from None


def _operand(tokens: list[str]) -> Dependency:
    name = tokens.pop()
    if name != "(":
        if set(tokens[-1]) <= set("<=>"):
            return Capability(name, tokens.pop(), Version.parse(tokens.pop()))
        return Capability(name)
    operators, operands = [], [_operand(tokens)]
    while (operator := tokens.pop()) != ")":
        if operator not in _OPERATORS:
            raise ValueError(f"unknown operator {operator} in a dependency")
        operators.append(operator)
        operands.append(_operand(tokens))
    return Rich(operators[0], tuple(operands)) if operators else operands[0]


def is_single(need: Dependency) -> bool:
    """Whether one package has to meet all of it."""
    return isinstance(need, Capability) or need.operator in ("with", "without")


def singles(need: Dependency) -> Iterator[Dependency]:
    if isinstance(need, Capability) or is_single(need):
        yield need
    else:
        for operand in need.operands:
            yield from singles(operand)


def names(need: Dependency) -> list[str]:
    return [need.name] if isinstance(need, Capability) else [n for part in need.operands for n in names(part)]


def holds(need: Dependency, present: Callable[[Dependency], bool]) -> bool:
    if isinstance(need, Capability) or is_single(need):
        return present(need)
    values = [holds(operand, present) for operand in need.operands]
    if need.operator in ("and", "or"):
        return all(values) if need.operator == "and" else any(values)
    return values[0] if values[1] == (need.operator == "if") else all(values[2:])
