"""Turns the counting plugin's marks into the instructions of each call, by op."""

from __future__ import annotations

from typing import Iterable, NamedTuple

from fxstack._core.errors import FxstackError

RUNTIME = "(between ops)"


class Op(NamedTuple):
    type: str
    name: str
    shapes: str
    instructions: int


def calls(marks: Iterable[tuple[int, str]]) -> dict[str, list[Op]]:
    """The last call of each name, whose last entry is what ran outside any op."""
    found: dict[str, list[Op]] = {}
    name, between = "", 0
    ops: list[Op] = []
    for instructions, label in marks:
        kind, _, rest = label.partition(" ")
        if kind == "begin":
            name, ops, between = rest, [], 0
        elif kind == "op":
            node, _, details = rest.partition("#")  # NAME:TYPE#shape=(...)#
            node_name, _, node_type = node.rpartition(":")
            ops.append(Op(node_type, node_name, details.rstrip("#").partition("shape=")[2], instructions))
        elif kind == "runtime":
            between += instructions
        elif kind == "end":
            if not ops:
                raise FxstackError(f"No op of {name} was marked: native/mark_ops.cc does not fit this wheel.")
            found[name] = [*ops, Op(RUNTIME, "", "", between + instructions)]
    return found


def by_type(ops: Iterable[Op]) -> dict[str, int]:
    """The costliest first."""
    totals: dict[str, int] = {}
    for op in ops:
        totals[op.type] = totals.get(op.type, 0) + op.instructions
    return dict(sorted(totals.items(), key=lambda item: -item[1]))
