"""Runs Starlark by walking its syntax tree. What it does not know is an error, never a guess."""

from __future__ import annotations

import ast
import operator
from collections import ChainMap
from typing import Any, Callable, Iterator, MutableMapping

from fxstack._bazel import values
from fxstack._bazel.values import UnknownError
from fxstack._errors import FxstackError

MOST_STEPS = 20_000_000

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: lambda a, b: values.interpolate(a, b) if isinstance(a, str) else a % b,
    ast.BitOr: lambda a, b: {**a, **b} if isinstance(a, dict) else a | b,
    ast.BitAnd: operator.and_,
    ast.BitXor: operator.xor,
    ast.LShift: lambda a, b: a << range(512)[b],
    ast.RShift: operator.rshift,
    ast.Not: operator.not_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda a, b: a in b,
    ast.NotIn: lambda a, b: a not in b,
}
_FAILURES = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError, RuntimeError, MemoryError)
_BREAK, _CONTINUE = object(), object()


class Budget:
    def __init__(self) -> None:
        self.steps = MOST_STEPS


class Scope:
    """A name may be bound to an UnknownError, which is raised only if the name is used."""

    def __init__(self, file: str, names: ChainMap[str, Any], budget: Budget) -> None:
        self.file, self.names, self._budget = file, names, budget

    def inner(self, names: MutableMapping[str, Any]) -> Scope:
        return Scope(self.file, self.names.new_child(names), self._budget)

    def run(self, statements: list[ast.stmt]) -> Any:
        """Gives None, _BREAK, _CONTINUE, or what is returned, in a tuple."""
        for statement in statements:
            try:
                outcome = self._statement(statement)
            except UnknownError as error:
                raise self._located(statement, str(error)) from None
            except _FAILURES as error:
                raise self._located(statement, f"{type(error).__name__}: {error}") from None
            if outcome is not None:
                return outcome
        return None

    def _located(self, node: ast.stmt, problem: str) -> UnknownError:
        """Names the innermost place, and a few that led to it."""
        place = f" [{self.file}:{node.lineno}]"
        known = f" [{self.file}:" in problem or problem.count(" [@") > 3
        return UnknownError(problem if known else problem + place)

    def _statement(self, node: ast.stmt) -> Any:
        if isinstance(node, ast.Expr):
            self.value(node.value)
        elif isinstance(node, ast.Assign) and len(node.targets) == 1:
            self._assign(node.targets[0], self.value(node.value))
        elif isinstance(node, ast.AugAssign):
            old, operand = self.value(node.target), self.value(node.value)
            new = _binary(node.op, old, list(operand) if isinstance(old, list) else operand)
            if isinstance(old, list):  # in place, as other names may hold it
                old[:] = new
            elif isinstance(old, dict):
                old.update(new)
            else:
                self._assign(node.target, new)
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
            self.names[node.name] = Function(node, self)
        elif isinstance(node, ast.If):
            return self.run(node.body if self.value(node.test) else node.orelse)
        elif isinstance(node, ast.For) and not node.orelse:
            for item in list(self.value(node.iter)):
                self._assign(node.target, item)
                outcome = self.run(node.body)
                if outcome not in (None, _CONTINUE):
                    return None if outcome is _BREAK else outcome
        elif isinstance(node, ast.Return):
            return (self.value(node.value) if node.value else None,)
        elif isinstance(node, (ast.Break, ast.Continue)):
            return _BREAK if isinstance(node, ast.Break) else _CONTINUE
        elif not isinstance(node, ast.Pass):
            raise UnknownError(f"{type(node).__name__} is not Starlark")
        return None

    def _assign(self, target: ast.expr, value: Any) -> None:
        self._step()
        if isinstance(target, ast.Name):
            self.names[target.id] = value
        elif isinstance(target, ast.Subscript):
            self._subscripted(target)[self.value(target.slice)] = value
        elif isinstance(target, (ast.Tuple, ast.List)) and len(target.elts) == len(value):
            for part, item in zip(target.elts, list(value)):
                self._assign(part, item)
        else:
            raise UnknownError("this cannot be assigned")

    def _step(self) -> None:
        self._budget.steps -= 1
        if self._budget.steps < 0:
            raise FxstackError(f"The workspace never ends; it was stopped in {self.file}.")

    def value(self, node: Any) -> Any:
        self._step()
        if isinstance(node, ast.Constant) and isinstance(node.value, (str, int, float, type(None))):
            return node.value
        if isinstance(node, ast.Name):
            value = self.names.get(node.id, _BREAK)
            if value is _BREAK or isinstance(value, UnknownError):
                raise UnknownError(f"{node.id} is not known" if value is _BREAK else str(value))
            return value
        if isinstance(node, ast.Attribute):
            return values.field(self.value(node.value), node.attr)
        if isinstance(node, ast.Call):
            return self._call(node)
        if isinstance(node, (ast.List, ast.Tuple)):
            items = [self.value(item) for item in node.elts]
            return items if isinstance(node, ast.List) else tuple(items)
        if isinstance(node, ast.Dict):
            return {self.value(key): self.value(item) for key, item in zip(node.keys, node.values)}
        if isinstance(node, ast.ListComp):
            return [scope.value(node.elt) for scope in self.inner({})._each(node.generators)]
        if isinstance(node, ast.DictComp):
            return {s.value(node.key): s.value(node.value) for s in self.inner({})._each(node.generators)}
        if isinstance(node, ast.BinOp):
            return _binary(node.op, self.value(node.left), self.value(node.right))
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            return _binary(node.ops[0], self.value(node.left), self.value(node.comparators[0]))
        if isinstance(node, ast.UnaryOp):
            return _OPERATORS[type(node.op)](self.value(node.operand))
        if isinstance(node, ast.BoolOp):
            for operand in node.values:
                value = self.value(operand)
                if bool(value) == isinstance(node.op, ast.Or):
                    break
            return value
        if isinstance(node, ast.IfExp):
            return self.value(node.body if self.value(node.test) else node.orelse)
        if isinstance(node, ast.Subscript):
            return self._subscripted(node)[self.value(node.slice)]
        if isinstance(node, ast.Slice):
            return slice(*(part and self.value(part) for part in (node.lower, node.upper, node.step)))
        if isinstance(node, ast.Lambda):
            return Function(node, self)
        if type(node).__name__ == "Index":  # Python 3.8 wraps a subscript
            return self.value(node.value)
        raise UnknownError(f"{type(node).__name__} is not Starlark")

    def _subscripted(self, node: ast.Subscript) -> Any:
        container = self.value(node.value)
        if not isinstance(container, (str, list, tuple, dict)):
            raise UnknownError(f"a {values.kind_of(container)} has no items")
        return container

    def _each(self, loops: list[ast.comprehension]) -> Iterator[Scope]:
        for item in list(self.value(loops[0].iter)):
            self._assign(loops[0].target, item)
            if all(self.value(condition) for condition in loops[0].ifs):
                yield from self._each(loops[1:]) if loops[1:] else [self]

    def _call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), []
        named: dict[str, Any] = {}
        for argument in node.args:
            starred = isinstance(argument, ast.Starred)
            arguments += (
                list(self.value(getattr(argument, "value", None))) if starred else [self.value(argument)]
            )
        for keyword in node.keywords:
            named.update(
                {keyword.arg: self.value(keyword.value)} if keyword.arg else self.value(keyword.value)
            )
        return function(*arguments, **named)


class Function:
    def __init__(self, node: ast.FunctionDef | ast.Lambda, scope: Scope) -> None:
        self.node, self.scope, signature = node, scope, node.args
        self._positional = [argument.arg for argument in signature.args]
        self._names = [*self._positional, *(argument.arg for argument in signature.kwonlyargs)]
        first = len(self._positional) - len(signature.defaults)
        defaults = zip(self._names[first:], [*signature.defaults, *signature.kw_defaults])
        self._defaults = {name: scope.value(default) for name, default in defaults if default}

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        signature, count = self.node.args, len(self._positional)
        names = {**self._defaults, **dict(zip(self._positional, arguments))}
        names.update({name: named.pop(name) for name in self._names if name in named})
        fits = len(names) == len(self._names) and (signature.kwarg or not named)
        if not fits or (arguments[count:] and not signature.vararg):
            raise UnknownError(f"wrong arguments for {getattr(self.node, 'name', 'a lambda')}")
        if signature.vararg:
            names[signature.vararg.arg] = arguments[count:]
        if signature.kwarg:
            names[signature.kwarg.arg] = named
        if isinstance(self.node, ast.Lambda):
            return self.scope.inner(names).value(self.node.body)
        outcome = self.scope.inner(names).run(self.node.body)
        return outcome[0] if outcome else None

    def may_use(self, fields: set[str]) -> bool:
        """Whether it, or what it names, has such a field in its text. True if that cannot be told."""
        pending: list[Any] = [self]
        seen = set()
        while pending:
            value = pending.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, UnknownError):
                return True
            if isinstance(value, Function):
                for node in ast.walk(value.node):
                    if getattr(node, "attr", None) in fields or _is_text_in(node, fields):
                        return True
                    pending += [value.scope.names.get(node.id)] if isinstance(node, ast.Name) else []
            elif isinstance(value, (list, tuple)):
                pending += value
            elif isinstance(value, dict) or type(value) is values.Struct:
                pending += (value if isinstance(value, dict) else value.fields()).values()
        return False


def _is_text_in(node: ast.AST, texts: set[str]) -> bool:
    return isinstance(node, ast.Constant) and node.value in texts


def _binary(symbol: ast.AST, left: Any, right: Any) -> Any:
    if type(symbol) not in _OPERATORS:
        raise UnknownError(f"{type(symbol).__name__} is not Starlark")
    if isinstance(symbol, (ast.Add, ast.Mult)):
        sizes = [len(side) if isinstance(side, (str, list, tuple)) else None for side in (left, right)]
        a, b = (abs(side) if size is None else size for side, size in zip((left, right), sizes))
        limit = 1 << 512 if sizes == [None, None] else values.LARGEST
        if _OPERATORS[type(symbol)](a, b) > limit:
            raise UnknownError("a value is too large")
    return _OPERATORS[type(symbol)](left, right)
